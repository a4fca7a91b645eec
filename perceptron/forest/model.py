"""A random forest. `kernels/trees.pyx` describes the arrays of its trees, and `kernels/variables.pyx` its variables."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from perceptron.core.store import Bundle
from perceptron.data.dataset import index
from perceptron.forest.kernels.trees import Trees
from perceptron.forest.kernels.variables import Rows
from perceptron.learning.model import Model, Prediction


class ForestModel(Model):
    probabilistic = True

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle)
        self.trees = Trees(len(bundle["column_keys"]) or len(bundle["keys"]), len(self.labels), bundle)

    def predict(self, shard: Bundle, scores: bool) -> Prediction:
        rows = Rows(shard | index(shard, self.bundle), self.bundle["column_keys"])
        votes = np.asarray(self.trees.votes(rows)).reshape(-1, len(self.labels))
        votes[~votes.any(axis=1)] = 1  # no tree drew a row that has weight
        return Prediction(votes.argmax(axis=1).astype(np.uint32), votes / votes.sum(axis=1, keepdims=True))

    def entries(self, top: int | None) -> Iterator[tuple[str, str, float]]:
        """(variable, kind of importance, value) for the variables that any split uses, in order of impurity."""
        values = {kind: np.asarray(self.bundle[f"{kind}_importance"]) for kind in ("impurity", "permutation")}
        used = np.flatnonzero(np.bincount(self.bundle["variables"]))
        order = used[np.argsort(-values["impurity"][used], kind="stable")][:top]
        named = zip(self._variable_names(order), order, strict=True)
        return islice(((name, kind, values[kind][variable]) for name, variable in named for kind in values), top)

    def highlights(self, top: int) -> dict[str, list[tuple[str, str, float]]]:
        entries = sorted(self.entries(None), key=lambda entry: -entry[2])
        return {
            f"Importance by {kind}": [(name, "", value) for name, each, value in entries if each == kind][:top]
            for kind in ("impurity", "permutation")
        }

    def _variable_names(self, variables: np.ndarray) -> list[str]:
        if not len(self.bundle["column_keys"]):
            return self.feature_names(variables)
        spec = self.reader.spec
        return [spec["columns"][spec["terms"][variable][0]] for variable in variables]
