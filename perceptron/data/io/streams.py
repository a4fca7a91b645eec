"""Compressed streams that follow one another in a file, as `cat` and parallel compressors write them."""

import io
from collections.abc import Callable
from typing import Any, BinaryIO

_READ_BYTES = 1 << 17


class JoinedStreams(io.RawIOBase):
    """Python's own bz2, lzma and zstd files end in silence at a later stream that starts with damage or padding."""

    def __init__(self, packed: BinaryIO, new_decompressor: Callable[[], Any]) -> None:
        self.packed = packed
        self.new_decompressor = new_decompressor
        self.decompressor = new_decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            data = b""
            if self.decompressor.eof:
                if not (data := self._next_stream()):
                    return 0
                self.decompressor = self.new_decompressor()
            elif self.decompressor.needs_input and not (data := self.packed.read(_READ_BYTES)):
                raise EOFError("it ends in the middle of a stream")
            if text := self.decompressor.decompress(data, len(buffer)):
                buffer[: len(text)] = text
                return len(text)

    def _next_stream(self) -> bytes:
        """Its first bytes, past any padding of zeros; none at the end of the file."""
        data = self.decompressor.unused_data.lstrip(b"\0")
        while not data and (more := self.packed.read(_READ_BYTES)):
            data = more.lstrip(b"\0")
        return data
