"""Predicting with a forest, and listing the importance of its variables."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from perceptron.data.shard import Shard
from perceptron.data.specs import TableSpec
from perceptron.learners.forest.kernels.variables import Rows
from perceptron.learners.forest.model import ForestModel
from perceptron.prediction.labeller import ProbabilisticLabeller
from perceptron.prediction.labels import Prediction
from perceptron.prediction.numbers import Regressor
from perceptron.prediction.predictor import Entry, ModelPredictor

IMPURITY, PERMUTATION = "impurity", "permutation"


class ForestPredictor(ModelPredictor):
    model: ForestModel

    def __init__(self, model: ForestModel) -> None:
        super().__init__(model)
        self._trees = model.linked_trees()

    def votes(self, shard: Shard) -> NDArray[np.float64]:
        """[examples, labels]: the sum of the shares in the leaves that each ends in."""
        rows = Rows(self.indexed(shard), self.model.column_keys)
        return np.asarray(self._trees.votes(rows)).reshape(-1, len(self.labels))

    def entries(self, top: int | None) -> Iterator[Entry]:
        """The two importances of each variable that any split uses, in order of impurity. The label is the kind."""
        return islice(self._importances(most_variables=top), top)

    def _importances(self, most_variables: int | None) -> Iterator[Entry]:
        impurity, permutation = (
            np.asarray(self.model.impurity_importance),
            np.asarray(self.model.permutation_importance),
        )
        used = np.flatnonzero(np.bincount(self.model.trees.variables))
        in_order = used[np.argsort(-impurity[used], kind="stable")][:most_variables]
        for name, variable in zip(self._variable_names(in_order), in_order, strict=True):
            yield Entry(name, IMPURITY, impurity[variable])
            yield Entry(name, PERMUTATION, permutation[variable])

    def highlights(self, top: int) -> dict[str, list[Entry]]:
        entries = sorted(self.entries(None), key=lambda entry: -entry.value)
        return {
            f"Importance by {kind}": [entry._replace(label="") for entry in entries if entry.label == kind][:top]
            for kind in (IMPURITY, PERMUTATION)
        }

    def _variable_names(self, variables: np.ndarray) -> list[str]:
        spec = self.model.input
        if isinstance(spec, TableSpec):
            return [spec.columns[spec.terms[variable][0]] for variable in variables]
        return self.model.feature_names(variables)


class ForestLabeller(ForestPredictor, ProbabilisticLabeller):
    def predict(self, shard: Shard, with_scores: bool) -> Prediction:
        votes = self.votes(shard)
        votes[votes.sum(axis=1) <= 0] = 1  # no tree drew a row that has weight
        return Prediction(votes.argmax(axis=1).astype(np.uint32), votes / votes.sum(axis=1, keepdims=True))


class ForestRegressor(ForestPredictor, Regressor):
    def answers(self, shard: Shard) -> NDArray[np.float64]:
        means = self.votes(shard)[:, 0] / self._trees.count
        return (self.model.input.label_offset or 0) + (self.model.label_scale or 1) * means
