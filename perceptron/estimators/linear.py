"""The linear classifiers."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from perceptron.core.options import Option, one_of
from perceptron.data.keys import BIAS_NAME
from perceptron.estimators.classifier import Classifier
from perceptron.estimators.rows import shards_to_predict
from perceptron.lbfgs import learner as lbfgs
from perceptron.learning.model import Model
from perceptron.linear.flags import BIAS, L1, L2, PAIRS, C
from perceptron.linear.predictor import LinearPredictor
from perceptron.linear.tron import MAX_ITER, TOL

_SOLVER = Option("solver", "mixing", one_of("mixing", "tron", "lbfgs"), "")


class Linear(Classifier):
    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """A score for each class; with two classes, how far the second is ahead."""
        predictor = self._predictor()
        parts = [predictor.linear_scores(shard) for shard in shards_to_predict(self, predictor, X)]
        scores = np.concatenate(parts, dtype=np.float64)[:, self._labels_of_classes()]
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    @property
    def coef_(self) -> NDArray[np.float64]:
        """[classes, features], or one row for two classes. Only a model of a matrix has it."""
        return self._coefficients()[:, :-1]

    @property
    def intercept_(self) -> NDArray[np.float64]:
        return self._coefficients()[:, -1] * BIAS.value_in(self._model.options)

    def _predictor(self) -> LinearPredictor:
        predictor = super()._predictor()
        assert isinstance(predictor, LinearPredictor)
        return predictor

    def _coefficients(self) -> NDArray[np.float64]:
        """[classes, features + 1], with the weights of the bias last."""
        predictor = self._predictor()
        if self._model.input.format != "libsvm":
            raise AttributeError("this model's features have names, not numbers; save it, and see dump-mp")
        addresses = predictor.weights.addresses()
        columns = np.array(
            [-1 if name == BIAS_NAME else int(name) for name in predictor.feature_names(addresses.rows)], int
        )
        feature_count = getattr(self, "n_features_in_", columns.max(initial=-1) + 1)
        table = np.zeros((len(predictor.labels), feature_count + 1))
        table[np.asarray(addresses.labels), columns] = predictor.weights.weight
        table = table[self._labels_of_classes()]
        return table[1:] - table[:1] if len(table) == 2 else table


class Perceptron(Linear):
    """The averaged multiclass perceptron: `TYPE=mp` on rows."""

    _type = "mp"
    _parameters = {BIAS: "bias"}

    def __init__(
        self,
        *,
        bias: float = 1.0,
        class_weight: Any = None,
        min_count: int = 1,
        mix: str = "adaptive",
        n_shards: int = 10,
        n_iter: int = 10,
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> None:
        self.bias = bias
        self.class_weight = class_weight
        self.min_count = min_count
        self.mix = mix
        self.n_shards = n_shards
        self.n_iter = n_iter
        self.n_jobs = n_jobs
        self.random_state = random_state


class LogisticRegression(Linear):
    """L2-regularised. The solver `mixing` is `TYPE=logistic`, with `n_iter` rounds; the other two are exact."""

    _parameters = {C: "C", BIAS: "bias", TOL: "tol", MAX_ITER: "max_iter", PAIRS: "pairs"}
    _parameters |= {L1: "l1", L2: "l2", lbfgs.TOL: "tol", lbfgs.MAX_ITER: "max_iter"}

    def __init__(
        self,
        *,
        C: float = 1.0,
        solver: str = "mixing",
        tol: float = 0.001,
        max_iter: int = 1000,
        pairs: str | None = None,
        l1: float = 0.0,
        l2: float = 1.0,
        bias: float = 1.0,
        class_weight: Any = None,
        min_count: int = 1,
        mix: str = "adaptive",
        n_shards: int = 10,
        n_iter: int = 10,
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> None:
        self.C = C
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.pairs = pairs
        self.l1 = l1
        self.l2 = l2
        self.bias = bias
        self.class_weight = class_weight
        self.min_count = min_count
        self.mix = mix
        self.n_shards = n_shards
        self.n_iter = n_iter
        self.n_jobs = n_jobs
        self.random_state = random_state

    @property
    def _type(self) -> str:  # type: ignore[override]
        solver = self._setting(_SOLVER, "solver")
        return "logistic" if solver == "mixing" else solver

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if self._type != "lbfgs" and (self.l1, self.l2) != (L1.default, L2.default):
            raise ValueError("l1 and l2 need solver='lbfgs'")
        if self._type == "logistic":
            for flag in TOL, MAX_ITER:
                if self._flag_value(flag) != flag.default:
                    warnings.warn(
                        f"{flag.name} applies only to the exact solvers; mixing makes n_iter={self.n_iter} rounds",
                        stacklevel=2,
                    )
        return super().fit(X, y, sample_weight)

    @classmethod
    def _fitted_as(cls, model: Model) -> Self:
        return super()._fitted_as(model).set_params(solver="mixing" if model.type == "logistic" else model.type)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        return self._scores(X)

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        return np.log(self.predict_proba(X))
