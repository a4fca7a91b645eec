"""What the estimators that give each row a class share."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, validate_data

from perceptron.core.store import Bundle
from perceptron.data.dataset import as_number, shortest_form
from perceptron.data.formats import reader_for
from perceptron.estimators.base import Estimator
from perceptron.estimators.frames import is_frame
from perceptron.estimators.rows import checked_matrix, frame_shards, matrix_shards, shards_to_predict
from perceptron.learning.model import Prediction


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
        if y.dtype == object and any(each is None for each in y):
            raise ValueError("y contains None; leave out the rows that have no label")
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
        return (model.predict(shard, scores) for shard in shards_to_predict(self, model, X))

    def _places(self) -> list[int]:
        """Of `classes_` among the model's labels."""
        places = {label: place for place, label in enumerate(self._bundle.meta["labels"])}
        return [places[name] for name in _label_names(self.classes_)]

    def _describe(self) -> None:
        labels = self._bundle.meta["labels"]
        values: list[Any] = [{"false": False, "true": True}.get(label) for label in labels]
        values = [*map(as_number, labels)] if None in values else values
        self.classes_ = np.array(labels if None in values or {np.inf, -np.inf} & {*values} else values)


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
