"""The linear classifiers."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from perceptron.core.options import Option, one_of
from perceptron.core.store import Bundle
from perceptron.data.kernels.builder import BIAS_NAME
from perceptron.estimators.classifier import Classifier
from perceptron.estimators.rows import shards_to_predict

_SOLVER = Option("solver", "mixing", one_of("mixing", "tron"), "")


class Linear(Classifier):
    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """A score for each class; with two classes, how far the second is ahead."""
        model = self._model
        margins = [model.margins(shard) for shard in shards_to_predict(self, model, X)]
        scores = np.concatenate(margins, dtype=np.float64)[:, self._places()]
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    @property
    def coef_(self) -> NDArray[np.float64]:
        """[classes, features], or one row for two classes. Only a model of a matrix has it."""
        return self._coefficients()[:, :-1]

    @property
    def intercept_(self) -> NDArray[np.float64]:
        return self._coefficients()[:, -1] * self._bundle.meta["options"]["bias"]

    def _coefficients(self) -> NDArray[np.float64]:
        model = self._model
        if model.reader.spec["format"] != "libsvm":
            raise AttributeError("this model's features have names, not numbers; save it, and see dump-mp")
        cells = np.asarray(model.bundle["cells"])
        columns = np.array([-1 if name == BIAS_NAME else int(name) for name in model.feature_names(cells >> 32)], int)
        table = np.zeros((len(model.labels), getattr(self, "n_features_in_", columns.max(initial=-1) + 1) + 1))
        table[cells & 0xFFFF, columns] = model.bundle["weight"]
        table = table[self._places()]
        return table[1:] - table[:1] if len(table) == 2 else table


class Perceptron(Linear):
    """The averaged multiclass perceptron: `TYPE=mp` on rows."""

    _type = "mp"
    _flags = {"bias": "bias"}

    def __init__(
        self, *, bias: float = 1.0, class_weight: Any = None, min_count: int = 1, mix: str = "adaptive",
        n_shards: int = 10, n_iter: int = 10, n_jobs: int | None = -1, random_state: Any = 0,
    ) -> None:  # fmt: skip
        self.bias, self.class_weight, self.min_count, self.mix = bias, class_weight, min_count, mix
        self.n_shards, self.n_iter, self.n_jobs, self.random_state = n_shards, n_iter, n_jobs, random_state


class LogisticRegression(Linear):
    """L2-regularised. The solver `mixing` is `TYPE=logistic`, with `n_iter` rounds; `tron` is exact to `tol`."""

    _flags = {"c": "C", "bias": "bias", "tol": "tol", "max_iter": "max_iter"}

    def __init__(
        self, *, C: float = 1.0, solver: str = "mixing", tol: float = 0.001, max_iter: int = 1000,
        bias: float = 1.0, class_weight: Any = None, min_count: int = 1, mix: str = "adaptive",
        n_shards: int = 10, n_iter: int = 10, n_jobs: int | None = -1, random_state: Any = 0,
    ) -> None:  # fmt: skip
        self.C, self.solver, self.tol, self.max_iter = C, solver, tol, max_iter
        self.bias, self.class_weight, self.min_count, self.mix = bias, class_weight, min_count, mix
        self.n_shards, self.n_iter, self.n_jobs, self.random_state = n_shards, n_iter, n_jobs, random_state

    @property
    def _type(self) -> str:  # type: ignore[override]
        return "tron" if self._setting(_SOLVER, "solver") == "tron" else "logistic"

    @classmethod
    def _holding(cls, bundle: Bundle) -> Self:
        return super()._holding(bundle).set_params(solver="tron" if bundle.meta["type"] == "tron" else "mixing")

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        return self._scores(X)

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        return np.log(self.predict_proba(X))
