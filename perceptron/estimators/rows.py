"""Matrices and data frames as prepared shards."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import validate_data

from perceptron.core.store import Bundle
from perceptron.data.dataset import built, prepare
from perceptron.data.formats import reader_for
from perceptron.data.formats.arrays import Array
from perceptron.data.formats.blocks import Block, frame
from perceptron.data.formats.detect import training_reader
from perceptron.data.formats.reader import Reader
from perceptron.data.formats.sources import CHUNK_BYTES
from perceptron.data.formats.splitting import split
from perceptron.data.kernels.builder import Builder
from perceptron.data.kernels.objects import add_rows
from perceptron.estimators.frames import as_file
from perceptron.learning.learner import Learner
from perceptron.learning.model import Model
from perceptron.learning.training import Map

_ROWS_AT_ONCE = 1 << 16


def checked_matrix(estimator: Any, X: Any, reset: bool) -> Any:
    return validate_data(estimator, X, reset=reset, accept_sparse="csr", dtype=[np.float64, np.float32])


def matrix_shards(
    matrix: Any, dealt: list[NDArray[np.intp]], learner: Learner, each: Map
) -> tuple[Reader, list[Bundle]]:
    """Without labels, as every shard here is."""
    reader = reader_for({"format": "libsvm", "supervised": learner.supervised})
    return reader, list(each(lambda rows: _matrix_shard(matrix[rows], training=True), dealt))


def _matrix_shard(matrix: Any, training: bool) -> Bundle:
    rows, builder = sparse.csr_array(matrix, dtype=np.float64, copy=True), Builder(training, supervised=False)
    rows.sum_duplicates()
    add_rows(builder, rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data)
    return built(builder, sequences=False)


def frame_shards(data: Any, count: int, learner: Learner, each: Map) -> tuple[Reader, list[Bundle]]:
    """As `make` would read the frame from Parquet, with the formula `~ .`."""
    with as_file(data) as source:
        reader = training_reader([source], {}, learner.needs | {"supervised": False}, None)
        pieces: list[list[Block]] = [[] for _ in range(count)]
        for _, block, hands in split(reader, [source], [reader.dialect(source, False)], count, learner.seed):
            for piece, (text, lines) in zip(pieces, hands, strict=True):
                starts, ends, *_ = reader.framing(block.dialect).scan(text, True)
                piece.append(Block(block.name, block.dialect, text, starts, ends, lines, block.first_line))
    reader = reader.surveyed(each(reader.survey, pieces))
    return reader, list(each(lambda piece: prepare(reader, piece), pieces))


def shards_to_predict(estimator: Any, model: Model, X: Any) -> Iterator[Bundle]:
    """A part of X at a time, so that memory does not grow with it."""
    reader, rows = model.reader, model.portion(_ROWS_AT_ONCE)
    if reader.spec["format"] == "table":
        with as_file(X, estimator._bundle) as source:
            for block in reader.blocks(source, reader.dialect(source, False), model.portion(CHUNK_BYTES)):
                yield prepare(reader, [block], training=False)
    elif reader.spec["format"] in ("libsvm", "array"):
        matrix = checked_matrix(estimator, X, reset=False)
        for part in (matrix[start : start + rows] for start in range(0, matrix.shape[0], rows)):
            if isinstance(reader, Array):
                yield reader.wrap(part.toarray() if sparse.issparse(part) else part)
            else:
                yield _matrix_shard(part, training=False)
    else:
        if isinstance(X, str) or not all(isinstance(line, str) for line in X):
            raise ValueError(f"this model's features have names, so X must be a list of {reader.spec['format']} lines")
        lines = [" ".join(line.splitlines()).strip(" \t").encode() or b"|" for line in X]
        chunks = (b"\n".join(lines[start : start + rows]) + b"\n" for start in range(0, len(lines), rows))
        for block in frame("X", {}, chunks, reader.framing({})):
            yield prepare(reader, [block], training=False)
