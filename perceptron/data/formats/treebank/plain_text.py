"""A sentence on each line, for a model of a treebank that sees only the words."""

from collections.abc import Iterator
from typing import Any

from perceptron.data.formats.tokens.tokenising import tokeniser_for
from perceptron.data.formats.treebank.contractions import words_of
from perceptron.data.formats.treebank.reader import TreebankReader
from perceptron.data.formats.treebank.sentences import NO_VALUE, Sentence, Token, new_sentence, records_of
from perceptron.data.io.blocks import Block
from perceptron.data.io.dialects import ConlluDialect
from perceptron.data.io.sources import Source
from perceptron.data.kernels.records import Framing
from perceptron.data.schema import Vocabulary
from perceptron.data.specs import CONLLU_COLUMNS, ConlluSpec
from perceptron.data.unicode import composed


class TreebankTextReader(TreebankReader):
    has_paragraphs = False

    def __init__(self, spec: ConlluSpec, model: Vocabulary) -> None:
        super().__init__(spec, model)
        self._tokenise = tokeniser_for(spec, model)

    def dialect(self, source: Source, need_labels: bool) -> ConlluDialect:
        return ConlluDialect(names=CONLLU_COLUMNS)

    def framing(self, dialect: ConlluDialect) -> Framing:
        return Framing()

    def sentences(self, block: Block[Any]) -> Iterator[Sentence]:
        self.check_text(block)
        for place, line in records_of(block):
            if text := " ".join(composed(line).split()):
                tokens = [self._token(text, start, end) for start, end in zip(*self._tokenise(text), strict=True)]
                yield new_sentence(place, tokens, text)

    def _token(self, text: str, start: int, end: int) -> Token:
        cells = {"form": text[start:end], "misc": "SpaceAfter=No" if text[end : end + 1].strip() else NO_VALUE}
        return Token(cells, words_of(text[start:end], self.spec.contractions or {}))
