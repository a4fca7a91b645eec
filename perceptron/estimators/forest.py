"""The random forest."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from perceptron.estimators.classifier import Classifier


class RandomForest(Classifier):
    """Breiman's forest: `TYPE=forest`. `n_shards` divides the trees among threads, and does not change them."""

    _type = "forest"
    _flags = {"trees": "n_estimators", "mtry": "max_features", "min_leaf": "min_samples_leaf", "max_depth": "max_depth"}

    def __init__(
        self, n_estimators: int = 500, *, max_features: int | None = None, min_samples_leaf: int = 1,
        max_depth: int | None = None, class_weight: Any = None,
        n_shards: int = 10, n_iter: int = 1, n_jobs: int | None = -1, random_state: Any = 0,
    ) -> None:  # fmt: skip
        self.n_estimators, self.max_features, self.min_samples_leaf = n_estimators, max_features, min_samples_leaf
        self.max_depth, self.class_weight = max_depth, class_weight
        self.n_shards, self.n_iter, self.n_jobs, self.random_state = n_shards, n_iter, n_jobs, random_state

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        return self._scores(X)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """For each column, its share of the fall in impurity."""
        return self._importances("impurity")

    @property
    def permutation_importances_(self) -> NDArray[np.float64]:
        """For each column, how far out-of-bag accuracy falls when it is shuffled."""
        return self._importances("permutation")

    def _importances(self, kind: str) -> NDArray[np.float64]:
        model = self._model
        values = {name: value for name, each, value in model.entries(None) if each == kind}
        if model.reader.spec["format"] == "libsvm":
            names = map(str, range(getattr(self, "n_features_in_", max(map(int, values), default=-1) + 1)))
        elif not (names := model.reader.spec.get("columns")):
            raise AttributeError("this model's features are not columns; save it, and see dump-mp")
        return np.array([values.get(name, 0) for name in names], float)

    def _describe(self) -> None:
        super()._describe()
        error = self._bundle.meta["out_of_bag_error"]
        self.oob_score_ = np.nan if error is None else 1 - error
