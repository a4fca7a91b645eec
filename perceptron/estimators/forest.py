"""The random forest."""

from dataclasses import KW_ONLY, dataclass
from math import isqrt
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from perceptron.core.options import Option, OptionValues
from perceptron.data.specs import TableSpec
from perceptron.estimators.base import Estimator
from perceptron.estimators.classifier import Classifier
from perceptron.estimators.regressor import Regressor
from perceptron.learners.forest.learner import LOSS, MAX_DEPTH, MIN_LEAF, MTRY, TREES
from perceptron.learners.forest.model import ForestModel
from perceptron.learners.forest.predictor import IMPURITY, PERMUTATION
from perceptron.models.model import Model


class Forest(Estimator):
    """`n_shards` divides the trees among threads, and does not change them."""

    _type = "forest"
    _parameters = {TREES: "n_estimators", MTRY: "max_features", MIN_LEAF: "min_samples_leaf", MAX_DEPTH: "max_depth"}
    _model: ForestModel
    _usual_max_features: str  # what stands for leaving --mtry out
    max_features: int | float | str | None

    def _flag_value(self, flag: Option[Any]) -> Any:
        if flag is not MTRY:
            return super()._flag_value(flag)
        wanted = 1.0 if self.max_features is None else self.max_features
        if wanted == self._usual_max_features:
            return None
        if wanted == "sqrt":
            return isqrt(self.n_features_in_)
        if wanted == "log2":
            return max(1, int(np.log2(self.n_features_in_)))
        if isinstance(wanted, float | np.floating) and 0 < wanted <= 1:
            return max(1, int(wanted * self.n_features_in_))
        return super()._flag_value(flag)

    @classmethod
    def _fitted_as(cls, model: Model) -> Self:
        forest = super()._fitted_as(model)
        return forest.set_params(max_features=forest.max_features or cls._usual_max_features)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """For each column, its share of the fall in impurity."""
        return self._importances(IMPURITY)

    @property
    def permutation_importances_(self) -> NDArray[np.float64]:
        """For each column, how far the out-of-bag error rises when it is shuffled."""
        return self._importances(PERMUTATION)

    def _importances(self, kind: str) -> NDArray[np.float64]:
        by_name = {entry.feature: entry.value for entry in self._predictor().entries(None) if entry.label == kind}
        spec = self._model.input
        if isinstance(spec, TableSpec):
            names = spec.columns
        elif spec.format == "libsvm":
            column_count = getattr(self, "n_features_in_", max(map(int, by_name), default=-1) + 1)
            names = list(map(str, range(column_count)))
        else:
            raise AttributeError("this model's features are not columns; save it, and see dump-mp")
        return np.array([by_name.get(name, 0) for name in names], float)


@dataclass(eq=False, repr=False)
class RandomForest(Forest, Classifier):
    """Breiman's forest: `TYPE=forest`."""

    _usual_max_features = "sqrt"

    n_estimators: int = 500
    _: KW_ONLY
    max_features: int | float | str | None = "sqrt"
    min_samples_leaf: int = 1
    max_depth: int | None = None
    class_weight: Any = None
    n_shards: int = 10
    n_jobs: int | None = -1
    random_state: Any = 0

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        return self._scores(X)

    def _set_attributes(self) -> None:
        super()._set_attributes()
        error = self._model.out_of_bag_error
        self.oob_score_ = np.nan if error is None else 1 - error


@dataclass(eq=False, repr=False)
class RandomForestRegressor(Forest, Regressor):
    """`TYPE=forest` with `--loss squared`."""

    _usual_max_features = "auto"
    loss = "squared"

    n_estimators: int = 500
    _: KW_ONLY
    max_features: int | float | str | None = "auto"
    min_samples_leaf: int = 1
    max_depth: int | None = None
    n_shards: int = 10
    n_jobs: int | None = -1
    random_state: Any = 0

    def _fixed_options(self) -> OptionValues:
        return {LOSS.name: self.loss}

    def _set_attributes(self) -> None:
        error = self._model.out_of_bag_error
        self.oob_rmse_ = np.nan if error is None else error
