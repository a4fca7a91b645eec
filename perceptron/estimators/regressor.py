"""What the estimators that give each row a number share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.validation import check_array

from perceptron.data.labels import QUANTITY
from perceptron.data.specs import LARGEST_VALUE, InputSpec
from perceptron.estimators.rows import shards_to_predict
from perceptron.estimators.supervised import SupervisedEstimator, Targets

_LEAST_BY_LOSS = {"gamma": 1 / LARGEST_VALUE, "poisson": 0, "tweedie": 0}


class Regressor(RegressorMixin, SupervisedEstimator):
    loss: str

    @classmethod
    def _suits(cls, spec: InputSpec) -> bool:
        return bool(spec.quantity)

    def _targets(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Targets:
        numbers = column_or_1d(check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"), warn=True)
        check_consistent_length(X, numbers)
        numbers, least = self._on_scale_of_formula(numbers), _LEAST_BY_LOSS.get(self.loss, -LARGEST_VALUE)
        if numbers.min() < least or numbers.max() > LARGEST_VALUE:
            raise ValueError(f"with the {self.loss} loss, y must be from {least:g} to {LARGEST_VALUE:g}")
        labels, weights = np.zeros(len(numbers), np.intp), self._row_weights(X, sample_weight, len(numbers))
        return Targets(getattr(y, "name", None), [QUANTITY], labels, numbers, weights, np.ones(1))

    def _on_scale_of_formula(self, numbers: NDArray[np.float64]) -> NDArray[np.float64]:
        if not (self._table and (function := self._table.label_function)):
            return numbers
        with np.errstate(all="ignore"):
            numbers = getattr(np, function)(numbers)
        if not np.isfinite(numbers).all():
            raise ValueError(f"the model's formula takes {function}() of y, and some of y is too low for that")
        return numbers

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R squared. y is as `fit` takes it."""
        numbers = self._on_scale_of_formula(np.asarray(self._labels(X, y), np.float64))
        return float(r2_score(numbers, self.predict(X), sample_weight=sample_weight))

    def predict(self, X: Any) -> NDArray[np.float64]:
        regressor = self._predictor()
        return np.concatenate([regressor.answers(shard) for shard in shards_to_predict(self, regressor, X)])
