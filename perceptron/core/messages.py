"""Messages, by which one job hands many others a record each. A reader touches only its own.

A message is a record with an address, which is a number such as that of a shard. In a file, the records come first.
After them are their addresses in ascending order, their positions, how many there are, and a checksum of those.
"""

import os
from abc import ABC, abstractmethod
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

from perceptron.core import store
from perceptron.core.errors import DamagedFile
from perceptron.core.files import NewFile
from perceptron.core.kernels.hashing import hash64
from perceptron.core.records import Record
from perceptron.core.store import Loaded

_WORD_BYTES = 8
_ALIGNMENT = 64  # of each record, so that its arrays are aligned when the file is mapped
_WRITE_BYTES = 1 << 18


def save(path: str, messages: Iterable[tuple[int, Record]]) -> None:
    """Takes each record with its address, and holds only one at a time."""
    places = []
    with NewFile(path, buffer_bytes=_WRITE_BYTES) as file:
        for address, record in messages:
            places.append((address, file.tell()))
            store.write(file, record)
            file.write(bytes(-file.tell() % _ALIGNMENT))
        places.sort()
        table = array("Q", [*(address for address, _ in places), *(start for _, start in places), len(places)])
        table.append(hash64(table.tobytes()))
        file.write(table)


class Messages(ABC):
    @abstractmethod
    def all_for(self, address: int, kind: type[Loaded]) -> Iterator[Loaded]:
        """Gives them in the order in which they were sent."""

    def one_for(self, address: int, kind: type[Loaded]) -> Loaded:
        (record,) = self.all_for(address, kind)
        return record


class HeldMessages(dict[int, list[Any]], Messages):
    """Messages in memory, by address."""

    def all_for(self, address: int, kind: type[Loaded]) -> Iterator[Loaded]:
        return iter(self.get(address, []))


class MessageFile(Messages):
    """Reads an open file. Its `path` is for errors."""

    def __init__(self, file: BinaryIO, path: str) -> None:
        self._file = file
        self._path = path
        self._size = os.fstat(file.fileno()).st_size
        count, checksum = self._last_words(2)
        table = self._last_words(2 * count + 2)
        if hash64(table[:-1].cast("B")) != checksum:
            raise DamagedFile(path, "damaged or cut short")
        self.addresses, self._starts = table[:count], table[count:-2]

    def _last_words(self, count: int) -> memoryview:
        size = count * _WORD_BYTES
        content = os.pread(self._file.fileno(), size, self._size - size) if size <= self._size else b""
        if len(content) != size:
            raise DamagedFile(self._path, "damaged or cut short")
        return memoryview(content).cast("Q")

    def all_for(self, address: int, kind: type[Loaded]) -> Iterator[Loaded]:
        for start in self._starts[bisect_left(self.addresses, address) : bisect_right(self.addresses, address)]:
            self._file.seek(start)
            yield store.read(self._file, self._path, kind)
