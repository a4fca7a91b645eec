"""Text in blocks of whole records, each record with the line at which it stood."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Generic, TypeVar

from perceptron.core.errors import UserError
from perceptron.core.records import U8, U32, Record

if TYPE_CHECKING:
    from perceptron.data.kernels.records import Framing

DialectT = TypeVar("DialectT")

LONGEST_RECORD = 64 << 20
UNDECODABLE = "bytes that do not decode; set ENCODING (--encoding) to the file's encoding, such as latin-1 or cp1252"
NOT_TEXT = "has NUL bytes, so it is damaged or not text; if it is UTF-16, set ENCODING (--encoding) to utf-16"


class Block(Record, Generic[DialectT]):
    name: str  # of its file, for messages
    dialect: DialectT
    text: U8
    # Record i is text[starts[i]:ends[i]], and stood at line `first_line + lines[i]` of the file.
    starts: U32  # [records]
    ends: U32  # [records]
    lines: U32  # [records]
    first_line: int

    @property
    def record_count(self) -> int:
        return len(self.starts)

    def error(self, offset: int, cause: str) -> UserError:
        """For a fault at this offset in the text."""
        record = bisect_right(self.starts, offset) - 1
        start, line = (self.starts[record], self.lines[record]) if record >= 0 else (0, 0)
        line += self.first_line + bytes(self.text[start:offset]).count(b"\n")
        return UserError(f"{self.name}:{line}: {cause}")


class DealtText(Record):
    """The records of a block that go to one shard."""

    source: int  # the position of their file among the input's files
    text: U8
    lines: U32  # [records], as in their block
    first_line: int

    def as_block(self, name: str, dialect: DialectT, framing: Framing) -> Block[DialectT]:
        starts, ends, *_ = framing.scan(self.text, True)
        return Block(
            name=name,
            dialect=dialect,
            text=self.text,
            starts=starts,
            ends=ends,
            lines=self.lines,
            first_line=self.first_line,
        )


def whole_records(
    name: str, dialect: DialectT, chunks: Iterable[bytes], framing: Framing, first_line: int = 1
) -> Iterator[Block[DialectT]]:
    """The chunks' text, cut again so that no record is divided. Nothing is dropped, not even blank lines."""
    rest = b""
    for chunk, is_last in _with_end(chunks):
        text = memoryview(rest + chunk)
        starts, ends, lines, bytes_used, lines_used = framing.scan(text, is_last)
        if bytes_used:
            yield Block(
                name=name,
                dialect=dialect,
                text=text[:bytes_used],
                starts=starts,
                ends=ends,
                lines=lines,
                first_line=first_line,
            )
        rest = bytes(text[bytes_used:])
        first_line += lines_used
        if len(rest) > LONGEST_RECORD:
            what = "sentence; a blank line must end each" if framing.paragraphs else "row; is a quote left open?"
            raise UserError(f"{name}:{first_line}: over {LONGEST_RECORD >> 20} MiB in one {what}")


def _with_end(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, bool]]:
    for chunk in chunks:
        yield chunk, False
    yield b"", True
