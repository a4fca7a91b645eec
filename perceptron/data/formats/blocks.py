"""Text in blocks of whole records, each record with the line at which it stood."""

from __future__ import annotations

from perceptron.core.errors import UserError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from perceptron.core.store import Meta
    from perceptron.data.kernels.records import Framing

LONGEST_RECORD = 64 << 20
UNDECODABLE = "bytes that do not decode; set ENCODING (--encoding) to the file's encoding, such as latin-1 or cp1252"
NOT_TEXT = "has NUL bytes, so it is damaged or not text; if it is UTF-16, set ENCODING (--encoding) to utf-16"


class Block:
    """Record i is text[starts[i]:ends[i]], and stood at line `first_line + lines[i]` of the file `name`."""

    def __init__(
        self,
        name: str,
        dialect: Meta,
        text: memoryview,
        starts: memoryview,
        ends: memoryview,
        lines: memoryview,
        first_line: int,
    ) -> None:
        self.name = name
        self.dialect = dialect
        self.text = text
        self.starts = starts
        self.ends = ends
        self.lines = lines
        self.first_line = first_line

    def error(self, offset: int, cause: str) -> UserError:
        from bisect import bisect_right

        record = bisect_right(self.starts, offset) - 1
        start, line = (self.starts[record], self.lines[record]) if record >= 0 else (0, 0)
        line += self.first_line + bytes(self.text[start:offset]).count(b"\n")
        return UserError(f"{self.name}:{line}: {cause}")


def frame(name: str, dialect: Meta, chunks: Iterable[bytes], framing: Framing, first_line: int = 1) -> Iterator[Block]:
    """Blocks whose texts, joined, are all of the chunks."""
    rest = b""
    for chunk, final in _with_end(chunks):
        text = memoryview(rest + chunk)
        starts, ends, lines, used, used_lines = framing.scan(text, final)
        if used:
            yield Block(name, dialect, text[:used], starts, ends, lines, first_line)
        rest = bytes(text[used:])
        first_line += used_lines
        if len(rest) > LONGEST_RECORD:
            what = "sentence; a blank line must end each" if framing.paragraphs else "row; is a quote left open?"
            raise UserError(f"{name}:{first_line}: over {LONGEST_RECORD >> 20} MiB in one {what}")


def _with_end(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, bool]]:
    for chunk in chunks:
        yield chunk, False
    yield b"", True
