"""The linear estimators of rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.validation import check_array

from perceptron.core.options import ITER, Option, one_of
from perceptron.data.keys import BIAS_NAME
from perceptron.data.labels import QUANTITY
from perceptron.data.specs import LARGEST_VALUE
from perceptron.estimators.base import Estimator
from perceptron.estimators.classifier import Classifier
from perceptron.estimators.rows import shards_to_predict
from perceptron.estimators.supervised import SupervisedEstimator, Targets
from perceptron.learners.exact import lbfgs
from perceptron.learners.exact.tron import MAX_ITER, TOL
from perceptron.learners.perceptron.learner import BIAS
from perceptron.learning.learner import AnyLearner
from perceptron.linear.flags import INTERCEPT, L1, L2, LOSS, PAIRS, REGRESSION_LOSS, STANDARD_ERRORS, C
from perceptron.linear.model import LinearModel
from perceptron.linear.predictor import LinearPredictor, LinearScorer, RegressionPredictor
from perceptron.models.model import Model

_SOLVER = Option("solver", "mixing", one_of("mixing", "tron", "lbfgs"), "")


def _weight_table(estimator: Estimator) -> NDArray[np.float64]:
    """[labels, features + 1], with the intercepts last."""
    scorer = estimator._predictor()
    assert isinstance(scorer, LinearScorer)
    if scorer.model.input.format != "libsvm":
        raise AttributeError("this model's features have names, not numbers; save it, and see dump-mp")
    addresses = scorer.weights.addresses()
    columns = np.array(
        [-1 if name == BIAS_NAME else int(name) for name in scorer.model.feature_names(addresses.rows)], int
    )
    feature_count = getattr(estimator, "n_features_in_", columns.max(initial=-1) + 1)
    table = np.zeros((len(scorer.labels), feature_count + 1))
    table[np.asarray(addresses.labels), columns] = scorer.weights.weight
    table[:, -1] *= scorer.bias
    return table


class Linear(Classifier):
    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """A score for each class; with two classes, how far the second is ahead."""
        predictor = self._predictor()
        assert isinstance(predictor, LinearPredictor)
        parts = [predictor.linear_scores(shard) for shard in shards_to_predict(self, predictor, X)]
        scores = np.concatenate(parts, dtype=np.float64)[:, self._labels_of_classes()]
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    @property
    def coef_(self) -> NDArray[np.float64]:
        """[classes, features], or one row for two classes. Only a model of a matrix has it."""
        return self._coefficients()[:, :-1]

    @property
    def intercept_(self) -> NDArray[np.float64]:
        return self._coefficients()[:, -1]

    def _coefficients(self) -> NDArray[np.float64]:
        table = _weight_table(self)[self._labels_of_classes()]
        return table[1:] - table[:1] if len(table) == 2 else table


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
class LinearRegression(RegressorMixin, Penalised, SupervisedEstimator):
    """Ridge, lasso, elastic net or Poisson regression. The solver `mixing` is `TYPE=regression`."""

    _type_by_mixing = "regression"
    _predicts_numbers = True
    _parameters = {flag: name for flag, name in Penalised._parameters.items() if flag is not PAIRS}
    _parameters |= {LOSS: "loss", REGRESSION_LOSS: "loss"}

    loss: str = "squared"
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """X is an array, a sparse matrix, or a data frame, whose text and categorical columns are categories."""
        X = self._checked_rows(X, y)
        numbers = column_or_1d(check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"), warn=True)
        check_consistent_length(X, numbers)
        numbers = self._on_scale_of_formula(numbers)
        least = 0 if self._flag_value(LOSS) == "poisson" else -LARGEST_VALUE
        if numbers.min() < least or numbers.max() > LARGEST_VALUE:
            raise ValueError(f"with the {self.loss} loss, y must be from {least:g} to {LARGEST_VALUE:g}")
        labels, weights = np.zeros(len(numbers), np.intp), self._row_weights(X, sample_weight, len(numbers))
        self._fit_rows(X, Targets(getattr(y, "name", None), [QUANTITY], labels, numbers, weights, np.ones(1)))
        return self

    def _on_scale_of_formula(self, numbers: NDArray[np.float64]) -> NDArray[np.float64]:
        if not (self._loaded_table and (function := self._loaded_table.label_function)):
            return numbers
        with np.errstate(all="ignore"):
            numbers = getattr(np, function)(numbers)
        if not np.isfinite(numbers).all():
            raise ValueError(f"the model's formula takes {function}() of y, and some of y is too low for that")
        return numbers

    def predict(self, X: Any) -> NDArray[np.float64]:
        regressor = self._predictor()
        assert isinstance(regressor, RegressionPredictor)
        return np.concatenate([regressor.answers(shard) for shard in shards_to_predict(self, regressor, X)])

    @property
    def coef_(self) -> NDArray[np.float64]:
        """[features]. Only a model of a matrix has it."""
        return _weight_table(self)[0, :-1]

    @property
    def intercept_(self) -> float:
        return float(_weight_table(self)[0, -1]) + (self._model.input.label_offset or 0)

    def _flag_value(self, flag: Option[Any]) -> Any:
        return super()._flag_value(REGRESSION_LOSS if flag is LOSS else flag)
