"""Predicting with a factorisation machine, and listing its factors."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perceptron.core.kernels.sorted_keys import MISSING
from perceptron.data.keys import BIAS_NAME, position_of
from perceptron.data.shard import Shard
from perceptron.learners.logistic.factors.kernels.pairs import pair_scores
from perceptron.learners.logistic.factors.model import FactorModel
from perceptron.linear.predictor import LinearScorer, LogisticPredictor, RegressionPredictor
from perceptron.prediction.explanations import Shares
from perceptron.prediction.predictor import Entry


class FactorScorer(LinearScorer):
    model: FactorModel

    def linear_scores(self, shard: Shard) -> np.ndarray:
        """With the pairs, which count for the last label."""
        scores = super().linear_scores(shard).astype(np.float64)
        scores[:, -1] += self._pairs(self.indexed(shard))[0] + self.model.factor_training.intercept.value
        return scores

    def _pairs(self, shard: Shard) -> list[NDArray[np.float64]]:
        model = self.model
        return [np.asarray(each) for each in pair_scores(shard, model.factors, model.means, model.factor_count)]

    def shares(self, shard: Shard, answers: NDArray[Any]) -> Shares:
        """A feature has half of each pair that it is in, besides its own weight."""
        linear, shard = super().shares(shard, answers), self.indexed(shard)
        assert shard.index
        rows = np.empty(shard.feature_count, np.int64)
        rows[np.asarray(shard.ids)] = shard.index.rows
        features = rows[np.asarray(shard.features)]
        owners = np.arange(shard.example_count).repeat(np.diff(shard.offsets))
        halves = self._pairs(shard)[1]
        if (bias_row := position_of(BIAS_NAME, self.model.keys)) is not None:
            owners = np.append(owners, np.arange(shard.example_count))
            features = np.append(features, np.full(shard.example_count, bias_row))
            halves = np.append(halves, np.full(shard.example_count, self.model.factor_training.intercept.value))
        if len(self.classes) == 2:
            halves = np.where(answers[owners] == 1, halves, -halves)
        known = features != MISSING
        return Shares(
            np.append(linear.owners, owners[known]),
            np.append(linear.features, features[known]),
            np.append(linear.values, halves[known]),
            linear.names_of,
        )

    def entries(self, top: int | None) -> Iterator[Entry]:
        """The factors follow the weights, unless only the largest of those are wanted."""
        yield from super().entries(top)
        if self.model.factor_training.intercept.value and top is None:
            yield Entry(BIAS_NAME, "(pairs)", self.model.factor_training.intercept.value)
        factors = np.asarray(self.model.factors).reshape(-1, self.model.factor_count)
        rows = np.flatnonzero(factors.any(axis=1) & (top is None))
        for name, own in zip(self.model.feature_names(rows), factors[rows], strict=True):
            yield from (Entry(name, f"(factor {number})", value) for number, value in enumerate(own, 1))


class FactorLabeller(FactorScorer, LogisticPredictor):
    pass


class FactorRegressor(FactorScorer, RegressionPredictor):
    pass
