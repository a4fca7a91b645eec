"""A sentence a line, for prediction only. Its blocks have a token a line, so labels are put in as for conll."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import accumulate

import numpy as np

from perceptron.core.errors import BadRecord
from perceptron.core.kernels.buffers import array_of
from perceptron.core.records import replace
from perceptron.data.description import Description, LearnerNeeds
from perceptron.data.formats.tokens.reader import TokenReader
from perceptron.data.formats.tokens.tokenising import tokeniser_for
from perceptron.data.io.blocks import Block, LongLine, until_bad_record
from perceptron.data.io.sources import Source
from perceptron.data.kernels.builder import Builder
from perceptron.data.kernels.records import Framing
from perceptron.data.schema import Vocabulary
from perceptron.data.shard import Shard
from perceptron.data.specs import TemplateSpec
from perceptron.data.unicode import composed

_LONGEST_LINE = 2 << 20  # room for as many tokens as a sentence may have


class PlainTextReader(TokenReader[TemplateSpec, None]):
    answers_each_line = True

    def __init__(self, spec: TemplateSpec, model: Vocabulary) -> None:
        super().__init__(spec)
        self._tokenise = tokeniser_for(spec, model)

    @classmethod
    def new_spec(cls, source: Source, description: Description, needs: LearnerNeeds) -> TemplateSpec:
        raise TypeError("plain text has no labels to train on")

    def dialect(self, source: Source, need_labels: bool) -> None:
        return None

    def framing(self, dialect: None) -> Framing:
        return Framing()

    def blocks(self, source: Source, dialect: None, block_bytes: int) -> Iterator[Block[None]]:
        for block in super().blocks(source, dialect, block_bytes):
            yield from until_bad_record(self._tokenised, block)

    def blank_lines(self, block: Block[None]) -> list[int]:
        after_no_token = re.finditer(rb"\n(?<![^\n]\n)(?<![^\n]\n\n)", block.text)
        return [bisect_left(block.starts, found.start()) for found in after_no_token]

    def _tokenised(self, block: Block[None]) -> Block[None]:
        """A blank line follows each line's tokens, even if it has none, so that every line has an answer."""
        self.check_text(block)
        for start, end in zip(block.starts, block.ends, strict=True):
            if end - start > _LONGEST_LINE:
                raise LongLine(block.place_at(start), _LONGEST_LINE)
        lines = composed(str(block.text, "utf-8")).removesuffix("\n").split("\n") if block.text else []
        words = ([line[start:end] for start, end in zip(*self._tokenise(line), strict=True)] for line in lines)
        sentences = ["\n".join([*each, "\n"]).encode() for each in words]
        starts = [0, *accumulate(map(len, sentences))]
        with_tokens = [line for line, sentence in enumerate(sentences) if len(sentence) > 1]
        return replace(
            block,
            text=memoryview(b"".join(sentences)),
            starts=array_of("I", [starts[line] for line in with_tokens]),
            ends=array_of("I", [starts[line + 1] - 2 for line in with_tokens]),
            lines=array_of("I", with_tokens),
        )

    def words(self, block: Block[None]) -> list[str]:
        return list(filter(None, str(block.text, "utf-8").split("\n")))

    def parse(self, block: Block[None], builder: Builder) -> None:
        texts = (str(block.text[start:end], "utf-8") for start, end in zip(block.starts, block.ends, strict=True))
        try:
            self.token_features.add(builder, [text.split("\n") for text in texts], positions=list(block.starts))
        except BadRecord as bad:
            raise block.error(bad.offset, str(bad)) from None

    def prepare(self, blocks: Iterable[Block[None]], training: bool = True) -> Shard:
        (block,) = blocks
        is_break = np.asarray(block.text) == ord("\n")
        token_ends = np.flatnonzero(is_break[1:] & ~is_break[:-1]) + 1
        spans = np.column_stack([token_ends, token_ends, np.full(len(token_ends), ord("\t"))])
        return replace(super().prepare([block], training), spans=spans.astype(np.uint32).ravel().data)
