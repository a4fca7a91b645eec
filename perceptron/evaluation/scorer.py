"""Scores predicted labels against the right ones, a block at a time."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from perceptron.data.chunk_labels import are_chunk_labels
from perceptron.evaluation.calibration import calibration_of
from perceptron.evaluation.chunks import ChunkFinder, Ids
from perceptron.evaluation.metrics import ACCURACY, AUC, F1, LOG_LOSS, Figure
from perceptron.evaluation.scores import Calibration, Confusion, Counts, Scores

_LEAST_PROBABILITY = 1e-15
_CONFUSIONS_KEPT = 20


class Tally:
    """How often each name was gold, was predicted, and was both."""

    def __init__(self) -> None:
        self.gold: Counter[str] = Counter()
        self.predicted: Counter[str] = Counter()
        self.correct: Counter[str] = Counter()

    def add(self, names: Sequence[str], gold: Ids, predicted: Ids, correct: Ids) -> None:
        for counter, ids in (self.gold, gold), (self.predicted, predicted), (self.correct, correct):
            counts = np.bincount(ids)
            counter.update({names[i]: int(counts[i]) for i in np.flatnonzero(counts).tolist()})

    def overall(self) -> Counts:
        return Counts(gold=self.gold.total(), predicted=self.predicted.total(), correct=self.correct.total())

    def by_name(self) -> dict[str, Counts]:
        return {
            name: Counts(gold=self.gold[name], predicted=self.predicted[name], correct=self.correct[name])
            for name in sorted(self.gold | self.predicted)
        }


class Scorer:
    def __init__(self) -> None:
        self._has_sentences = False
        self.labels = Tally()
        self.chunks = Tally()
        self._confusions: Counter[tuple[str, str]] = Counter()
        self._total_loss: float | None = None
        # For rows: a probability of each, and whether that came true. Of two labels, it is that of the second.
        self._forecasts: list[NDArray[np.floating]] = []
        self._outcomes: list[NDArray[np.bool_]] = []
        self._second_label: str | None = None

    def add(self, names: Sequence[str], gold: Ids, predicted: Ids, sentence_bounds: Ids | None = None) -> None:
        """`gold` and `predicted` are positions in `names`, which are distinct."""
        is_wrong = gold != predicted
        self.labels.add(names, gold, predicted, gold[~is_wrong])
        pairs = gold[is_wrong].astype(np.int64) * len(names) + predicted[is_wrong]
        distinct_pairs, counts = np.unique(pairs, return_counts=True)
        for pair, count in zip(distinct_pairs.tolist(), counts.tolist(), strict=True):
            gold_label, predicted_label = divmod(pair, len(names))
            self._confusions[names[gold_label], names[predicted_label]] += count
        if sentence_bounds is not None and len(gold):
            self._has_sentences = True
            self._add_chunks(ChunkFinder(names), gold, predicted, sentence_bounds)

    def _add_chunks(self, finder: ChunkFinder, gold_labels: Ids, predicted_labels: Ids, bounds: Ids) -> None:
        gold, predicted = finder.find(gold_labels, bounds), finder.find(predicted_labels, bounds)
        _, in_gold, in_predicted = np.intersect1d(gold.spans, predicted.spans, assume_unique=True, return_indices=True)
        same_kind = gold.kinds[in_gold] == predicted.kinds[in_predicted]
        self.chunks.add(finder.kind_names, gold.kinds, predicted.kinds, gold.kinds[in_gold][same_kind])

    def add_probabilities(self, names: Sequence[str], gold: Ids, probabilities: NDArray[np.floating]) -> None:
        """They are [examples, labels]. A gold label past the last column is one that the model lacks."""
        label_count = probabilities.shape[1]
        known = np.flatnonzero(gold < label_count)
        of_gold = np.zeros(len(gold))
        of_gold[known] = probabilities[known, gold[known]]
        self._total_loss = (self._total_loss or 0) - float(np.log(of_gold.clip(_LEAST_PROBABILITY)).sum())
        if self._has_sentences:
            return
        if label_count == 2:
            self._second_label = names[1]
            self._forecasts.append(probabilities[known, 1])
            self._outcomes.append(gold[known] == 1)
        else:
            self._forecasts.append(probabilities.max(axis=1))
            self._outcomes.append(probabilities.argmax(axis=1) == gold)

    @property
    def label_names(self) -> list[str]:
        """Those that were gold or predicted."""
        return sorted(self.labels.gold | self.labels.predicted)

    def result(self) -> Scores:
        examples, by_label = self.labels.overall(), self.labels.by_name()
        has_chunks = (self.chunks.gold or self.chunks.predicted) and are_chunk_labels(list(by_label))
        figures = [F1.of(self.chunks.overall().f1)] if has_chunks else []
        accuracy, of_probabilities = [ACCURACY.of(examples.recall)], self._figures_of_probabilities(examples.gold)
        figures += accuracy + of_probabilities if self._has_sentences else of_probabilities + accuracy
        commonest = sorted(self._confusions.items(), key=lambda item: (-item[1], item[0]))[:_CONFUSIONS_KEPT]
        return Scores(
            example_count=examples.gold,
            figures=figures,
            by_label=self.chunks.by_name() if has_chunks else by_label,
            chunks=self.chunks.overall() if has_chunks else None,
            confusions=[Confusion(gold=gold, predicted=wrong, count=count) for (gold, wrong), count in commonest],
            calibration=self._calibration() if any(map(len, self._forecasts)) else None,
        )

    def _figures_of_probabilities(self, example_count: int) -> list[Figure]:
        if self._total_loss is None:
            return []
        figures = [LOG_LOSS.of(self._total_loss / (example_count or 1))]
        if self._second_label is not None:
            forecasts, outcomes = np.concatenate(self._forecasts), np.concatenate(self._outcomes)
            if outcomes.any() and not outcomes.all():
                figures.append(AUC.of(_area_under_curve(forecasts[outcomes], forecasts[~outcomes])))
        return figures

    def _calibration(self) -> Calibration:
        shares = np.array([count for _, count in sorted(self.labels.gold.items())]) / self.labels.gold.total()
        constant = LOG_LOSS.of(float(shares @ np.log(1 / shares)))
        subject = "the accuracy" if self._second_label is None else f"the rate of {self._second_label}"
        outcomes = np.concatenate(self._outcomes).astype(np.float32)
        return calibration_of(np.concatenate(self._forecasts), outcomes, constant, subject)


def _area_under_curve(of_positives: NDArray[np.floating], of_negatives: NDArray[np.floating]) -> float:
    """The chance that a positive example scores above a negative one, with a tie as half."""
    negatives, positives = np.sort(of_negatives), np.sort(of_positives)
    below = np.searchsorted(negatives, positives, "left")
    below_or_tied = np.searchsorted(negatives, positives, "right")
    return float((below + below_or_tied).sum() / (2 * len(negatives) * len(positives)))
