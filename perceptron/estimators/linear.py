"""The linear estimators of rows."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from perceptron.core.options import ITER, Option, one_of
from perceptron.estimators.base import Estimator
from perceptron.estimators.classifier import Classifier
from perceptron.estimators.coefficients import weight_table
from perceptron.estimators.regressor import Regressor
from perceptron.estimators.rows import shards_to_predict
from perceptron.estimators.supervised import Continuing
from perceptron.learners.exact import lbfgs
from perceptron.learners.exact.tron import MAX_ITER, TOL
from perceptron.learners.perceptron.learner import BIAS
from perceptron.learning.learner import AnyLearner
from perceptron.linear.flags import INTERCEPT, L1, L2, LOSS, PAIRS, POWER, REGRESSION_LOSS, STANDARD_ERRORS, C
from perceptron.linear.model import LinearModel
from perceptron.linear.predictor import LinearPredictor
from perceptron.models.model import Model

_SOLVER = Option("solver", "mixing", one_of("mixing", "tron", "lbfgs"), "")


class Linear(Continuing, Classifier):
    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """A score for each class; with two classes, how far the second is ahead."""
        predictor = self._predictor()
        assert isinstance(predictor, LinearPredictor)
        parts = [predictor.linear_scores(shard) for shard in shards_to_predict(self, predictor, X)]
        scores = np.concatenate(parts, dtype=np.float64)[:, self._labels_of_classes()]
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    @property
    def coef_(self) -> Any:
        """[classes, features], or one row for two classes. For a table it is a pandas DataFrame."""
        table = weight_table(self)
        slopes = self._by_class(table.slopes)
        if table.names is None:
            return slopes
        return _pandas().DataFrame(slopes, index=self.classes_[-len(slopes) :], columns=table.names)

    @property
    def intercept_(self) -> NDArray[np.float64]:
        return self._by_class(weight_table(self).intercepts)

    def _by_class(self, by_label: NDArray[np.float64]) -> NDArray[np.float64]:
        table = by_label[self._labels_of_classes()]
        return table[1:] - table[:1] if len(table) == 2 else table


def _pandas() -> Any:
    try:
        return import_module("pandas")
    except ImportError:
        raise AttributeError("a table's coef_ has names, which need pandas; or see dump-mp --summary") from None


class Penalised(Estimator):
    """It has a choice of solvers."""

    n_iter: int | None
    _type_by_mixing: str
    _parameters = {C: "C", INTERCEPT: "bias", L1: "l1", L2: "l2", PAIRS: "pairs"}
    _parameters |= {TOL: "tol", MAX_ITER: "max_iter", lbfgs.TOL: "tol", lbfgs.MAX_ITER: "max_iter"}
    _flags_kept = (STANDARD_ERRORS,)

    @property
    def _type(self) -> str:  # type: ignore[override]
        solver = self._setting(_SOLVER, "solver")
        return self._type_by_mixing if solver == "mixing" else solver

    @property
    def strengths_(self) -> dict[str, float]:
        """The strength of the penalty on each field, if that was learned."""
        model = self._predictor().model
        if not (isinstance(model, LinearModel) and model.strengths):
            raise AttributeError("this model has a fixed penalty; C='auto' learns one")
        return model.strengths.by_field()

    def _gives(self, flag: Option[Any]) -> bool:
        return flag not in (C, L1, L2) or getattr(self, self._parameters[flag]) is not None

    def _chosen_rounds(self) -> int | None:
        is_mixing = self._type == self._type_by_mixing
        return self._setting(ITER, "n_iter") if is_mixing and self.n_iter is not None else super()._chosen_rounds()

    def _learner(self, init: Model | None = None) -> AnyLearner:
        if self._type == self._type_by_mixing:
            self._refuse_if_set(["tol", "max_iter"], "solver='mixing' makes n_iter rounds; use that, or solver='tron'")
        else:
            self._refuse_if_set(["mix"], f"{self._type} mixes no weights; use solver='mixing'")
            if self._setting(PAIRS, "pairs") == "seen":
                self._refuse_if_set(["pairs"], f"{self._type} has a weight for every pair; use solver='mixing'")
        return super()._learner(init)

    @classmethod
    def _fitted_as(cls, model: Model) -> Self:
        solver = "mixing" if model.type == cls._type_by_mixing else model.type
        return super()._fitted_as(model).set_params(solver=solver)


@dataclass(eq=False, repr=False, kw_only=True)
class Perceptron(Linear):
    """The averaged multiclass perceptron: `TYPE=mp` on rows."""

    _type = "mp"
    _parameters = {BIAS: "bias"}

    formula: str | None = None
    bias: float = 1.0
    class_weight: Any = None
    min_count: int = 1
    mix: str = "adaptive"
    n_shards: int = 10
    n_iter: int = 10
    n_jobs: int | None = -1
    random_state: Any = 0


@dataclass(eq=False, repr=False, kw_only=True)
class LogisticRegression(Penalised, Linear):
    """The solver `mixing` is `TYPE=logistic`, with `n_iter` rounds; the other two are exact."""

    _type_by_mixing = "logistic"

    formula: str | None = None
    C: float | str | None = None
    solver: str = "mixing"
    tol: float = 0.001
    max_iter: int = 1000
    pairs: str | None = None
    l1: float | None = None
    l2: float | None = None
    bias: float | None = None
    class_weight: Any = None
    min_count: int = 1
    mix: str = "adaptive"
    n_shards: int = 10
    n_iter: int | None = None
    n_jobs: int | None = -1
    random_state: Any = 0

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        return self._scores(X)

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        return np.log(self.predict_proba(X))


@dataclass(eq=False, repr=False, kw_only=True)
class LinearRegression(Penalised, Continuing, Regressor):
    """Ridge, lasso, elastic net, or Poisson, Tweedie or Gamma regression. The solver `mixing` is `TYPE=regression`."""

    _type_by_mixing = "regression"
    _parameters = {flag: name for flag, name in Penalised._parameters.items() if flag is not PAIRS}
    _parameters |= {LOSS: "loss", REGRESSION_LOSS: "loss", POWER: "power"}

    formula: str | None = None
    loss: str = "squared"
    power: float | None = None
    C: float | str | None = None
    l1: float | None = None
    l2: float | None = None
    solver: str = "mixing"
    tol: float = 0.001
    max_iter: int = 1000
    bias: float | None = None
    min_count: int = 1
    mix: str = "adaptive"
    n_shards: int = 10
    n_iter: int | None = None
    n_jobs: int | None = -1
    random_state: Any = 0

    @property
    def coef_(self) -> Any:
        """[features]. For a table it is a pandas Series."""
        table = weight_table(self)
        return table.slopes[0] if table.names is None else _pandas().Series(table.slopes[0], table.names)

    @property
    def intercept_(self) -> float:
        return float(weight_table(self).intercepts[0])

    def _flag_value(self, flag: Option[Any]) -> Any:
        return super()._flag_value(REGRESSION_LOSS if flag is LOSS else flag)
