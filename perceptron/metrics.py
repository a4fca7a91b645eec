"""Scores of tagged sentences, under the names that sklearn-crfsuite gives them.

A `flat_` score is scikit-learn's over all the tokens, and takes its further arguments.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from perceptron.core.extras import require

Labels = Iterable[Sequence[Any]]  # of each sentence


def _over_tokens(score_name: str, y_true: Labels, y_pred: Labels, **arguments: Any) -> Any:
    require("estimators")
    from sklearn import metrics

    return getattr(metrics, score_name)(list(chain(*y_true)), list(chain(*y_pred)), **arguments)


def flat_accuracy_score(y_true: Labels, y_pred: Labels) -> float:
    return _over_tokens("accuracy_score", y_true, y_pred)


def flat_precision_score(y_true: Labels, y_pred: Labels, **arguments: Any) -> Any:
    return _over_tokens("precision_score", y_true, y_pred, **arguments)


def flat_recall_score(y_true: Labels, y_pred: Labels, **arguments: Any) -> Any:
    return _over_tokens("recall_score", y_true, y_pred, **arguments)


def flat_f1_score(y_true: Labels, y_pred: Labels, **arguments: Any) -> Any:
    return _over_tokens("f1_score", y_true, y_pred, **arguments)


def flat_fbeta_score(y_true: Labels, y_pred: Labels, beta: float, **arguments: Any) -> Any:
    return _over_tokens("fbeta_score", y_true, y_pred, beta=beta, **arguments)


def flat_classification_report(y_true: Labels, y_pred: Labels, labels: Any = None, **arguments: Any) -> Any:
    return _over_tokens("classification_report", y_true, y_pred, labels=labels, **arguments)


def sequence_accuracy_score(y_true: Labels, y_pred: Labels) -> float:
    """The share of sentences whose labels are all right."""
    are_right = [list(gold) == list(predicted) for gold, predicted in zip(y_true, y_pred, strict=True)]
    return sum(are_right) / (len(are_right) or 1)
