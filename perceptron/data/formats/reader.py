"""What a format provides. Every reader is a `TextReader` or an `InPlaceReader`, and some are also a `Surveyor`."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import dropwhile
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from perceptron.core.errors import BadRecord, UserError
from perceptron.core.options import Option
from perceptron.core.records import Record, replace
from perceptron.data.building import finished_shard, new_builder
from perceptron.data.description import Description, LearnerNeeds
from perceptron.data.io.blocks import NOT_TEXT, UNDECODABLE, Block, whole_records
from perceptron.data.io.dialects import Dialect
from perceptron.data.kernels.builder import Builder
from perceptron.data.schema import Vocabulary
from perceptron.data.shard import Shard
from perceptron.data.shard_features import first_features
from perceptron.data.specs import InputSpec

if TYPE_CHECKING:
    from perceptron.data.io.sources import Source
    from perceptron.data.kernels.parser import Parser
    from perceptron.data.kernels.records import Framing

SpecT = TypeVar("SpecT", bound="InputSpec")
DialectT = TypeVar("DialectT")
BlockT = TypeVar("BlockT")
SurveyT = TypeVar("SurveyT", bound=Record)


class Reader(ABC, Generic[SpecT, DialectT, BlockT]):
    """Reads a file as blocks of whole records, and makes a shard of any such blocks."""

    options: tuple[Option[str | None], ...] = ()  # which of FEATURE_OPTIONS apply
    overridable: tuple[str, ...] = ()  # which settings of DIALECT apply
    answers_each_line = False  # whether prediction prints something even for a blank line, so that no answer shifts
    holds_labels = False  # whether prediction is to keep the labels that the input gives
    blank_row = b""  # the row that a blank line then stands for, if any. Otherwise its answer is a blank line

    def __init__(self, spec: SpecT, model: Vocabulary | None = None) -> None:
        """`model` is the one that will predict, if any. It shows where a file is unlike the training data."""
        self.spec = spec
        self.model = model

    @classmethod
    def check_overrides(cls, source: Source, format: str) -> None:
        for name in source.overrides.given():
            if name not in cls.overridable or (source.binary_format and name != "offsets"):
                raise UserError(f"DIALECT (--dialect): {name} does not apply to {source.binary_format or format} input")

    @classmethod
    @abstractmethod
    def new_spec(cls, source: Source, description: Description, needs: LearnerNeeds) -> SpecT:
        """Makes the spec for training a new model on this file."""

    def continued_spec(self, source: Source, description: Description) -> SpecT:
        """Makes the spec for training on from a model of this format. Refuses options that contradict the model."""
        return self.spec

    def check_further_file(self, source: Source) -> None:
        """Refuses a file of which the new spec, which was made of another, would silently leave something out."""

    def with_columns(self, columns: str) -> SpecT:
        """Returns the spec for predicting on files whose columns have these names."""
        raise UserError(f"--columns is for conll and tables, and the model reads {self.spec.format}")

    def keep(self, names: list[str]) -> None:
        """Says which columns `kept_cells` is to give."""
        remedy = "its sentences are printed whole" if self.spec.has_sequences else "join the two files with paste"
        raise UserError(f"--keep is for tables and vw, and the model reads {self.spec.format}; {remedy}")

    def kept_cells(self, block: BlockT) -> list[bytes]:
        """For each row, those cells as they were written, each followed by a tab."""
        raise NotImplementedError

    def blank_lines(self, block: BlockT) -> list[int]:
        """For each blank line, how many of the block's records come before it. Only if it `answers_each_line`."""
        raise NotImplementedError

    def shows_dialect(self, lines: list[str]) -> bool:
        """Whether these first lines of a pipe hold a whole record."""
        return any(map(str.strip, lines))

    def summary(self) -> str:
        """What was understood, for the user to check."""
        return self.spec.format

    def warnings(self) -> list[str]:
        """Lists the warnings about all that it has read for its model."""
        return []

    @abstractmethod
    def dialect(self, source: Source, need_labels: bool) -> DialectT:
        """Finds how the file is laid out, and refuses one that does not fit the spec."""

    @abstractmethod
    def blocks(self, source: Source, dialect: DialectT, block_bytes: int) -> Iterator[BlockT]: ...

    @abstractmethod
    def prepare(self, blocks: Iterable[BlockT], training: bool = True) -> Shard: ...


