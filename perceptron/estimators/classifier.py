"""What the estimators that give each row a class share."""

import operator
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array

from perceptron.data.labels import as_python_values, shortest_form
from perceptron.estimators.rows import shards_to_predict
from perceptron.estimators.supervised import SupervisedEstimator, Targets
from perceptron.learning.class_weights import BALANCED, CLASS_WEIGHT, balanced_weights, given_weights
from perceptron.models.model import Model
from perceptron.prediction.labeller import Labeller
from perceptron.prediction.labels import Prediction

_COMPARE = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
}


class Classifier(ClassifierMixin, SupervisedEstimator):
    class_weight: Any
    classes_: NDArray[Any]

    def _targets(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Targets:
        label_column, y = getattr(y, "name", None), _checked_targets(X, y)
        y = self._as_classes_of_formula(y)
        check_classification_targets(y)
        present, labels = np.unique(y, return_inverse=True)
        classes = present if classes is None else np.unique(classes)
        if len(unknown := np.setdiff1d(present, classes)):
            raise ValueError(f"y has {unknown.tolist()}; give all the classes to the first call of partial_fit")
        places = np.searchsorted(classes, present)
        weights, class_weights = self._row_weights(X, sample_weight, len(y)), np.ones(len(classes))
        if self.class_weight == BALANCED:
            class_weights[places] = balanced_weights(np.bincount(labels, weights).tolist())
        else:
            class_weights = compute_class_weight(self.class_weight, classes=classes, y=classes)
        return Targets(label_column, _label_names(classes), places[labels], None, weights, class_weights, classes)

    def _as_classes_of_formula(self, y: NDArray[Any]) -> NDArray[Any]:
        """With a label such as `delay > 60`, y may be the delays or the outcomes."""
        if not (self._table and self._table.comparison) or y.dtype == bool:
            return y
        sign, value = self._table.comparison
        return _COMPARE[sign](y.astype(type(value)), value)

    @classmethod
    def _fitted_as(cls, model: Model) -> Self:
        classifier, text = super()._fitted_as(model), CLASS_WEIGHT.value_in(model.options)
        if text is None or text == BALANCED:
            return classifier.set_params(class_weight=text)
        given = given_weights(text, model.labels)
        by_class = zip(classifier.classes_.tolist(), model.labels, strict=True)
        return classifier.set_params(class_weight={each: given.get(label, 1.0) for each, label in by_class})

    def predict(self, X: Any) -> NDArray[Any]:
        labels = np.concatenate([prediction.labels for prediction in self._predictions(X, with_scores=False)])
        return self.classes_[np.argsort(self._labels_of_classes())[labels]]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy. y is as `fit` takes it."""
        classes = self._as_classes_of_formula(np.asarray(self._labels(X, y)))
        return float(accuracy_score(classes, self.predict(X), sample_weight=sample_weight))

    def _scores(self, X: Any) -> NDArray[np.float64]:
        """[rows, classes]."""
        scores: list[Any] = [prediction.scores for prediction in self._predictions(X, with_scores=True)]
        return np.concatenate(scores, dtype=np.float64)[:, self._labels_of_classes()]

    def _predictions(self, X: Any, with_scores: bool) -> Iterator[Prediction]:
        labeller = self._predictor()
        assert isinstance(labeller, Labeller)
        return (labeller.predict(shard, with_scores) for shard in shards_to_predict(self, labeller, X))

    def _labels_of_classes(self) -> list[int]:
        """The position of each of `classes_` among the model's labels, which may be in another order."""
        positions = {label: position for position, label in enumerate(self._model.labels)}
        return [positions[name] for name in _label_names(self.classes_, self._model.input.merges_numbers)]

    def _set_attributes(self) -> None:
        self.classes_ = np.array(as_python_values(self._model.labels))


def _label_names(classes: NDArray[Any], merges_numbers: bool | None = None) -> list[str]:
    """Spells the classes as a file would."""
    texts = [str(value).lower() if isinstance(value, bool) else str(value) for value in classes.tolist()]
    names = [shortest_form(text, merges_numbers) for text in texts]
    if "" in names or len(set(names)) < len(names):
        raise ValueError("a class must not be empty, nor the same number as another in a different spelling")
    return names


def _checked_targets(X: Any, y: Any) -> NDArray[Any]:
    y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
    check_consistent_length(X, y)
    if y.dtype == object and any(target is None for target in y):
        raise ValueError("y contains None; leave out the rows that have no label")
    return y
