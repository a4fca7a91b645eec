"""What the estimators that learn from rows with labels share."""

from abc import abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_array, validate_data

from perceptron.core.options import OptionValues
from perceptron.core.records import replace
from perceptron.data.building import with_summary
from perceptron.data.shard import Shard
from perceptron.data.specs import InputSpec, TableSpec
from perceptron.estimators.base import Estimator
from perceptron.estimators.rows import checked_matrix, frame_shards, frames, matrix_shards
from perceptron.learning.learner import flags_implied_by
from perceptron.models.model import Model
from perceptron.serving.rows import is_frame

_UNNAMED_LABEL = "(label)"


class Targets(NamedTuple):
    column: Any  # the name of y, if it has one
    label_names: list[str]
    labels: NDArray[np.intp]  # [rows], as positions in `label_names`
    numbers: NDArray[np.float64] | None  # [rows], for a regression
    weights: NDArray[np.float64]  # [rows]
    class_weights: NDArray[np.float64]  # [labels]
    classes: NDArray[Any] | None = None  # [labels], as y has them
    stand_ins: int = 0  # how many of the last rows are not in X, and have the features of its first

    def with_every_label(self) -> "Targets":
        """A label without any row would get an infinite intercept, which later rows could not undo."""
        absent = np.setdiff1d(np.arange(len(self.label_names)), self.labels)
        weights = np.append(self.weights, np.full(len(absent), self.weights.mean() / 2))
        return self._replace(labels=np.append(self.labels, absent), weights=weights, stand_ins=len(absent))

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
    formula: str | None = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """X is an array, a sparse matrix, or a data frame, whose text and categorical columns are categories.

        Without y, the labels are the column of X that the formula names.
        """
        return self._learn(X, y, sample_weight)

    @abstractmethod
    def _targets(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Targets: ...

    def _learn(self, X: Any, y: Any, sample_weight: Any, classes: Any = None, init: Model | None = None) -> Self:
        if not init:
            self._own_table = self._table_of_formula(X)
        y = self._labels(X, y)
        X = self._checked_rows(X, y, init)
        targets = self._targets(X, y, sample_weight, classes)
        self._fit_rows(X, targets if init else targets.with_every_label(), init)
        if targets.classes is not None:
            self.classes_ = targets.classes
        return self

    def _labels(self, X: Any, y: Any) -> Any:
        if y is None and self._table and self._table.label and is_frame(X):
            return frames().labels_in(X, self._table.label)
        return y

    def _fixed_options(self) -> OptionValues:
        return flags_implied_by(self.formula)

    def _table_of_formula(self, X: Any) -> TableSpec | None:
        if self.formula is None:
            return None
        if not (isinstance(self.formula, str) and is_frame(X)):
            raise ValueError(f"formula={self.formula!r} must be a string, and needs X to be a data frame")
        spec: TableSpec = frames().spec_of_formula(X, self.formula, self._learner().needs)
        return spec

    def _checked_rows(self, X: Any, y: Any, init: Model | None) -> Any:
        self._refuse_formula_without_frame(X)
        if self._table and (self._table.failures or self._table.several_labels):
            raise ValueError("an estimator takes one label a row; for cbind() and labels(), train with make")
        if init and (init.input.format != ("table" if is_frame(X) else "libsvm")):
            raise ValueError(f"X must be of the kind that the model was trained on, which is {init.input.format}")
        if is_frame(X):
            if not init:
                validate_data(self, X, y, skip_check_array=True)
            return X
        X = checked_matrix(self, X, reset=not init)
        validate_data(self, y=y, skip_check_array=True, reset=False)
        return X

    def _row_weights(self, X: Any, given: Any, row_count: int) -> NDArray[np.float64]:
        return _checked_weights(self._loaded_weights(X) if given is None else given, row_count)

    def _fit_rows(self, X: Any, targets: Targets, init: Model | None) -> None:
        learner = self._learner(init)
        # A row of weight 0 is no row. If all are so, the learner refuses them.
        rows = np.flatnonzero(targets.weights) if targets.weights.any() else np.arange(len(targets.weights))
        rows_of_shards = [rows[records] for records in self._records_of_shards(len(rows), learner)]
        row_count = len(targets.labels) - targets.stand_ins
        rows_in_x = [np.where(rows < row_count, rows, 0) for rows in rows_of_shards]
        with self._threads() as parallel_map:
            spec: InputSpec
            if init and isinstance(init.input, TableSpec):
                shards = frames().continuing_shards(X, rows_in_x, init, parallel_map)
            elif is_frame(X):
                weights = targets.weights[:row_count] if (targets.weights != 1).any() else None
                spec, shards = frame_shards(X, rows_in_x, learner.needs, parallel_map, self._table, weights)
                is_usable = isinstance(targets.column, str) and targets.column not in spec.columns
                label = spec.label or (targets.column if is_usable else _UNNAMED_LABEL)
                spec = replace(spec, supervised=True, label=label)
            else:
                spec, shards = matrix_shards(X, rows_in_x, learner.needs, parallel_map)
            spec = init.input if init else replace(spec, quantity=learner.needs.quantity)
            learner.check(spec, init)
            self._train(learner, spec, list(map(targets.added_to, shards, rows_of_shards)), parallel_map, init)


class Continuing(SupervisedEstimator):
    def partial_fit(self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learns these rows too, as `INIT` does. `classes` lists all that will come, if the first rows lack some."""
        if not self.__sklearn_is_fitted__():
            return self._learn(X, y, sample_weight, classes)
        known = getattr(self, "classes_", None)
        if known is not None and classes is not None and not np.array_equal(np.unique(classes), np.unique(known)):
            raise ValueError(f"classes={classes!r} is not the same as in the first call, which had {known!r}")
        return self._learn(X, y, sample_weight, known, self._model)


def _checked_weights(given: Any, row_count: int) -> NDArray[np.float64]:
    if given is None:
        return np.ones(row_count)
    weights = check_array(given, ensure_2d=False, ensure_non_negative=True, input_name="sample_weight")
    if weights.shape != (row_count,):
        raise ValueError(
            f"sample_weight must have one number for each of the {row_count} rows, not the shape {weights.shape}"
        )
    return weights
