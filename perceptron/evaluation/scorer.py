"""Scores predicted labels against the right ones, a block at a time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import fsum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perceptron.data.chunk_labels import are_chunk_labels
from perceptron.evaluation.calibration import calibration_of
from perceptron.evaluation.chunks import ChunkFinder, Ids
from perceptron.evaluation.metrics import ACCURACY, AUC, F1, LOG_LOSS, Figure
from perceptron.evaluation.ranking import Weights, area_under_curve
from perceptron.evaluation.scores import Calibration, Confusion, Counts, Scores, as_count

_LEAST_PROBABILITY = 1e-15
_CONFUSIONS_KEPT = 20


class Tally:
    """The weight with which each name was gold, was predicted, and was both."""

    def __init__(self) -> None:
        self.gold: defaultdict[str, float] = defaultdict(float)
        self.predicted: defaultdict[str, float] = defaultdict(float)
        self.correct: defaultdict[str, float] = defaultdict(float)

    def overall(self) -> Counts:
        return _counts(*(fsum(weights.values()) for weights in (self.gold, self.predicted, self.correct)))

    def by_name(self) -> dict[str, Counts]:
        return {
            name: _counts(*(weights.get(name, 0) for weights in (self.gold, self.predicted, self.correct)))
            for name in sorted(self.gold | self.predicted)
        }


def _counts(gold: float, predicted: float, correct: float) -> Counts:
    return Counts(gold=as_count(gold), predicted=as_count(predicted), correct=as_count(correct))


def _add_by_name(totals: defaultdict[str, float], names: Sequence[str], ids: Ids, weights: Weights) -> None:
    sums = np.bincount(ids, weights)
    for number in np.flatnonzero(sums).tolist():
        totals[names[number]] += float(sums[number])


class Chunk(NamedTuple):
    """Gold ones may be given in this form, since labels cannot show one that overlaps another or cuts a token."""

    first_token: int
    last_token: int | None  # None if it has only a part of some token, so that no prediction can match it
    kind: str


class Batch(NamedTuple):
    """Some examples to score."""

    names: Sequence[str]  # of the labels, all different
    gold: Ids  # [examples], as positions in `names`
    predicted: Ids  # [examples], likewise
    weights: Weights  # [examples]; the tokens of a sentence have the same
    sentence_bounds: Ids | None = None
    # [examples, labels]. A gold label past the last column is one that the model lacks.
    probabilities: NDArray[np.floating] | None = None
    gold_chunks: list[Chunk] | None = None  # by default, those that the gold labels mark

    def with_weight(self) -> "Batch":
        """The batch without its examples of weight 0."""
        kept = self.weights > 0
        if kept.all():
            return self
        bounds = None if self.sentence_bounds is None else np.append(0, kept.cumsum())[self.sentence_bounds]
        probabilities = None if self.probabilities is None else self.probabilities[kept]
        return Batch(self.names, self.gold[kept], self.predicted[kept], self.weights[kept], bounds, probabilities)


class Scorer:
    """Adds up batches, and then gives their scores.

    With `class_weights`, by label, the figure that decides counts those too, and comes before the usual ones.
    """

    def __init__(self, class_weights: Mapping[str, float] | None = None) -> None:
        self._class_weights = class_weights or {}
        self._class_weighted = Scorer() if any(weight != 1 for weight in self._class_weights.values()) else None
        self._has_sentences = False
        self._example_count = 0
        self.labels = Tally()
        self.chunks = Tally()
        self._confusions: defaultdict[tuple[str, str], float] = defaultdict(float)
        self._total_loss: float | None = None
        # For rows: a probability of each, whether that came true, and its weight. Of two labels, it is the second's.
        self._forecasts: list[tuple[NDArray[np.floating], NDArray[np.bool_], Weights]] = []
        self._second_label: str | None = None

    def add(self, batch: Batch) -> None:
        has_given_chunks = batch.gold_chunks is not None
        if has_given_chunks:
            self._add_given_chunks(batch)
        batch = batch.with_weight()
        if not len(batch.gold):
            return
        self._example_count += len(batch.gold)
        self._add_labels(batch)
        if batch.sentence_bounds is not None:
            self._has_sentences = True
            if not has_given_chunks:
                self._add_chunks(batch, batch.sentence_bounds)
        if batch.probabilities is not None:
            self._add_probabilities(batch, batch.probabilities)
        if self._class_weighted:
            factors = np.array([self._class_weights.get(name, 1.0) for name in batch.names])
            self._class_weighted.add(batch._replace(weights=batch.weights * factors[batch.gold]))

    def _add_labels(self, batch: Batch) -> None:
        names, gold, predicted, weights, *_ = batch
        is_wrong = gold != predicted
        _add_by_name(self.labels.gold, names, gold, weights)
        _add_by_name(self.labels.predicted, names, predicted, weights)
        _add_by_name(self.labels.correct, names, gold, weights * ~is_wrong)
        pairs = gold[is_wrong].astype(np.int64) * len(names) + predicted[is_wrong]
        distinct_pairs, pair_of = np.unique(pairs, return_inverse=True)
        for pair, weight in zip(distinct_pairs.tolist(), np.bincount(pair_of, weights[is_wrong]).tolist(), strict=True):
            gold_label, predicted_label = divmod(pair, len(names))
            self._confusions[names[gold_label], names[predicted_label]] += weight

    def _add_chunks(self, batch: Batch, bounds: Ids) -> None:
        finder = ChunkFinder(batch.names)
        gold, predicted = finder.find(batch.gold, bounds), finder.find(batch.predicted, bounds)
        _, in_gold, in_predicted = np.intersect1d(gold.spans, predicted.spans, assume_unique=True, return_indices=True)
        correct = in_gold[gold.kinds[in_gold] == predicted.kinds[in_predicted]]
        kinds, weights = finder.kind_names, batch.weights
        _add_by_name(self.chunks.gold, kinds, gold.kinds, weights[gold.first_tokens])
        _add_by_name(self.chunks.predicted, kinds, predicted.kinds, weights[predicted.first_tokens])
        _add_by_name(self.chunks.correct, kinds, gold.kinds[correct], weights[gold.first_tokens[correct]])

    def _add_given_chunks(self, batch: Batch) -> None:
        assert batch.gold_chunks is not None and batch.sentence_bounds is not None
        finder, weights, gold = ChunkFinder(batch.names), batch.weights.tolist(), set(batch.gold_chunks)
        _, firsts, lasts, kinds = (each.tolist() for each in finder.find(batch.predicted, batch.sentence_bounds))
        predicted = [
            Chunk(first, last, finder.kind_names[kind]) for first, last, kind in zip(firsts, lasts, kinds, strict=True)
        ]
        correct = [chunk for chunk in predicted if chunk in gold]
        tally = self.chunks
        for totals, chunks in (tally.gold, batch.gold_chunks), (tally.predicted, predicted), (tally.correct, correct):
            for chunk in chunks:
                if weights[chunk.first_token]:
                    totals[chunk.kind] += weights[chunk.first_token]

    def _add_probabilities(self, batch: Batch, probabilities: NDArray[np.floating]) -> None:
        gold, weights, label_count = batch.gold, batch.weights, probabilities.shape[1]
        known = np.flatnonzero(gold < label_count)
        of_gold = np.zeros(len(gold))
        of_gold[known] = probabilities[known, gold[known]]
        loss = -float((weights * np.log(of_gold.clip(_LEAST_PROBABILITY))).sum())
        self._total_loss = (self._total_loss or 0) + loss
        if self._has_sentences:
            return
        if label_count != 2:
            self._forecasts.append((probabilities.max(axis=1), probabilities.argmax(axis=1) == gold, weights))
        elif len(known):
            self._second_label = batch.names[1]
            self._forecasts.append((probabilities[known, 1], gold[known] == 1, weights[known]))

    @property
    def label_names(self) -> list[str]:
        """The labels that were gold or predicted."""
        return sorted(self.labels.gold | self.labels.predicted)

    def result(self) -> Scores:
        examples, by_label = self.labels.overall(), self.labels.by_name()
        has_chunks = (self.chunks.gold or self.chunks.predicted) and are_chunk_labels(list(by_label))
        figures = [F1.of(self.chunks.overall().f1)] if has_chunks else []
        accuracy = [ACCURACY.of(examples.recall)]
        log_loss = [] if self._total_loss is None else [LOG_LOSS.of(self._total_loss / examples.gold)]
        figures += accuracy + log_loss if self._has_sentences else log_loss + self._auc() + accuracy
        commonest = sorted(self._confusions.items(), key=lambda item: (-item[1], item[0]))[:_CONFUSIONS_KEPT]
        scores = Scores(
            example_count=self._example_count,
            figures=figures,
            by_label=self.chunks.by_name() if has_chunks else by_label,
            chunks=self.chunks.overall() if has_chunks else None,
            confusions=[
                Confusion(gold=gold, predicted=wrong, count=as_count(weight)) for (gold, wrong), weight in commonest
            ],
            calibration=self._calibration() if self._forecasts else None,
        )
        # A class weight is that of a token's label, and a chunk has several labels, so F1 does not count it.
        if self._class_weighted and self._class_weighted.labels.gold and not has_chunks:
            return scores.led_by(self._class_weighted.result())
        return scores

    def _auc(self) -> list[Figure]:
        """It has one figure if the model has two labels and both occur, and otherwise none."""
        if self._second_label is None:
            return []
        forecasts, outcomes, weights = map(np.concatenate, zip(*self._forecasts, strict=True))
        return [AUC.of(area_under_curve(forecasts, outcomes, weights))] if 0 < outcomes.sum() < len(outcomes) else []

    def _calibration(self) -> Calibration:
        label_weights = np.array([weight for _, weight in sorted(self.labels.gold.items())])
        shares = label_weights / label_weights.sum()
        constant = LOG_LOSS.of(float(shares @ np.log(1 / shares)))
        subject = "the accuracy" if self._second_label is None else f"the rate of {self._second_label}"
        forecasts, outcomes, weights = map(np.concatenate, zip(*self._forecasts, strict=True))
        return calibration_of(forecasts, outcomes.astype(np.float32), weights, constant, subject)
