"""The base class of predictors that give each row any number of labels."""

from collections.abc import Iterable
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perceptron.core.errors import UserError, listing, one_field
from perceptron.core.kernels.sorted_keys import MISSING
from perceptron.core.records import replace
from perceptron.core.threads import map_in_order
from perceptron.data.label_checks import unlabelled_warnings
from perceptron.data.shard import Shard
from perceptron.evaluation.label_sets import THRESHOLD, SetScorer
from perceptron.evaluation.scores import Mistake, Scores
from perceptron.prediction.explanations import Explanation, as_fields
from perceptron.prediction.mistakes import most_confident, row_in_context
from perceptron.prediction.predictor import NOTHING_TO_SCORE, Detail, ModelPredictor, weights_of
from perceptron.prediction.printer import Printer, Wanted

_PROBABILITY = "{:.6g}".format


class SetLabeller(ModelPredictor):
    """Its `probabilities` are each of one label alone, and its `answers` are [examples, labels] of bools."""

    has_log_loss = True

    @property
    def classes(self) -> list[str]:
        return self.labels

    def answers(self, shard: Shard) -> NDArray[np.bool_]:
        return self.probabilities(shard) >= THRESHOLD

    def explanations(self, shard: Shard, answers: NDArray[Any], top: int) -> list[Explanation]:
        """Each is of the row's likeliest `label`."""
        likeliest = self.probabilities(shard).argmax(axis=1)
        explanations = super().explanations(shard, likeliest, top)
        return [{"label": self.labels[label], **each} for label, each in zip(likeliest, explanations, strict=True)]

    def printer(self, wanted: Wanted) -> Printer:
        if wanted.nbest:
            raise UserError("--nbest is for taggers, and this model labels rows; --scores ranks a row's labels")
        return _SetLines(self, wanted)

    def evaluate(self, blocks: Iterable[Any], name: str, detail: Detail) -> Scores:
        def predict(block: Any) -> tuple[Any, Shard, NDArray[Any]]:
            shard = self.shard_of(block)
            return block, shard, self.probabilities(shard)

        scorer, unlabelled, spec = SetScorer(self.labels), 0, self.model.input
        mistakes: list[Mistake] = []
        for block, shard, probabilities in map_in_order(predict, blocks):
            names = self.labels + sorted(set(shard.label_names).difference(self.labels))
            gold, weights = _gold(shard, names), weights_of(shard)
            if spec.format == "fasttext":  # which has no way to say that a row has none of the labels
                unlabelled += int((~gold.any(axis=1)).sum())
                weights *= gold.any(axis=1)
            scorer.add(names, gold, probabilities, weights)
            worst = _mistakes_in(block, names, gold, probabilities, weights, detail.mistakes) if detail.mistakes else []
            mistakes = most_confident(mistakes + worst, detail.mistakes)
        if not (seen := scorer.gold_labels()):
            raise UserError(f"{name}: {NOTHING_TO_SCORE}")
        if (unseen := [label for label in seen if label not in self.labels]) == seen:
            raise UserError(f"{name}: its labels ({listing(seen)}) are not the model's ({listing(self.labels)})")
        warnings = [f"{name} has labels that training never saw, which count as missed: {listing(unseen)}"] * bool(
            unseen
        )
        return replace(
            scorer.result(),
            unseen_labels=unseen,
            unlabelled=unlabelled,
            mistakes=mistakes if detail.mistakes else None,
            warnings=warnings + unlabelled_warnings(unlabelled, spec, name) + self.reader.warnings(),
        )


def _gold(shard: Shard, names: list[str]) -> NDArray[np.bool_]:
    """[examples, names]."""
    position_of = {name: position for position, name in enumerate(names)}
    positions = np.array([position_of[label] for label in shard.label_names], int)
    gold, firsts = np.zeros((shard.example_count, len(names)), bool), np.asarray(shard.labels)
    gold[firsts != MISSING, positions[firsts[firsts != MISSING]]] = True
    if shard.further_offsets is not None:
        rows = np.arange(shard.example_count).repeat(np.diff(shard.further_offsets))
        gold[rows, positions[np.asarray(shard.further_labels)]] = True
    return gold


def _mistakes_in(
    block: Any, names: list[str], gold: NDArray[Any], probabilities: NDArray[Any], weights: NDArray[Any], most: int
) -> list[Mistake]:
    """A row's is as confident as its worst decision."""
    misses = np.abs(probabilities - gold[:, : probabilities.shape[1]]).max(axis=1) * (weights > 0)
    return [
        Mistake(
            **row_in_context(block, row),
            gold=" ".join(compress(names, gold[row])) or "(none)",
            predicted=" ".join(compress(names, probabilities[row] >= THRESHOLD)) or "(none)",
            probability=float(misses[row]),
        )
        for row in np.argsort(-misses, kind="stable")[:most].tolist()
        if misses[row] > THRESHOLD
    ]


class _SetLines(Printer):
    """A line for each row, which starts with its labels between spaces, the likeliest first."""

    def __init__(self, predictor: SetLabeller, wanted: Wanted) -> None:
        headings = ["prediction", *["confidence"] * wanted.confidence, *predictor.labels] if wanted.scores else []
        super().__init__(predictor.reader, predictor.shard_of, headings)
        self.has_scores = True
        self._predictor, self._wanted = predictor, wanted

    def _text(self, block: Any, shard: Shard) -> bytes:
        predictor, wanted = self._predictor, self._wanted
        probabilities, names = (
            predictor.probabilities(shard),
            [one_field(label).replace(" ", "_") for label in predictor.labels],
        )
        rows, labels = np.nonzero(probabilities >= THRESHOLD)
        chosen: list[list[int]] = [[] for _ in range(shard.example_count)]
        order = np.argsort(-probabilities[rows, labels], kind="stable")
        for row, label in zip(rows[order].tolist(), labels[order].tolist(), strict=True):
            chosen[row].append(label)
        columns = [[" ".join(names[label] for label in own) for own in chosen]]
        if wanted.confidence:
            columns.append([" ".join(map(_PROBABILITY, probabilities[row, own])) for row, own in enumerate(chosen)])
        if wanted.scores:
            columns.append(["\t".join(map(_PROBABILITY, row)) for row in probabilities.tolist()])
        if wanted.explain:
            explanations = predictor.explanations(shard, probabilities, wanted.explain)
            columns.append([f"{one_field(each['label'])}\t{as_fields(each)}" for each in explanations])
        return "".join("\t".join(fields) + "\n" for fields in zip(*columns, strict=True)).encode()
