"""Text in blocks of whole records, each record with the line at which it stood."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Generic, NamedTuple, Self, TypeVar

from perceptron.core.errors import UserError
from perceptron.core.records import U8, U32, Record, replace

if TYPE_CHECKING:
    from perceptron.data.kernels.records import Framing

DialectT = TypeVar("DialectT")
Result = TypeVar("Result")

LONGEST_RECORD = 64 << 20
UNDECODABLE = "bytes that do not decode; set ENCODING (--encoding) to the file's encoding, such as latin-1 or cp1252"
NOT_TEXT = "has NUL bytes, so it is damaged or not text; if it is UTF-16, set ENCODING (--encoding) to utf-16"


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class LongLine(UserError):
    """A source does not count its lines, so whoever reads it raises this again with the line's `Place`."""

    def __init__(self, where: Place | str, limit: int = LONGEST_RECORD) -> None:
        super().__init__(f"{where}: over {limit >> 20} MiB in one line; check that it is text, with line breaks")


class Block(Record, Generic[DialectT]):
    name: str  # of its file, for messages
    dialect: DialectT
    text: U8
    # Record i is text[starts[i]:ends[i]], and stood at `place_of(lines[i])`.
    starts: U32  # [records]
    ends: U32  # [records]
    lines: U32  # [records]
    first_line: int

    @property
    def record_count(self) -> int:
        return len(self.starts)

    @property
    def may_end_in_quotes(self) -> bool:
        """If so, its last record would take in any text that followed it."""
        return self.record_count > 0 and self.ends[-1] == len(self.text) and ord('"') in self.text[self.starts[-1] :]

    def first_records(self, count: int) -> Self:
        """The block up to the start of the next record."""
        starts, ends, lines = self.starts[:count], self.ends[:count], self.lines[:count]
        return replace(self, text=self.text[: self.starts[count]], starts=starts, ends=ends, lines=lines)

    def place_of(self, line: int) -> Place:
        """Locates one of the block's lines, counted from 0."""
        return Place(self.name, self.first_line + line)

    def place_at(self, offset: int) -> Place:
        """Locates an offset in the text."""
        record = bisect_right(self.starts, offset) - 1
        start, line = (self.starts[record], self.lines[record]) if record >= 0 else (0, 0)
        return self.place_of(line + bytes(self.text[start:offset]).count(b"\n"))

    def error(self, offset: int, cause: str) -> UserError:
        return UserError(f"{self.place_at(offset)}: {cause}")


def whole_records(
    name: str,
    dialect: DialectT,
    chunks: Iterable[bytes],
    framing: Framing,
    first_line: int = 1,
    note_open_quote: Callable[[Place | None], None] | None = None,
) -> Iterator[Block[DialectT]]:
    """The chunks' text, cut again so that no record is divided. Nothing is dropped, not even blank lines.

    After each chunk, `note_open_quote` is told of any row that is left unfinished.
    """
    rest = bytearray()
    try:
        for chunk, is_last in _with_end(chunks):
            # To scan a long record again for each chunk would take quadratic time.
            if len(rest) > len(chunk) and not is_last and rest.endswith(b"\n") and not _may_end_record(chunk, framing):
                rest += chunk
            else:
                text = memoryview(b"".join([rest, chunk]) if rest else chunk)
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
                rest = bytearray(text[bytes_used:])
                first_line += lines_used
            if len(rest) > LONGEST_RECORD:
                what = "sentence; a blank line must end each" if framing.paragraphs else "row; is a quote left open?"
                raise UserError(f"{name}:{first_line}: over {LONGEST_RECORD >> 20} MiB in one {what}")
            if note_open_quote:
                note_open_quote(Place(name, first_line) if rest else None)
    except LongLine:
        raise LongLine(Place(name, first_line + rest.count(b"\n"))) from None


def _may_end_record(chunk: bytes, framing: Framing) -> bool:
    """A record that has taken in a line break ends only after a blank line, or a closing quote."""
    if not framing.paragraphs:
        return b'"' in chunk
    *_, lines_used = framing.scan(memoryview(chunk), False)
    return lines_used > 0


def _with_end(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, bool]]:
    for chunk in chunks:
        yield chunk, False
    yield b"", True


def until_bad_record(function: Callable[[Block[DialectT]], Result], block: Block[DialectT]) -> Iterator[Result]:
    """The function's result for the block. If it refuses a record: that for those before, and then the refusal."""
    results, refusal = [], None
    accepted, refused, count = -1, block.record_count + 1, block.record_count  # how many first records
    while refused - accepted > 1:
        try:
            results = [function(block.first_records(count) if refusal else block)]
            accepted = count
        except UserError as error:
            refused, refusal = count, error
        count = (accepted + refused) // 2
    yield from results
    if refusal:
        raise refusal
