"""Scores of rows that may each have any number of labels."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from perceptron.data.labels import in_label_order
from perceptron.evaluation.metrics import LOG_LOSS, MACRO_F1, MICRO_F1
from perceptron.evaluation.scores import Counts, Scores, as_count

THRESHOLD = 0.5  # a label is predicted from this probability on
_LEAST_PROBABILITY = 1e-15


class SetScorer:
    """The log-loss is the mean over rows and the model's labels. Macro F1 is over the labels seen or predicted."""

    def __init__(self, labels: list[str]) -> None:
        self._labels = labels
        self._counts = defaultdict[str, NDArray[np.float64]](lambda: np.zeros(3))  # gold, predicted and correct
        self._example_count = 0
        self._weight = self._loss = 0.0

    def add(
        self,
        names: list[str],
        gold: NDArray[np.bool_],
        probabilities: NDArray[np.float64],
        weights: NDArray[np.float64],
    ) -> None:
        """`gold` is [rows, names], and the names start with the model's labels."""
        own, predicted = gold[:, : len(self._labels)], probabilities >= THRESHOLD
        for column, marks in enumerate([gold, predicted, own & predicted]):
            for name, weight in zip(names, (weights @ marks).tolist(), strict=False):
                self._counts[name][column] += weight
        likelihoods = np.where(own, probabilities, 1 - probabilities).clip(_LEAST_PROBABILITY)
        self._loss -= float(weights @ np.log(likelihoods).mean(axis=1))
        self._weight += float(weights.sum())
        self._example_count += int(np.count_nonzero(weights))

    def gold_labels(self) -> list[str]:
        return in_label_order(name for name, (gold, _, _) in self._counts.items() if gold)

    def result(self) -> Scores:
        by_label = {name: _counts(each) for name in in_label_order(self._counts) if (each := self._counts[name]).any()}
        shares = np.array([self._counts[label][0] for label in self._labels]) / self._weight
        shares = np.append(shares, 1 - shares).clip(_LEAST_PROBABILITY, 1)
        return Scores(
            example_count=self._example_count,
            figures=[
                LOG_LOSS.of(self._loss / self._weight),
                MICRO_F1.of(_counts(np.sum(list(self._counts.values()), axis=0)).f1),
                MACRO_F1.of(sum(counts.f1 for counts in by_label.values()) / len(by_label)),
            ],
            by_label=by_label,
            own_constant=LOG_LOSS.of(-float(shares @ np.log(shares)) / len(self._labels)),
        )


def _counts(weights: NDArray[np.float64]) -> Counts:
    gold, predicted, correct = map(as_count, weights.tolist())
    return Counts(gold=gold, predicted=predicted, correct=correct)
