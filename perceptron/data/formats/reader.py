"""What every format provides."""

from __future__ import annotations

from perceptron.core.errors import BadRecord, UserError
from perceptron.data.formats.blocks import NOT_TEXT, UNDECODABLE, Block, frame

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from perceptron.core.store import Bundle, Meta
    from perceptron.data.formats.sources import Source
    from perceptron.data.kernels.builder import Builder
    from perceptron.data.kernels.parser import Parser
    from perceptron.data.kernels.records import Framing


class Reader:
    """`spec` is what all files of a model share. A dialect is how one file spells it, which the model never sees."""

    sequences = False
    transitions = False
    dense = False  # if so, its files are not text: nothing splits them, and it makes its own shards
    settings: tuple[str, ...] = ()  # which of formats.DESCRIPTION apply

    def __init__(self, spec: Meta) -> None:
        self.spec = spec

    @classmethod
    def describe(cls, source: Source, settings: Meta) -> Meta:
        """The spec, less its format, for training on this file with the user's settings."""
        return {}

    def continued(self, source: Source, settings: Meta) -> Reader:
        """The reader for training on from a model that has this one."""
        given = [name for name in self.settings if settings.get(name) is not None]
        described = self.describe(source, settings) if given else {}
        for name in given:
            if described[name] != self.spec[name]:
                raise UserError(f"the model to continue from has another {name.upper()}; leave it unset")
        return self

    @property
    def needs_survey(self) -> bool:
        """Whether the spec lacks something that only all the data can tell."""
        return False

    def survey(self, blocks: Iterable[Block]) -> Bundle:
        raise NotImplementedError

    def surveyed(self, surveys: Iterable[Bundle]) -> Reader:
        """The reader with its whole spec, from a survey of each shard."""
        raise NotImplementedError

    def dialect(self, source: Source, need_labels: bool) -> Meta:
        return {}

    def framing(self, dialect: Meta) -> Framing:
        raise NotImplementedError

    def parser(self, dialect: Meta) -> Parser:
        raise NotImplementedError

    def header(self, dialect: Meta) -> bytes:
        """What a file of this dialect has before its records."""
        return b""

    def blocks(self, source: Source, dialect: Meta, chunk_bytes: int) -> Iterator[Block]:
        return frame(source.name, dialect, source.chunks(chunk_bytes), self.framing(dialect))

    def share(self, sources: list[Source], dialects: list[Meta], number: int, shards: int) -> Iterator[Block]:
        """For a `dense` reader: the blocks of one shard, numbered from 1, straight from the input."""
        raise NotImplementedError

    def shard(self, blocks: Iterable[Block], training: bool) -> Bundle:
        """For a `dense` reader, in place of `parse`."""
        raise NotImplementedError

    def check_text(self, block: Block) -> None:
        try:
            text = str(block.text, "utf-8")
        except UnicodeDecodeError as error:
            raise block.error(error.start, UNDECODABLE) from None
        if "\0" in text:  # what a crash or a broken download leaves in a file
            raise block.error(bytes(block.text).index(0), NOT_TEXT)

    def parse(self, block: Block, builder: Builder) -> None:
        self.check_text(block)
        try:
            self.parser(block.dialect).parse(builder, block.text, block.starts, block.ends)
        except BadRecord as bad:
            raise block.error(bad.offset, str(bad)) from None
