"""What the estimators that learn from rows with labels share."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_array, validate_data

from perceptron.core.records import replace
from perceptron.data.building import with_summary
from perceptron.data.shard import Shard
from perceptron.data.specs import InputSpec
from perceptron.estimators.base import Estimator
from perceptron.estimators.rows import checked_matrix, frame_shards, matrix_shards
from perceptron.serving.rows import is_frame

_UNNAMED_LABEL = "(label)"


class Targets(NamedTuple):
    column: Any  # the name of y, if it has one
    label_names: list[str]
    labels: NDArray[np.intp]  # [rows], as positions in `label_names`
    numbers: NDArray[np.float64] | None  # [rows], for a regression
    weights: NDArray[np.float64]  # [rows]
    class_weights: NDArray[np.float64]  # [labels]

    def added_to(self, shard: Shard, rows: NDArray[np.intp]) -> Shard:
        weights = (self.weights[rows] * self.class_weights[self.labels[rows]]).astype(np.float32)
        shard = replace(
            shard,
            label_names=self.label_names,
            label_counts=np.bincount(self.labels[rows], minlength=len(self.label_names)).tolist(),
            labels=self.labels[rows].astype(np.uint32).data,
            targets=None if self.numbers is None else self.numbers[rows].data,
            weights=weights.data if (weights != 1).any() else None,
            class_weights=self.class_weights.tolist(),
        )
        return with_summary(shard)


class SupervisedEstimator(Estimator):
    def _checked_rows(self, X: Any, y: Any) -> Any:
        self._refuse_formula_without_frame(X)
        if is_frame(X):
            validate_data(self, X, y, skip_check_array=True)
            return X
        X = checked_matrix(self, X, reset=True)
        validate_data(self, y=y, skip_check_array=True, reset=False)
        return X

    def _row_weights(self, X: Any, given: Any, row_count: int) -> NDArray[np.float64]:
        return _checked_weights(self._loaded_weights(X) if given is None else given, row_count)

    def _fit_rows(self, X: Any, targets: Targets) -> None:
        learner = self._learner()
        # A row of weight 0 is no row. If all are so, the learner refuses them.
        rows = np.flatnonzero(targets.weights) if targets.weights.any() else np.arange(len(targets.weights))
        rows_of_shards = [rows[records] for records in self._records_of_shards(len(rows), learner)]
        with self._threads() as parallel_map:
            spec: InputSpec
            if is_frame(X):
                weights = targets.weights if (targets.weights != 1).any() else None
                spec, shards = frame_shards(X, rows_of_shards, learner.needs, parallel_map, self._loaded_table, weights)
                is_usable = isinstance(targets.column, str) and targets.column not in spec.columns
                label = spec.label or (targets.column if is_usable else _UNNAMED_LABEL)
                spec = replace(spec, supervised=True, label=label)
            else:
                spec, shards = matrix_shards(X, rows_of_shards, learner.needs, parallel_map)
            spec = replace(spec, quantity=learner.needs.quantity)
            learner.check(spec, None)
            self._train(learner, spec, list(map(targets.added_to, shards, rows_of_shards)), parallel_map)


def _checked_weights(given: Any, row_count: int) -> NDArray[np.float64]:
    if given is None:
        return np.ones(row_count)
    weights = check_array(given, ensure_2d=False, ensure_non_negative=True, input_name="sample_weight")
    if weights.shape != (row_count,):
        raise ValueError(
            f"sample_weight must have one number for each of the {row_count} rows, not the shape {weights.shape}"
        )
    return weights
