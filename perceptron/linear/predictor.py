"""Predicting rows with a linear model, and listing its weights."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perceptron.core.errors import warn
from perceptron.core.kernels.buffers import are_finite
from perceptron.core.kernels.sorted_keys import MISSING
from perceptron.core.records import replace
from perceptron.data.keys import BIAS_NAME
from perceptron.data.shard import Shard
from perceptron.linear.flags import bias_of, variance_power
from perceptron.linear.kernels.table import WeightTable
from perceptron.linear.model import LinearModel
from perceptron.linear.shares import shares_of
from perceptron.linear.weights import Weights
from perceptron.prediction.explanations import Shares
from perceptron.prediction.label_sets import SetLabeller
from perceptron.prediction.labeller import Labeller, ProbabilisticLabeller
from perceptron.prediction.labels import Prediction
from perceptron.prediction.numbers import Regressor
from perceptron.prediction.predictor import Entry, ModelPredictor, largest_first

_ENTRIES_AT_ONCE = 1 << 16
_LARGEST_LOG_MEAN = 300  # whose square is still finite


class LinearScorer(ModelPredictor):
    model: LinearModel

    def __init__(self, model: LinearModel) -> None:
        super().__init__(model)
        self.weights = model.weights
        self.bias = bias_of(model.options)
        self.takes_base_scores = len(model.labels) <= 2 and not model.input.several_labels
        self._has_warned = False

    def linear_scores(self, shard: Shard) -> np.ndarray:
        """[examples, labels]: the sum of each example's values times their weights."""
        return self.checked_scores(self.weight_table(shard).label_scores())

    def checked_scores(self, scores: memoryview) -> np.ndarray:
        """Shapes the scores as [examples, labels], and warns, once, if some are not finite."""
        if not self._has_warned and not are_finite(scores):
            self._has_warned = True
            if not self.model.warning():  # which was given when the model was opened
                warn("some scores overflowed, so those predictions mean nothing; scale down the features")
        return np.asarray(scores).reshape(-1, len(self.labels))

    def weight_table(self, shard: Shard) -> WeightTable:
        return WeightTable(self.indexed(shard), self.weights.cells, self.weights.weight, len(self.labels), self.bias)

    def shares(self, shard: Shard, answers: NDArray[Any]) -> Shares:
        labels = answers if self.classes else np.zeros(len(answers), np.uint32)
        return shares_of(self.model, self.indexed(shard), labels)

    def entries(self, top: int | None) -> Iterator[Entry]:
        cells, values = np.asarray(self.weights.cells), np.asarray(self.weights.weight)
        order = largest_first(values, top)
        for start in range(0, len(order), _ENTRIES_AT_ONCE):
            chosen = order[start : start + _ENTRIES_AT_ONCE]
            addresses = Weights.from_columns(cells[chosen], [values[chosen]]).addresses()
            names = self.model.feature_names(addresses.rows)
            for name, previous, label, value in zip(
                names, addresses.previous_labels, addresses.labels, values[chosen], strict=True
            ):
                shown = (
                    self.labels[label] if previous == MISSING else f"{self.labels[previous]} -> {self.labels[label]}"
                )
                yield Entry(name, shown, value)


class RegressionPredictor(LinearScorer, Regressor):
    def __init__(self, model: LinearModel) -> None:
        super().__init__(model)
        self.variance_power = variance_power(model.options)

    def answers(self, shard: Shard) -> NDArray[np.float64]:
        offset = self.model.input.label_offset
        if offset is not None:  # the offset and the base scores may need all the digits of a double
            bases = offset if shard.base_scores is None else offset + np.asarray(shard.base_scores)
            return self.linear_scores(replace(shard, base_scores=None))[:, 0].astype(np.float64) + bases
        scores = self.linear_scores(shard)[:, 0].astype(np.float64)
        return np.exp(scores.clip(max=_LARGEST_LOG_MEAN)) if self.model.input.has_log_link else scores

    def entries(self, top: int | None) -> Iterator[Entry]:
        offset = self.model.input.label_offset
        for name, label, weight in super().entries(top):
            yield Entry(name, label, float(weight) + offset / self.bias if offset and name == BIAS_NAME else weight)


class LinearPredictor(LinearScorer, Labeller):
    """A row's label is the one with the highest score."""

    def predict(self, shard: Shard, with_scores: bool) -> Prediction:
        scores = self.linear_scores(shard)
        return Prediction(scores.argmax(axis=1).astype(np.uint32), scores)


class LogisticPredictor(LinearPredictor, ProbabilisticLabeller):
    def predict(self, shard: Shard, with_scores: bool) -> Prediction:
        labels, scores = super().predict(shard, with_scores)
        if not with_scores or scores is None:
            return Prediction(labels, None)
        return Prediction(labels, softmax(scores))


class SetPredictor(LinearScorer, SetLabeller):
    def probabilities(self, shard: Shard) -> NDArray[np.float64]:
        return 1 / (1 + np.exp(-self.linear_scores(shard).astype(np.float64).clip(-_LARGEST_LOG_MEAN)))


def softmax(scores: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):  # scores that overflowed have had a warning of our own
        odds = np.exp(scores.astype(np.float64) - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
