"""Rows in memory as shards: matrices, data frames, dicts and lines of text."""

from collections.abc import Iterator, Mapping
from typing import Any, cast

import numpy as np

from perceptron.core import extras
from perceptron.core.errors import BadRecord
from perceptron.data.building import finished_shard, new_builder
from perceptron.data.formats.reader import TextReader
from perceptron.data.formats.tables.reader import TableReader
from perceptron.data.formats.tables.rows import TableRows
from perceptron.data.io.blocks import whole_records
from perceptron.data.kernels.builder import Builder
from perceptron.data.kernels.objects import add_rows
from perceptron.data.shard import Shard
from perceptron.data.specs import ArraySpec, TableSpec
from perceptron.prediction.predictor import ModelPredictor
from perceptron.serving.index_base import check_base

_ROWS_AT_ONCE = 1 << 16
_CELLS_AT_ONCE = 1 << 19
# Each string must stay one row, so that each gets one answer, even if it is blank.
_EMPTY_LINES = {"vw": "|", "fasttext": "__label__", "libsvm": "0"}


def is_frame(X: Any) -> bool:
    """Whether its columns have names. One with numbered columns is a matrix."""
    names = getattr(X, "column_names", None) or getattr(X, "columns", ())
    return len(names) > 0 and all(isinstance(name, str) for name in names)


def are_lines_or_dicts(X: Any) -> bool:
    return isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], str | Mapping)


def takes_matrix(predictor: ModelPredictor) -> bool:
    return predictor.model.input.format in ("libsvm", "array")


def shards_of_rows(predictor: ModelPredictor, X: Any) -> Iterator[Shard]:
    """A part of X at a time, so that memory does not grow with it. There is at least one, which may be empty."""
    spec = predictor.model.input
    if isinstance(X, str | bytes | Mapping):
        raise ValueError("X must be a list of rows; for a single row, give [row]")
    if not (hasattr(X, "shape") or is_frame(X) or hasattr(X, "__array__")):
        X = list(X)
    try:
        if isinstance(spec, TableSpec):
            reader = cast("TableReader", predictor.reader)
            yield from map(reader.shard_to_predict, _table_parts(predictor, spec, X))
        else:
            if spec.one_based and not are_lines_or_dicts(X):
                check_base(predictor, X)
            yield from (_shard_of_part(predictor, part) for part in _parts(predictor, X))
    except BadRecord as bad:
        raise ValueError(str(bad)) from None


def _table_parts(predictor: ModelPredictor, spec: TableSpec, X: Any) -> Iterator["TableRows"]:
    if isinstance(X, list) and all(isinstance(row, Mapping) for row in X):
        from perceptron.data.formats.tables.dict_rows import DictRows

        first_row = 0
        for rows in _parts(predictor, X):
            yield DictRows(rows, first_row, spec, predictor.model)
            first_row += len(rows)
    else:
        extras.require("tables")
        from perceptron.data.formats.tables.frames import Frame

        names = list(dict.fromkeys(spec.sources()))
        frame = Frame.of(X) if is_frame(X) else Frame.of_matrix(X, names)
        yield from frame.parts(names, predictor.block_size(_CELLS_AT_ONCE))


def _parts(predictor: ModelPredictor, X: Any) -> Iterator[Any]:
    X = X.tocsr() if hasattr(X, "tocsr") else X if isinstance(X, list | np.ndarray) else np.asarray(X)
    count, at_once = len(X) if isinstance(X, list) else X.shape[0], predictor.block_size(_ROWS_AT_ONCE)
    return (X[start : start + at_once] for start in range(0, count or 1, at_once))


def _shard_of_part(predictor: ModelPredictor, rows: Any) -> Shard:
    spec, is_sparse = predictor.model.input, hasattr(rows, "tocsr")
    if isinstance(spec, ArraySpec):
        from perceptron.data.formats.arrays.reader import ArrayReader

        assert isinstance(predictor.reader, ArrayReader)
        if isinstance(rows, list):  # netCDF gives masked rows, whose masks `np.array` would drop
            rows = np.ma.array(rows) if rows else np.zeros((0, *spec.shape))
        return predictor.reader.shard_to_predict(rows.toarray() if is_sparse else rows)
    if not is_sparse and all(isinstance(row, str) for row in rows):
        return _shard_of_lines(predictor, rows)
    if not takes_matrix(predictor):
        raise ValueError(f"this model's features have names, so X must be a list of {spec.format} lines")
    if not is_sparse and all(isinstance(row, Mapping) for row in rows):
        return _shard_of_lines(predictor, [" ".join(f"{key}:{row[key]:.17g}" for key in row) for row in rows])
    return matrix_shard(rows, training=False)


def matrix_shard(matrix: Any, training: bool) -> Shard:
    """Reads the matrix as a LIBSVM file would be read, but with no labels."""
    if hasattr(matrix, "tocsr"):
        rows = matrix.tocsr().astype(np.float64)
        rows.sum_duplicates()
        offsets, columns, values = rows.indptr, rows.indices, rows.data
    else:
        matrix = np.asarray(matrix, np.float64)
        if matrix.ndim != 2:
            raise ValueError(f"X must be a matrix of rows and columns, and its shape is {matrix.shape}")
        row_numbers, columns = np.nonzero(matrix)
        offsets, values = np.searchsorted(row_numbers, np.arange(len(matrix) + 1)), matrix[row_numbers, columns]
    builder = Builder(training, sequences=False, supervised=False, renames_bias=False)
    add_rows(builder, offsets.astype(np.int64), columns.astype(np.int64), values)
    return finished_shard(builder)


def _shard_of_lines(predictor: ModelPredictor, lines: Any) -> Shard:
    reader, spec = predictor.reader, predictor.model.input
    assert isinstance(reader, TextReader)
    text = "".join((" ".join(line.splitlines()).strip(" \t") or _EMPTY_LINES[spec.format]) + "\n" for line in lines)
    builder = new_builder(spec, training=False)
    for block in whole_records("X", None, [text.encode()], reader.framing(None)):
        reader.parse(block, builder)
    shard = finished_shard(builder)
    if shard.example_count != len(lines):
        raise ValueError("a line of X is only a comment; each must be a row")
    predictor.check_base_scores(shard, "X")
    return shard
