"""Makes shards of a treebank, and gives its sentences to the printer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from perceptron.core.errors import BadRecord, UserError
from perceptron.core.kernels.buffers import array_of
from perceptron.core.kernels.sorted_keys import MISSING
from perceptron.core.records import replace
from perceptron.data.building import new_builder, with_summary
from perceptron.data.formats.tokens.conllu import ConlluReader, word_lines
from perceptron.data.formats.treebank.contractions import contractions_in
from perceptron.data.formats.treebank.edits import edit_between
from perceptron.data.formats.treebank.labels import LEMMA, JointLabel, tag_columns
from perceptron.data.formats.treebank.sentences import (
    NO_VALUE,
    Sentence,
    Token,
    new_sentence,
    records_of,
    sentences_in,
)
from perceptron.data.formats.treebank.trees import check_tree, heads_of
from perceptron.data.io.blocks import Block
from perceptron.data.io.dialects import ConlluDialect
from perceptron.data.shard import Shard
from perceptron.data.specs import CONLLU_COLUMNS, TREE

if TYPE_CHECKING:
    from perceptron.data.io.sources import Source

_NEVER_EMPTY = ("upos", "deprel")  # so a word with _ there is not annotated


class TreebankReader(ConlluReader):
    def dialect(self, source: Source, need_labels: bool) -> ConlluDialect:
        """A file to predict may have just the columns that the model sees, as a tagger prints them for plain text."""
        widths = set(map(len, word_lines(source)))
        if not need_labels and widths == {len(self._seen)} and set(self._seen + self._labels) <= set(CONLLU_COLUMNS):
            if widths == {1} and 2 * sum(" " in line for (line,) in word_lines(source)) > len(word_lines(source)):
                raise UserError(f"{source.name}: its lines look like sentences, and not words; give --format text")
            return ConlluDialect(names=self._seen)
        return super().dialect(source, need_labels)

    def names_in(self, block: Block[Any]) -> list[str]:
        """The columns of the block's `sentences`."""
        return CONLLU_COLUMNS if block.dialect.names == self._seen else block.dialect.names

    def sentences(self, block: Block[Any]) -> Iterator[Sentence]:
        self.check_text(block)
        for place, record in records_of(block):
            for sentence in sentences_in(place, record, block.dialect.names):
                if block.dialect.names != self._seen:
                    yield sentence
                elif sentence.words:
                    tokens = [Token(dict(zip(self._seen, cells, strict=True))) for cells in sentence.words]
                    yield new_sentence(place, tokens)

    def prepare(self, blocks: Iterable[Block[Any]], training: bool = True) -> Shard:
        shard = ShardMaker(self, training)
        for block in blocks:
            shard.add(self.sentences(block), self.names_in(block))
        return shard.finished()

    def words(self, block: Block[Any]) -> list[str]:
        place = self.names_in(block).index(self._seen[0])
        return [cells[place] for sentence in self.sentences(block) for cells in sentence.words]


class ShardMaker:
    """The templates make the features. The labels may be more than a builder takes, and so are numbered here."""

    def __init__(self, reader: TreebankReader, training: bool) -> None:
        self._spec, self._features, self._training = reader.spec, reader.token_features, training
        self._learned = self._spec.learned or []
        self._builder = new_builder(replace(self._spec, supervised=False), training)
        self._labels: list[str | None] = []
        self._heads: list[int] = []
        self._words: list[str] = []
        self._contractions: Counter[str] = Counter()
        self._unlabelled = 0

    def add(self, sentences: Iterable[Sentence], names: list[str]) -> None:
        seen = itemgetter(*(names.index(name) for name in self._spec.seen or ["form"]))
        form = names.index("form") if "form" in names else -1
        for sentence in (each.standardised(form) for each in sentences):
            labels = self._relations(sentence, names) if self._learned == TREE else self._joint_labels(sentence, names)
            if self._training and all(label is None for label in labels):
                self._unlabelled += len(sentence.words)
                continue
            try:
                self._features.add(self._builder, [list(map(seen, sentence.words))])
            except BadRecord as bad:
                raise UserError(f"{sentence.place}: {bad}") from None
            self._labels += labels
            if self._training:
                self._contractions.update(contractions_in(sentence, names))
            if self._learned == TREE:
                self._heads += heads_of(sentence, names.index("head"))
            elif LEMMA in self._learned:
                self._words += map(itemgetter(names.index("form")), sentence.words)

    def _relations(self, sentence: Sentence, names: list[str]) -> list[str | None]:
        head, relation = map(names.index, TREE)
        if self._training and any(cells[head] != NO_VALUE for cells in sentence.words):
            check_tree(sentence, names.index("id"), head)
        return [None if cells[head] == NO_VALUE else cells[relation] or NO_VALUE for cells in sentence.words]

    def _joint_labels(self, sentence: Sentence, names: list[str]) -> list[str | None]:
        """A sentence has labels only if all its words do."""
        learned = {name: names.index(name) for name in self._learned}
        needed = [place for name, place in learned.items() if name in _NEVER_EMPTY]
        if any(cells[place] == NO_VALUE for cells in sentence.words for place in needed):
            return [None] * len(sentence.words)
        places, form, labels = [learned[name] for name in tag_columns(self._learned)], names.index("form"), []
        for word, cells in enumerate(sentence.words):
            if self._training and not all(cells[place] for place in learned.values()):
                raise sentence.error(word, "a column that is to be learned is empty")
            lemma = cells[learned[LEMMA]] if LEMMA in learned else NO_VALUE
            has_lemma = lemma != NO_VALUE or (LEMMA in learned and cells[form] == NO_VALUE)
            labels.append(
                JointLabel(
                    tuple(cells[place] for place in places), edit_between(cells[form], lemma) if has_lemma else None
                )
            )
        if not places and not any(label.edit for label in labels):
            return [None] * len(labels)
        return [label.text() for label in labels]

    def finished(self) -> Shard:
        counts = Counter(label for label in self._labels if label is not None)
        ids = {label: number for number, label in enumerate(counts)}
        shard = replace(
            self._builder.finish(),
            labels=array_of("I", [MISSING if label is None else ids[label] for label in self._labels]),
            label_names=list(counts),
            label_counts=list(counts.values()),
            unlabelled=self._unlabelled,
            contraction_counts=dict(self._contractions) or None,
            heads=array_of("I", self._heads) if self._learned == TREE else None,
            words=memoryview("\n".join(self._words).encode()) if LEMMA in self._learned else None,
        )
        return with_summary(shard) if self._training else shard
