"""The estimators that give each row a class."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, validate_data

from perceptron.dataset import as_number, shortest_form
from perceptron.estimators.base import Estimator
from perceptron.estimators.rows import checked_matrix, frame_shards, is_frame, matrix_shards, shards_to_predict
from perceptron.formats import reader_for
from perceptron.kernels.builder import BIAS_NAME
from perceptron.models.base import Prediction
from perceptron.options import Option, one_of
from perceptron.store import Bundle

_SOLVER = Option("solver", "mixing", one_of("mixing", "tron"), "")


class Classifier(ClassifierMixin, Estimator):
    class_weight: Any
    classes_: NDArray[Any]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """X is an array, a sparse matrix, or a data frame, whose text and categorical columns are categories."""
        learner, label = self._learner(), getattr(y, "name", None)
        if framed := is_frame(X):
            validate_data(self, X, y, skip_check_array=True)
        else:
            X = checked_matrix(self, X, reset=True)
            validate_data(self, y=y, skip_check_array=True, reset=False)
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_consistent_length(X, y)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        names = _label_names(classes)
        weights = (_checked_weights(sample_weight, len(y)) * compute_sample_weight(self.class_weight, y)).astype(
            np.float32
        )
        dealt = self._dealt(len(y), learner)
        with self._threads() as each:
            if framed:
                reader, shards = frame_shards(X, len(dealt), learner, each)
                label = label if isinstance(label, str) and label not in reader.spec["columns"] else "(label)"
                reader = reader_for(reader.spec | {"supervised": True, "label": label})
            else:
                reader, shards = matrix_shards(X, dealt, learner, each)
            shards = [
                shard | _targets(names, codes[rows], weights[rows]) for shard, rows in zip(shards, dealt, strict=True)
            ]
            self._train(learner, reader, shards, each)
        self.classes_ = classes
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        chosen = np.concatenate([prediction.labels for prediction in self._predictions(X, scores=False)])
        return self.classes_[np.argsort(self._places())[chosen]]

    def _scores(self, X: Any) -> NDArray[np.float64]:
        scores: list[Any] = [prediction.scores for prediction in self._predictions(X, scores=True)]
        return np.concatenate(scores, dtype=np.float64)[:, self._places()]

    def _predictions(self, X: Any, scores: bool) -> Iterator[Prediction]:
        model = self._model
        return (model.predict(shard, scores) for shard in shards_to_predict(self, model.reader, X))

    def _places(self) -> list[int]:
        """Of `classes_` among the model's labels."""
        places = {label: place for place, label in enumerate(self._bundle.meta["labels"])}
        return [places[name] for name in _label_names(self.classes_)]

    def _describe(self) -> None:
        labels = self._bundle.meta["labels"]
        numbers = [as_number(label) for label in labels]
        self.classes_ = np.array(labels if None in numbers else numbers)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _label_names(classes: NDArray[Any]) -> list[str]:
    """As a file would spell them."""
    names = [shortest_form(str(each).lower() if isinstance(each, bool) else str(each)) for each in classes.tolist()]
    if "" in names or len(set(names)) < len(names):
        raise ValueError("a class must not be empty, nor the same number as another in a different spelling")
    return names


def _checked_weights(given: Any, count: int) -> NDArray[np.float64]:
    if given is None:
        return np.ones(count)
    weights = check_array(given, ensure_2d=False, ensure_non_negative=True, input_name="sample_weight")
    if weights.shape != (count,):
        raise ValueError(
            f"sample_weight must have one number for each of the {count} rows, not the shape {weights.shape}"
        )
    if not weights.any():
        raise ValueError("sample_weight must have at least one weight that is not zero")
    return weights


def _targets(names: list[str], codes: NDArray[np.intp], weights: NDArray[np.float32]) -> Bundle:
    meta = {"labels": names, "label_counts": np.bincount(codes, minlength=len(names)).tolist()}
    return Bundle(meta, {"labels": codes.astype(np.uint32)} | ({"weights": weights} if (weights != 1).any() else {}))


class Linear(Classifier):
    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """A score for each class; with two classes, how far the second is ahead."""
        model = self._model
        margins = [model.margins(shard) for shard in shards_to_predict(self, model.reader, X)]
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
