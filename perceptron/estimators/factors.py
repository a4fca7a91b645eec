"""The factorisation machine."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.metaestimators import available_if

from perceptron.core.options import ITER
from perceptron.data.specs import InputSpec
from perceptron.estimators.classifier import Classifier
from perceptron.estimators.regressor import Regressor
from perceptron.estimators.supervised import Continuing, Targets
from perceptron.learners.logistic.factors.model import FACTORS, LOSS, FactorModel
from perceptron.learning.learner import AnyLearner
from perceptron.models.model import Model


def _classifies(machine: "FactorizationMachine") -> bool:
    return machine.loss != "squared"


@dataclass(eq=False, repr=False, kw_only=True)
class FactorizationMachine(Continuing, Classifier, Regressor):
    """`TYPE=fm`: a classifier of two classes or, with `loss="squared"`, a regressor."""

    _type = "fm"
    _parameters = {FACTORS: "n_factors", LOSS: "loss"}
    _model: FactorModel = field(init=False)

    n_factors: int = 8
    loss: str = "logistic"
    formula: str | None = None
    class_weight: Any = None
    min_count: int = 1
    n_shards: int = 10
    n_iter: int | None = None
    n_jobs: int | None = -1
    random_state: Any = 0

    @property
    def _kind(self) -> Any:
        return Classifier if _classifies(self) else Regressor

    def predict(self, X: Any) -> NDArray[Any]:
        return self._kind.predict(self, X)

    @available_if(_classifies)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        return self._scores(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy, or for numbers R squared."""
        return self._kind.score(self, X, y, sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if _classifies(self):
            tags.estimator_type, tags.regressor_tags, tags.classifier_tags.multi_class = "classifier", None, False
        else:
            tags.estimator_type, tags.classifier_tags = "regressor", None
        return tags

    @classmethod
    def _suits(cls, spec: InputSpec) -> bool:
        return True

    def _targets(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Targets:
        self._setting(LOSS, "loss")  # refuses an unknown loss before it is taken for a classifier's
        targets: Targets = self._kind._targets(self, X, y, sample_weight, classes)
        if len(targets.label_names) > 2:
            raise ValueError(
                "Only binary classification is supported. For a number such as a rating, give loss='squared'"
            )
        return targets

    def _learner(self, init: Model | None = None) -> AnyLearner:
        if not _classifies(self):
            self._refuse_if_set(["class_weight"], "a regression has no classes; give sample_weight")
        return super()._learner(init)

    def _chosen_rounds(self) -> int | None:
        return None if self.n_iter is None else self._setting(ITER, "n_iter")

    def _set_attributes(self) -> None:
        if _classifies(self):
            super()._set_attributes()
