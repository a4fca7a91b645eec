"""Input files: unpacking them, and giving their text as UTF-8 lines that end in LF."""

from __future__ import annotations

import codecs
import io
import os
import re
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from importlib import import_module
from itertools import chain
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from perceptron.core.errors import UserError, listing
from perceptron.core.extras import ZSTD
from perceptron.data.io.blocks import LONGEST_RECORD, NOT_TEXT, LongLine, Place
from perceptron.data.io.overrides import NO_OVERRIDES, Overrides
from perceptron.data.io.streams import JoinedStreams

if TYPE_CHECKING:
    from perceptron.data.io.pipes import LivePipe

BLOCK_BYTES = 2 << 20  # how much text is read and parsed at a time
_HEAD_BYTES = 1 << 16
_HEAD_LINES = 30
_LONGEST_SHORT_LINE = 1 << 20
_BOM = codecs.BOM_UTF8
_TAR_MARK = slice(257, 263)
_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"
_LARGEST_ZSTD_WINDOW = 31  # in bits, as with `zstd --long=31`. Memory is taken only as far as the text fills it


def _zstd_decompressor() -> Any:
    zstd = import_module(ZSTD)
    return zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: _LARGEST_ZSTD_WINDOW})


# By a pattern for the start of the file.
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    rb"BZh[1-9](1AY&SY|\x17rE8P)": lambda: import_module("bz2").BZ2Decompressor(),
    rb"\xfd7zXZ\x00": lambda: import_module("lzma").LZMADecompressor(),
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": _zstd_decompressor,
}
_BINARY_FORMATS = {
    b"PAR1": "parquet",
    b"\x93NUMPY": "npy",
    b"CDF\1": "netcdf",
    b"CDF\2": "netcdf",
    b"CDF\5": "netcdf",
    b"\x89HDF": "netcdf",
}
# In a zip: folders, hidden files, and what macOS adds.
_NOT_A_MEMBER = r"/$|(^|/)(\.[^./]|__MACOSX)"
# A byte that does not decode becomes one that is not UTF-8 either, which the parsers report with its line.
codecs.register_error("perceptron.mark", lambda error: ("\udcff", error.end))


class Extent(NamedTuple):
    """Some whole lines of a file that `is_plain_text`."""

    start: int = 0  # in bytes
    end: int | None = None  # None for the file's own end
    lines_before: int = 0


WHOLE_FILE = Extent()


