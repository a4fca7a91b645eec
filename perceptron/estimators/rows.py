"""Rows as shards, after the checks that scikit-learn expects."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_array, validate_data

from perceptron.core import extras
from perceptron.core.threads import Map
from perceptron.data.description import LearnerNeeds
from perceptron.data.shard import Shard
from perceptron.data.specs import InputSpec, TableSpec
from perceptron.prediction.predictor import ModelPredictor
from perceptron.serving.rows import are_lines_or_dicts, is_frame, matrix_shard, shards_of_rows, takes_matrix


def checked_matrix(estimator: Any, X: Any, reset: bool) -> Any:
    return validate_data(estimator, X, reset=reset, accept_sparse="csr", dtype=[np.float64, np.float32])


def matrix_shards(
    matrix: Any, rows_of_shards: list[NDArray[np.intp]], needs: LearnerNeeds, parallel_map: Map
) -> tuple[InputSpec, list[Shard]]:
    shards = parallel_map(lambda rows: matrix_shard(matrix[rows], training=True), rows_of_shards)
    return InputSpec(format="libsvm", supervised=needs.supervised), list(shards)


def frame_shards(
    frame: Any,
    rows_of_shards: list[NDArray[np.intp]],
    needs: LearnerNeeds,
    parallel_map: Map,
    loaded: TableSpec | None,
    weights: NDArray[np.float64] | None = None,
) -> tuple[TableSpec, list[Shard]]:
    spec, shards = frames().training_shards(frame, rows_of_shards, needs, parallel_map, loaded, weights)
    return spec, shards


def frames() -> Any:
    """The module of that name, which needs an extra."""
    extras.require("tables")
    from perceptron.estimators import frames

    return frames


def shards_to_predict(estimator: Any, predictor: ModelPredictor, X: Any) -> Iterator[Shard]:
    if not are_lines_or_dicts(X):
        if takes_matrix(predictor):
            X = checked_matrix(estimator, X, reset=False)
        elif isinstance(predictor.model.input, TableSpec) and not is_frame(X):
            X = check_array(X, dtype=None, ensure_all_finite=False)
    return shards_of_rows(predictor, X)
