"""Files of JSON objects, in any of three layouts, as blocks that have an object on each line."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice
from typing import TYPE_CHECKING, Any

from perceptron.core.errors import UserError
from perceptron.core.kernels.buffers import array_of
from perceptron.data.io.blocks import LONGEST_RECORD, NOT_TEXT, UNDECODABLE, Block, LongLine, Place, whole_records
from perceptron.data.io.dialects import JsonDialect
from perceptron.data.kernels.records import Framing
from perceptron.data.specs import is_text

if TYPE_CHECKING:
    from perceptron.data.io.sources import Source

LINES = "lines"  # JSON Lines
VALUES = "values"  # an array, or objects that take several lines each
PARQUET = "parquet"

JsonObject = dict[str, Any]

_FIRST_RECORDS = 30
_MOST_ITEMS = 2_000_000  # in a record: twenty lists for the longest sentence. Each takes far more memory than its text
_TOO_DEEP = "the JSON is nested too deeply, or has too long a number"
_START_OF_VALUES = re.compile(r'\s*(\[\s*(\{\s*"|\]|$)|\{[ \t]*\n)')
_SPACE = re.compile(r"[ \t\n]*")
# Within an array, what may come after what. `v` is a value.
_MAY_FOLLOW = {"[": "v]", "v": ",]", ",": "v"}


def dialect_of(source: Source, need_labels: bool = True) -> JsonDialect:
    layout = PARQUET if source.binary_format == "parquet" else VALUES if starts_as_values(source) else LINES
    return JsonDialect(layout=layout, labelled=need_labels, offsets=source.overrides.offsets)


def starts_as_values(source: Source) -> bool:
    return bool(_START_OF_VALUES.match("\n".join(line[:1000] for line in source.head())))


def blocks_of(source: Source, dialect: JsonDialect, block_bytes: int) -> Iterator[Block[JsonDialect]]:
    if dialect.layout == VALUES:
        return _blocks_of_values(source.name, dialect, source.chunks(block_bytes), block_bytes)
    if dialect.layout == PARQUET:
        from perceptron.data.formats.parquet_records import json_lines

        return whole_records(source.name, dialect, json_lines(source, block_bytes), Framing())
    return whole_records(source.name, dialect, source.chunks(block_bytes), Framing(), 1 + source.extent.lines_before)


def objects_in(block: Block[Any]) -> Iterator[tuple[int, JsonObject]]:
    """Each record with its offset in the block."""
    for start, end in zip(block.starts, block.ends, strict=True):
        try:
            record = _object_in(str(block.text[start:end], "utf-8"))
        except UnicodeDecodeError:
            raise block.error(start, UNDECODABLE) from None
        except ValueError as error:
            raise block.error(start, str(error)) from None
        yield start, record


def first_records(source: Source) -> list[tuple[Place, JsonObject]]:
    """There is at least one. Of a pipe, they are those that its first lines hold."""
    dialect = dialect_of(source)
    head = ["\n".join(source.head()).encode(errors="surrogateescape")] if source.is_stream else None
    if head is None:
        blocks = blocks_of(source, dialect, 1 << 16)
    elif dialect.layout == VALUES:
        blocks = _blocks_of_values(source.name, dialect, head, block_bytes=1)
    else:
        blocks = whole_records(source.name, dialect, head, Framing())
    found: list[tuple[Place, JsonObject]] = []
    records = ((block.place_at(start), record) for block in blocks for start, record in objects_in(block))
    try:
        found.extend(islice(records, _FIRST_RECORDS))
    except UserError:
        if not found:  # or else it is met again when the file is read
            raise
    if not found:
        raise UserError(f"{source.name}: has no records")
    return found


def _object_in(line: str) -> JsonObject:
    if len(line) > _MOST_ITEMS and line.count(",") > _MOST_ITEMS:
        raise ValueError(f"over {_MOST_ITEMS:,} items in one line; each line must be one sentence or document")
    try:
        value = json.loads(line, strict=False)
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON ({error.msg}, column {error.colno}); each line must be one object") from None
    except (RecursionError, ValueError):
        raise ValueError(_TOO_DEEP) from None
    if not isinstance(value, dict):
        raise ValueError("each record must be an object, in { and }")
    return value


def _blocks_of_values(
    name: str, dialect: JsonDialect, chunks: Iterable[bytes], block_bytes: int
) -> Iterator[Block[JsonDialect]]:
    for values in _Values(name).in_batches(chunks, block_bytes):
        texts = [text.replace("\n", " ").encode() + b"\n" for _, text in values]
        bounds, first_line = [0, *accumulate(map(len, texts))], values[0][0]
        yield Block(
            name=name,
            dialect=dialect,
            text=memoryview(b"".join(texts)),
            starts=array_of("I", bounds[:-1]),
            ends=array_of("I", [end - 1 for end in bounds[1:]]),
            lines=array_of("I", [line - first_line for line, _ in values]),
            first_line=first_line,
        )


class _Values:
    """Finds the items of arrays, and the objects outside any, without holding a whole file's worth of them."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._text, self._at, self._line = "", 0, 1  # what has been read, how much of it is used, and the line there
        self._last: str | None = None  # a key of _MAY_FOLLOW, or None outside an array

    def in_batches(self, chunks: Iterable[bytes], batch_size: int) -> Iterator[list[tuple[int, str]]]:
        """Each value is its line and its text. The chunks must be whole lines."""
        try:
            for chunk in chunks:
                self._append(chunk)
                batch, size = [], 0
                while value := self._next_value():
                    batch.append(value)
                    if (size := size + len(value[1])) >= batch_size:
                        yield batch
                        batch, size = [], 0
                if batch:
                    yield batch
        except LongLine:
            raise LongLine(self._place_at(len(self._text))) from None
        if self._last or self._at < len(self._text):
            raise self._error(self._at, "the JSON is cut short")

    def _append(self, chunk: bytes) -> None:
        self._text, self._at = self._text[self._at :], 0
        if len(self._text) > LONGEST_RECORD:
            raise self._error(0, f"over {LONGEST_RECORD >> 20} MiB in one record")
        added = chunk.decode(errors="surrogateescape")
        self._text += added
        if not is_text(added) or "\0" in added:
            bad = re.search("[\0\ud800-\udfff]", self._text)
            assert bad
            raise self._error(bad.start(), NOT_TEXT if bad[0] == "\0" else UNDECODABLE)

    def _next_value(self) -> tuple[int, str] | None:
        """None if the text so far has no further whole one."""
        while True:
            self._move_to(_SPACE.match(self._text, self._at).end())  # type: ignore[union-attr]
            if not (character := self._text[self._at : self._at + 1]):
                return None
            found = "v" if character == "{" else character
            if found not in (_MAY_FOLLOW[self._last] if self._last else "[v") or character == "v":
                raise self._error(self._at, f"expected an array of objects in JSON, and found {character!r}")
            if found == "v":
                return self._object()
            self._last = None if found == "]" else found
            self._move_to(self._at + 1)

    def _object(self) -> tuple[int, str] | None:
        try:
            _, end = json.JSONDecoder().raw_decode(self._text, self._at)
        except json.JSONDecodeError as error:
            if _SPACE.fullmatch(self._text, error.pos):
                return None
            raise self._error(error.pos, f"not JSON ({error.msg.removesuffix(' at')})") from None
        except (RecursionError, ValueError):
            raise self._error(self._at, _TOO_DEEP) from None
        value = self._line, self._text[self._at : end]
        self._last = self._last and "v"
        self._move_to(end)
        return value

    def _move_to(self, at: int) -> None:
        self._line, self._at = self._place_at(at).line, at

    def _place_at(self, at: int) -> Place:
        return Place(self._name, self._line + self._text.count("\n", self._at, at))

    def _error(self, at: int, cause: str) -> UserError:
        return UserError(f"{self._place_at(at)}: {cause}")
