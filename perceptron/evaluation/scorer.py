"""Scores of predicted labels against the right ones, gathered a block at a time."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from perceptron.core.store import Meta

Ids = NDArray[np.integer]
_OUTSIDE, _BEGIN, _INSIDE, _END, _SINGLE = range(5)
_ROLES = {"B": _BEGIN, "I": _INSIDE, "M": _INSIDE, "E": _END, "L": _END, "S": _SINGLE, "U": _SINGLE}
_CHUNK_LABEL = re.compile(r"([BIMELSU])(?:-(.*))?")
_LEAST_PROBABILITY = 1e-15


def _role_and_kind(label: str) -> tuple[int, str]:
    if found := _CHUNK_LABEL.fullmatch(label):
        return _ROLES[found[1]], found[2] or "_"
    return _OUTSIDE if label == "O" else _INSIDE, label


def are_chunk_labels(labels: Sequence[str]) -> bool:
    matches = [_CHUNK_LABEL.fullmatch(label) for label in labels if label != "O"]
    typed = sum(bool(found and found[2]) for found in matches)
    return 2 * typed > len(matches) or (all(matches) and "B" in labels)


def allowed_transitions(labels: Sequence[str]) -> NDArray[np.bool_]:
    """[before, after]: may this chunk label follow that one? The last index is the edge of the sentence."""
    roles, kinds = map(np.array, zip(*map(_role_and_kind, [*labels, "O"]), strict=True))
    is_open, continues = np.isin(roles, [_BEGIN, _INSIDE]), np.isin(roles, [_INSIDE, _END])
    allowed = ~continues | (is_open[:, None] & (kinds[:, None] == kinds))
    if np.isin(roles, [_END, _SINGLE]).any():  # BIOES: a chunk must be closed
        allowed &= continues | ~is_open[:, None]
    return allowed


class Tally:
    """Gold, predicted and correct counts for each name."""

    def __init__(self) -> None:
        self.gold: Counter[str] = Counter()
        self.found: Counter[str] = Counter()
        self.correct: Counter[str] = Counter()

    def add(self, names: Sequence[str], gold: Ids, found: Ids, correct: Ids) -> None:
        for counter, ids in (self.gold, gold), (self.found, found), (self.correct, correct):
            counts = np.bincount(ids)
            counter.update({names[i]: int(counts[i]) for i in np.flatnonzero(counts).tolist()})

    def overall(self) -> Meta:
        return _rates(self.gold.total(), self.found.total(), self.correct.total())

    def by_name(self) -> Meta:
        names = sorted(self.gold | self.found)
        return {name: _rates(self.gold[name], self.found[name], self.correct[name]) for name in names}


def _rates(gold: int, found: int, correct: int) -> Meta:
    rates = {"precision": correct / (found or 1), "recall": correct / (gold or 1)}
    return rates | {"f1": 2 * correct / (gold + found or 1), "support": gold, "found": found, "correct": correct}


class Scorer:
    def __init__(self) -> None:
        self.labels = Tally()
        self.chunks = Tally()
        self.confusions: Counter[tuple[str, str]] = Counter()
        self._loss: float | None = None
        self._ranked: list[tuple[NDArray[np.floating], NDArray[np.bool_]]] = []

    def add(self, names: Sequence[str], gold: Ids, predicted: Ids, bounds: Ids | None = None) -> None:
        """`gold` and `predicted` index `names`, which are distinct. Sequences have `bounds`."""
        wrong = gold != predicted
        self.labels.add(names, gold, predicted, gold[~wrong])
        pairs, counts = np.unique(gold[wrong].astype(np.int64) * len(names) + predicted[wrong], return_counts=True)
        for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
            self.confusions[names[pair // len(names)], names[pair % len(names)]] += count
        if bounds is not None and len(gold):
            roles, kind_names = zip(*map(_role_and_kind, names), strict=True)
            kinds, kind_of = np.unique(kind_names, return_inverse=True)
            gold_spans, gold_kinds = _chunks(np.array(roles)[gold], kind_of[gold], bounds)
            spans, found_kinds = _chunks(np.array(roles)[predicted], kind_of[predicted], bounds)
            _, in_gold, in_found = np.intersect1d(gold_spans, spans, assume_unique=True, return_indices=True)
            correct = gold_kinds[in_gold][gold_kinds[in_gold] == found_kinds[in_found]]
            self.chunks.add(kinds.tolist(), gold_kinds, found_kinds, correct)

    def add_probabilities(self, gold: Ids, probabilities: NDArray[np.floating]) -> None:
        """A gold label past the last column is one that the model lacks."""
        known = np.flatnonzero(gold < probabilities.shape[1])
        of_gold = np.zeros(len(gold))
        of_gold[known] = probabilities[known, gold[known]]
        self._loss = (self._loss or 0) - float(np.log(of_gold.clip(_LEAST_PROBABILITY)).sum())
        if probabilities.shape[1] == 2:
            self._ranked.append((probabilities[known, 1], gold[known] == 1))

    def result(self) -> Meta:
        examples = self.labels.gold.total()
        result: Meta = {"examples": examples, "accuracy": self.labels.correct.total() / (examples or 1)}
        result["labels"] = self.labels.by_name()
        if (self.chunks.gold or self.chunks.found) and are_chunk_labels(list(result["labels"])):
            result |= self.chunks.overall() | {"labels": self.chunks.by_name()}
        if self._loss is not None:
            result["log_loss"] = self._loss / (examples or 1)
        if self._ranked:
            scores, positive = map(np.concatenate, zip(*self._ranked, strict=True))
            if 0 < positive.sum() < len(positive):
                result["auc"] = _area_under_curve(scores, positive)
        commonest = sorted(self.confusions.items(), key=lambda item: (-item[1], item[0]))[:20]
        return result | {"confusions": [[gold, predicted, count] for (gold, predicted), count in commonest]}


def _chunks(roles: Ids, kinds: Ids, bounds: Ids) -> tuple[Ids, Ids]:
    """Each chunk's span, as one number, and its kind, by conlleval's rules."""
    inside = roles != _OUTSIDE
    boundary = np.ones(len(roles) + 1, bool)  # before each token, and at the end
    boundary[1:-1] = np.isin(roles[1:], [_OUTSIDE, _BEGIN, _SINGLE]) | np.isin(roles[:-1], [_OUTSIDE, _END, _SINGLE])
    boundary[1:-1] |= kinds[1:] != kinds[:-1]
    boundary[bounds] = True
    first, last = np.flatnonzero(inside & boundary[:-1]), np.flatnonzero(inside & boundary[1:])
    return first * len(roles) + last, kinds[first]


def _area_under_curve(scores: NDArray[np.floating], positive: NDArray[np.bool_]) -> float:
    negatives, positives = np.sort(scores[~positive]), np.sort(scores[positive])
    beaten = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(beaten.sum() / (2 * len(negatives) * len(positives)))
