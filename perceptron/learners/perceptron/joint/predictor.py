"""Tagging and lemmatising, and scoring each column."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from perceptron.core.errors import UserError
from perceptron.core.kernels.sorted_keys import MISSING
from perceptron.core.threads import map_in_order
from perceptron.data.formats.treebank.edits import UNCHANGED
from perceptron.data.formats.treebank.labels import LEMMA, joint_label
from perceptron.data.label_checks import unlabelled_warnings
from perceptron.data.shard import Shard
from perceptron.evaluation.metrics import ACCURACY, percentage
from perceptron.evaluation.scores import Scores
from perceptron.learners.perceptron.hashed.kernels.table import entry_keys
from perceptron.learners.perceptron.hashed.predictor import TreebankPredictor
from perceptron.learners.perceptron.joint.kernels.lemmas import EditChooser
from perceptron.learners.perceptron.joint.kernels.tagging import TagLattice
from perceptron.learners.perceptron.joint.model import JointModel
from perceptron.learners.perceptron.joint.tags import Inventory, words_of
from perceptron.prediction.predictor import NOTHING_TO_SCORE, Detail

_ALL, _WORDS, _UNLABELLED = "(all)", "(words)", "(unlabelled)"  # what is counted besides the columns
_UFEATS = "ufeats"  # FEATS as the CoNLL 2018 script compares it, by just these features
_UNIVERSAL = {
    "Abbr", "Animacy", "Aspect", "Case", "Definite", "Degree", "Evident", "Foreign", "Gender", "Mood", "Number",
    "NumType", "Person", "Polarity", "Polite", "Poss", "PronType", "Reflex", "Tense", "VerbForm", "Voice",
}  # fmt: skip


@lru_cache(1 << 12)
def _universal(feats: str) -> list[str]:
    return sorted(item for item in feats.split("|") if item.partition("=")[0] in _UNIVERSAL)


class JointPredictor(TreebankPredictor):
    model: JointModel

    def __init__(self, model: JointModel) -> None:
        super().__init__(model)
        self._inventory = Inventory(model.labels, model.learned, model.outputs)

    def columns(self, shard: Shard) -> list[Sequence[Any]]:
        inventory, shard = self._inventory, self.indexed(shard)
        keys = entry_keys(shard)
        tags = TagLattice(self.table, shard, keys, inventory, self.model.input.has_transitions).tag()
        columns = {name: [inventory.tags[tag][at] for tag in tags] for at, name in enumerate(inventory.columns)}
        if LEMMA in self.model.learned:
            words = words_of(shard)
            edits = EditChooser(self.table, shard, keys, inventory, words, tags).choose()
            chosen = (UNCHANGED if edit == MISSING else inventory.edits[edit] for edit in edits)
            columns[LEMMA] = [edit.applied_to(word) for edit, word in zip(chosen, words, strict=True)]
        return [columns[name] for name in self.model.learned]

    def _counts(self, block: Any) -> Counter[str]:
        """How many words have each column right. As in the CoNLL 2018 script, any lemma is right for `_`."""
        shard, names, counts = self.shard_of(block), self._inventory.columns, Counter[str]()
        labels, words = [joint_label(label, len(names)) for label in shard.label_names], words_of(shard)
        for word, (label, *cells) in enumerate(zip(shard.labels, *self.columns(shard), strict=True)):
            if label == MISSING:
                counts[_UNLABELLED] += 1
                continue
            (tag, edit), predicted = labels[label], dict(zip(self.model.learned, cells, strict=True))
            gold = (
                predicted | dict(zip(names, tag, strict=True)) | ({LEMMA: edit.applied_to(words[word])} if edit else {})
            )
            counts.update(
                [_WORDS, *[_ALL] * (gold == predicted), *(name for name in gold if gold[name] == predicted[name])]
            )
            if "feats" in gold:
                counts[_UFEATS] += _universal(gold["feats"]) == _universal(predicted["feats"])
        return counts

    def evaluate(self, blocks: Iterable[Any], name: str, detail: Detail) -> Scores:
        counts = sum(map_in_order(self._counts, blocks), Counter[str]())
        if not (total := counts[_WORDS]):
            raise UserError(f"{name}: {NOTHING_TO_SCORE}")
        of_columns = [
            percentage(f"{column}_accuracy", column, higher_is_better=True).of(counts[column] / total)
            for column in [*self.model.learned, *[_UFEATS] * ("feats" in self.model.learned)]
        ]
        return Scores(
            example_count=total,
            figures=[ACCURACY.of(counts[_ALL] / total), *of_columns],
            unlabelled=counts[_UNLABELLED],
            warnings=unlabelled_warnings(counts[_UNLABELLED], self.model.input, name),
        )
