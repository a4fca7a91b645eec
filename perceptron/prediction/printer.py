"""What `predict-mp` prints for a block of input. Each predictor chooses a subclass."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import chain, pairwise
from typing import Any, NamedTuple

from perceptron.core.errors import one_field
from perceptron.core.kernels.buffers import array_of
from perceptron.core.records import replace
from perceptron.data.formats.reader import AnyReader
from perceptron.data.shard import Shard


class Wanted(NamedTuple):
    """The flags of `predict-mp` that say what to print."""

    scores: bool
    confidence: bool
    nbest: int | None
    explain: int | None = None


class Printer(ABC):
    has_scores = False  # whether it holds a number for each example and label
    copies = 1  # how many times it prints the input
    answer_pattern: bytes | None = rb"[^\n]*\n"  # what it prints for one record; None if it copies blank lines itself

    def __init__(self, reader: AnyReader, shard_of: Callable[[Any], Shard], headings: list[str]) -> None:
        self._reader = reader
        self._shard_of = shard_of
        self._headings = headings
        self._keeps_cells = False

    @property
    def header(self) -> bytes:
        return ("\t".join(map(one_field, self._headings)) + "\n").encode() if self._headings else b""

    def keep(self, columns: list[str]) -> None:
        """Puts those cells of each row before its line."""
        self._reader.keep(columns)
        self._keeps_cells = True
        self._headings = self._headings and columns + self._headings

    def text_of(self, block: Any) -> bytes | memoryview:
        reader, text = self._reader, self._answers(block)
        if not (reader.answers_each_line and self.answer_pattern and (blank_lines := reader.blank_lines(block))):
            return text
        answers, filler = re.findall(self.answer_pattern, text), self._answer_to_blank_line(block)
        return filler.join(b"".join(answers[first:end]) for first, end in pairwise([0, *blank_lines, len(answers)]))

    def _answers(self, block: Any) -> bytes | memoryview:
        text = self._text(block, self._shard_of(block))
        if not self._keeps_cells:
            return text
        rows = zip(self._reader.kept_cells(block), bytes(text).splitlines(keepends=True), strict=True)
        return b"".join(chain.from_iterable(rows))

    def _answer_to_blank_line(self, block: Any) -> bytes:
        if not (row := self._reader.blank_row):
            return b"\n"
        zero, end = array_of("I", [0]), array_of("I", [len(row)])
        return bytes(self._answers(replace(block, text=memoryview(row), starts=zero, ends=end, lines=zero)))

    @abstractmethod
    def _text(self, block: Any, shard: Shard) -> bytes | memoryview: ...

    def after_file(self, last_two_bytes: bytes, is_last_file: bool) -> bytes:
        """Returns what must follow the output for one input file."""
        return b""
