"""Rows in memory as shards: matrices, data frames and lines of text."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import validate_data

from perceptron.core import extras
from perceptron.core.threads import Map
from perceptron.data.building import finished_shard
from perceptron.data.formats import Needs
from perceptron.data.formats.arrays import ArrayReader
from perceptron.data.formats.attributes import FasttextReader, VwReader
from perceptron.data.formats.blocks import whole_records
from perceptron.data.kernels.builder import Builder
from perceptron.data.kernels.objects import add_rows
from perceptron.data.shard import Shard
from perceptron.data.specs import ArraySpec, InputSpec, TableSpec
from perceptron.learning.predictor import Predictor

_ROWS_AT_ONCE = 1 << 16


def is_frame(X: Any) -> bool:
    """Whether its columns have names. One with numbered columns is a matrix."""
    names = getattr(X, "column_names", None) or getattr(X, "columns", ())
    return len(names) > 0 and all(isinstance(name, str) for name in names)


def checked_matrix(estimator: Any, X: Any, reset: bool) -> Any:
    return validate_data(estimator, X, reset=reset, accept_sparse="csr", dtype=[np.float64, np.float32])


def matrix_shards(
    matrix: Any, rows_of_shards: list[NDArray[np.intp]], needs: Needs, parallel_map: Map
) -> tuple[InputSpec, list[Shard]]:
    """As a LIBSVM file would be read, but with no labels."""
    shards = parallel_map(lambda rows: _matrix_shard(matrix[rows], training=True), rows_of_shards)
    return InputSpec(format="libsvm", supervised=needs.supervised), list(shards)


def frame_shards(
    frame: Any, rows_of_shards: list[NDArray[np.intp]], needs: Needs, parallel_map: Map
) -> tuple[TableSpec, list[Shard]]:
    extras.require("tables")
    from perceptron.estimators import frames

    return frames.training_shards(frame, rows_of_shards, needs, parallel_map)


def _matrix_shard(matrix: Any, training: bool) -> Shard:
    rows = sparse.csr_array(matrix, dtype=np.float64, copy=True)
    rows.sum_duplicates()
    builder = Builder(training, sequences=False, supervised=False, renames_bias=False)
    add_rows(builder, rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data)
    return finished_shard(builder)


def shards_to_predict(estimator: Any, predictor: Predictor, X: Any) -> Iterator[Shard]:
    """A part of X at a time, so that memory does not grow with it."""
    spec, rows_at_once = predictor.model.input, predictor.block_size(_ROWS_AT_ONCE)
    if isinstance(spec, TableSpec):
        extras.require("tables")
        from perceptron.estimators import frames

        yield from frames.shards_to_predict(predictor, spec, X, is_frame(X))
    elif isinstance(predictor.reader, VwReader | FasttextReader):
        yield from _shards_of_lines(predictor.reader, X, rows_at_once)
    else:
        matrix = checked_matrix(estimator, X, reset=False)
        parts = (matrix[start : start + rows_at_once] for start in range(0, matrix.shape[0], rows_at_once))
        if isinstance(spec, ArraySpec):
            reader = ArrayReader(spec)
            yield from (reader.shard_to_predict(part.toarray() if sparse.issparse(part) else part) for part in parts)
        else:
            yield from (_matrix_shard(part, training=False) for part in parts)


def _shards_of_lines(reader: VwReader | FasttextReader, X: Any, rows_at_once: int) -> Iterator[Shard]:
    if isinstance(X, str) or not all(isinstance(line, str) for line in X):
        raise ValueError(f"this model's features have names, so X must be a list of {reader.spec.format} lines")
    # Each string must stay one row, so that each gets one answer, even if it is blank or has line breaks.
    empty_row = b"|" if isinstance(reader, VwReader) else b"__label__"
    lines = [" ".join(line.splitlines()).strip(" \t").encode() or empty_row for line in X]
    chunks = (b"\n".join(lines[start : start + rows_at_once]) + b"\n" for start in range(0, len(lines), rows_at_once))
    for block in whole_records("X", None, chunks, reader.framing(None)):
        yield reader.prepare([block], training=False)