class TextReader(Reader[SpecT, DialectT, Block[DialectT]]):
    """Its records are lines or sentences, which the split assigns to shards."""

    has_paragraphs = False  # whether a record is the lines up to a blank one

    @abstractmethod
    def framing(self, dialect: DialectT) -> Framing:
        """How its text divides into records."""

    @abstractmethod
    def parse(self, block: Block[DialectT], builder: Builder) -> None: ...

    def shows_dialect(self, lines: list[str]) -> bool:
        if not self.has_paragraphs:
            return super().shows_dialect(lines)
        from_first_token = dropwhile(lambda line: not line.strip() or line.startswith("-DOCSTART-"), lines)
        return not all(map(str.strip, from_first_token))

    def blank_lines(self, block: Block[DialectT]) -> list[int]:
        count = block.record_count
        if count and block.lines[-1] == count - 1 and block.ends[-1] + 1 >= len(block.text):
            return []  # which spares most blocks the search
        return [bisect_left(block.starts, found.start()) for found in re.finditer(rb"(?m)^[ \t]*\n", block.text)]

    def can_be_cut(self, dialect: DialectT) -> bool:
        """Whether a file can be read from any of its records on."""
        return True

    def header(self, dialect: DialectT) -> bytes:
        """What a file of this dialect has before its records."""
        return b""

    def blocks(self, source: Source, dialect: DialectT, block_bytes: int) -> Iterator[Block[DialectT]]:
        first_line = 1 + source.extent.lines_before
        return whole_records(source.name, dialect, source.chunks(block_bytes), self.framing(dialect), first_line)

    def prepare(self, blocks: Iterable[Block[DialectT]], training: bool = True) -> Shard:
        builder = new_builder(self.spec, training)
        for block in blocks:
            self.parse(block, builder)
            builder.locate(block.place_at)
        return finished_shard(builder, self.spec.merges_numbers)

    def words(self, block: Block[DialectT]) -> list[str]:
        """For each token its word or, if it lists its own features, the first of those."""
        return first_features(type(self)(replace(self.spec, supervised=False)).prepare([block]))

    def check_text(self, block: Block[DialectT]) -> None:
        try:
            text = str(block.text, "utf-8")
        except UnicodeDecodeError as error:
            raise block.error(error.start, UNDECODABLE) from None
        if "\0" in text:  # what a crash or a broken download leaves in a file
            raise block.error(bytes(block.text).index(0), NOT_TEXT)


class LineReader(TextReader[SpecT, DialectT]):
    """A text format whose kernel is a `Parser`, which takes a line at a time."""

    @abstractmethod
    def parser(self, dialect: DialectT) -> Parser: ...

    def parse(self, block: Block[DialectT], builder: Builder) -> None:
        self.check_text(block)
        try:
            self.parser(block.dialect).parse(builder, block.text, block.starts, block.ends)
        except BadRecord as bad:
            raise block.error(bad.offset, str(bad)) from None


class InPlaceReader(Reader[SpecT, DialectT, BlockT]):
    """Its files can be read from any row on, so they need no split."""

    @abstractmethod
    def blocks_of_shard(
        self, sources: list[Source], dialects: list[DialectT], shard: int, shard_count: int
    ) -> Iterator[BlockT]:
        """Shards are numbered from 1."""


class Surveyor(ABC, Generic[SpecT, BlockT, SurveyT]):
    """A reader whose spec `needs_survey`: a pass over all the training data, before any shard can be prepared."""

    survey_type: type[SurveyT]

    @abstractmethod
    def survey(self, blocks: Iterable[BlockT]) -> SurveyT:
        """Surveys the blocks of one shard."""

    @abstractmethod
    def completed_spec(self, surveys: Iterable[SurveyT]) -> SpecT:
        """Completes the spec from the surveys of all the shards."""


AnyReader = Reader[InputSpec, Dialect, Any]
AnyTextReader = TextReader[InputSpec, Dialect]


def refuse_other_value(option: Option[str | None]) -> UserError:
    return UserError(f"the model to continue from has another {option.name.upper()}; leave it unset")