class Source:
    """One input file, or the standard input for `-`. `name` is what messages call it."""

    def __init__(
        self,
        path: str,
        encoding: str = "utf-8",
        name: str | None = None,
        extent: Extent = WHOLE_FILE,
        overrides: Overrides = NO_OVERRIDES,
        partition: dict[str, str] | None = None,
    ) -> None:
        self.path = path
        self.extent = extent  # what `chunks` gives of it
        self.name = name or ("standard input" if path == "-" else path)
        self.encoding = encoding
        self.overrides = overrides
        self.partition = partition or {}  # what folders with names such as `region=north` say of all its rows
        self.is_stream = path == "-" or not os.path.isfile(path)
        self.live: LivePipe | None = None  # for a stream whose records are answered as they come
        self._raw: BinaryIO | None = None
        self._head: bytes | None = None
        self._rest: Generator[bytes] | None = None  # of a stream, which cannot be opened again

    @property
    def suffix(self) -> str:
        """The ending that tells the format, such as `.csv` for `a.csv.gz`."""
        return os.path.splitext(re.sub(r"\.(gz|bz2|xz|zst|zip)$", "", self.path.lower()))[1]

    @cached_property
    def binary_format(self) -> str | None:
        """These are read in place, so they cannot be compressed or piped."""
        if self.is_stream:
            return None
        with open(self.path, "rb") as file:
            start = file.read(64)
        known = next((name for magic, name in _BINARY_FORMATS.items() if start.startswith(magic)), None)
        return None if start.isascii() and b"\0" not in start else known  # a text may begin with the same letters

    def is_plain_text(self) -> bool:
        """Whether it can be read from any line on."""
        if self.is_stream or self.binary_format or self.encoding != "utf-8":
            return False
        with self.unpacked() as file:
            return file is self._raw

    def head(self) -> list[str]:
        """The first lines, to tell the format from."""
        if self._head is None:
            self._head = self._read_head()
        if self._head[_TAR_MARK] in (b"ustar\0", b"ustar ") and b"\0" in self._head:
            raise UserError(f"{self.name}: a tar archive; unpack it first")
        if self._head.startswith(tuple(_BINARY_FORMATS)) and b"\0" in self._head:
            raise UserError(
                f"{self.name}: is not text; a binary format must be a plain file, for a model that reads it"
            )
        if b"\0" in self._head:
            *lines, _ = self._head.partition(b"\0")[0].decode(errors="surrogateescape").split("\n")
            if self.live and self.live.is_enough(lines):  # their records are answered first
                return [*lines, ""]
            raise UserError(f"{self.name}:{len(lines) + 1}: {NOT_TEXT}")
        return self._head.decode(errors="surrogateescape").split("\n")

    def _read_head(self) -> bytes:
        head, chunks = bytearray(), self._read(BLOCK_BYTES if self.live else _HEAD_BYTES)
        line_count, is_blank, skipped = 0, True, self.overrides.skip or 0
        try:
            for chunk in chunks:
                head += chunk
                line_count += chunk.count(b"\n")
                is_blank = is_blank and not chunk.strip()
                if len(head) > LONGEST_RECORD or (line_count > _HEAD_LINES + skipped and not is_blank):
                    break
                if self.live and not is_blank and self.live.has_all_of(head, skipped):
                    break
        except LongLine:
            raise LongLine(Place(self.name, line_count + 1)) from None
        if self.is_stream:
            self._rest = chunks
        else:
            chunks.close()
        return bytes(head)

    def is_empty(self) -> bool:
        return not self.binary_format and not any(line.strip(" \t") for line in self.head())

    def short_lines(self) -> Iterator[str]:
        """The lines of a template file or a lexicon, none of which has reason to be long."""
        number = 1
        try:
            for chunk in self.chunks():
                for line in chunk.removesuffix(b"\n").split(b"\n"):
                    if len(line) > _LONGEST_SHORT_LINE:
                        raise LongLine(self.name)
                    yield line.decode()
                    number += 1
        except LongLine:
            raise LongLine(Place(self.name, number), _LONGEST_SHORT_LINE) from None
        except UnicodeDecodeError:
            raise UserError(f"{self.name}:{number}: not UTF-8 text") from None

    def chunks(self, size: int = BLOCK_BYTES) -> Iterator[bytes]:
        """All the text, in whole lines of about `size` bytes together."""
        if self._rest is None:
            yield from self._read(size)
            return
        if self.live:
            for chunk in chain([self._head or b""], self._rest):
                yield from _in_parts(chunk, size)
            return
        gathered = [self._head or b""]
        try:
            for chunk in self._rest:
                gathered.append(chunk)
                if len(gathered) * _HEAD_BYTES >= size:
                    yield b"".join(gathered)
                    gathered = []
        except LongLine:
            yield b"".join(gathered)  # so that the lines before it are counted
            raise
        if any(gathered):
            yield b"".join(gathered)

    def _read(self, size: int) -> Generator[bytes]:
        with self.unpacked() as file:
            for chunk in self._utf8_chunks(file, size):
                if b"\r" in chunk:
                    chunk = chunk.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
                if _BOM[:1] in chunk:  # files joined by `cat` have one at the start of each part
                    chunk = chunk.removeprefix(_BOM).replace(b"\n" + _BOM, b"\n")
                if len(chunk) - (whole := chunk.rfind(b"\n") + 1) >= LONGEST_RECORD:
                    if whole:
                        yield chunk[:whole]
                    raise LongLine(self.name)
                yield chunk

    def _utf8_chunks(self, file: BinaryIO, size: int) -> Iterator[bytes]:
        if self.live and file is self._raw:
            try:
                yield from self.live.chunks(file, size, self.encoding)
            except UnicodeError as error:
                raise self._not_its_encoding(error) from None
            return
        if self.encoding == "utf-8":
            start, end, _ = self.extent
            if start:
                file.seek(start)
            bytes_left = sys.maxsize if end is None else end - start
            while chunk := file.read(min(size, bytes_left)):
                chunk += file.readline(min(LONGEST_RECORD, bytes_left - len(chunk)))
                bytes_left -= len(chunk)
                yield chunk
            return
        text = io.TextIOWrapper(file, self.encoding, errors="perceptron.mark", newline="")
        try:
            while lines := text.read(size) + text.readline(LONGEST_RECORD):
                yield lines.encode(errors="surrogatepass")
        except UnicodeError as error:
            raise self._not_its_encoding(error) from None

    def _not_its_encoding(self, error: UnicodeError) -> UserError:
        """A fault of the whole file, such as UTF-16 with no byte-order mark."""
        return UserError(f"{self.name}:1: not {self.encoding} ({error}); check ENCODING")

    def bytes_read(self) -> int:
        """How far into the file, as it lies on disk, reading has come."""
        return self._raw.tell() if self._raw and not self._raw.closed else os.path.getsize(self.path)

    @contextmanager
    def unpacked(self) -> Iterator[BinaryIO]:
        with ExitStack() as stack:
            raw = stack.enter_context(open(0 if self.path == "-" else self.path, "rb", closefd=self.path != "-"))
            self._raw = raw
            magic = raw.peek(10)
            codec = next((codec for start, codec in _DECOMPRESSORS.items() if re.match(start, magic)), None)
            if not codec and not magic.startswith((_GZIP, _ZIP)):
                yield raw
                return
            try:
                if codec:
                    yield io.BufferedReader(JoinedStreams(raw, codec))
                elif magic.startswith(_GZIP):
                    yield stack.enter_context(import_module("gzip").open(raw))
                else:
                    yield stack.enter_context(self._zip_member(raw))
            except (UserError, MemoryError):
                raise
            except Exception as error:  # each decompressor raises errors of its own
                raise UserError(f"{self.name}: the compressed file is damaged or cut short ({error})") from None

    def _zip_member(self, raw: BinaryIO) -> BinaryIO:
        from zipfile import ZipFile

        archive = ZipFile(raw if raw.seekable() else io.BytesIO(raw.read()))
        names = [name for name in archive.namelist() if not re.search(_NOT_A_MEMBER, name)]
        if "[Content_Types].xml" in names or "mimetype" in names:
            raise UserError(f"{self.name}: a spreadsheet or document, not text; save it as CSV")
        if len(names) != 1:
            raise UserError(f"{self.name}: expected one file in the zip, found {listing(names)}; unpack it first")
        return archive.open(names[0])  # type: ignore[return-value]


def _in_parts(lines: bytes, size: int) -> Iterator[bytes]:
    start = 0
    while start < len(lines):
        end = lines.find(b"\n", start + size) + 1 or len(lines)
        yield lines[start:end]
        start = end
