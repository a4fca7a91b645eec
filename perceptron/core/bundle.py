"""The layout of our files: named arrays and some JSON, versioned and checksummed, as safetensors lays them out.

Only `store.py` uses this module. docs/model-file.md describes the layout.
"""

import json
import mmap
import os
from collections.abc import Callable
from functools import lru_cache
from io import BufferedReader
from typing import Any, BinaryIO, NamedTuple

from perceptron.core.errors import DamagedFile, UserError
from perceptron.core.kernels.buffers import ITEM_SIZES
from perceptron.core.kernels.hashing import hash64

FORMAT_VERSION = 3
_TYPECODES = {"U8": "B", "U16": "H", "I32": "i", "U32": "I", "I64": "q", "U64": "Q", "F32": "f", "F64": "d"}
_DTYPES = {code: dtype for dtype, code in _TYPECODES.items()} | {"l": "I64", "L": "U64"}
# A file starts with the size of its header, and the header with the checksum of the rest of itself.
_SIZE_BYTES = 8
_OPENING = b'{"__metadata__":{"checksum":"'
_CHECKSUM_DIGITS = 16
_CHECKED_FROM = len(_OPENING) + _CHECKSUM_DIGITS
_LARGEST_HEADER = 1 << 28
_DATA_ALIGNMENT = 64
# A mapping keeps a descriptor open, and for a small file it is no faster than a read.
_MAP_FROM_BYTES = 1 << 16
_MOST_REMEMBERED = 10_000
# What a header raises that has the right checksum but not the right shape.
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError)


class Bundle:
    """The contents of one file. An array's checksum is verified when the array is first asked for."""

    def __init__(
        self,
        path: str,
        meta: dict[str, Any],
        arrays: dict[str, memoryview],
        checksums: dict[str, int],
        version: int = FORMAT_VERSION,
    ) -> None:
        self.path = path
        self.version = version
        self.meta = meta
        self.array_names = arrays.keys()
        self.verified: set[tuple[str, int]] = set()  # names, with their checksums
        self._arrays = arrays
        self._checksums = checksums

    def array(self, name: str) -> memoryview:
        checksum = self._checksums[name]
        if (name, checksum) not in self.verified and hash64(self._arrays[name].cast("B")) != checksum:
            raise DamagedFile(self.path, "damaged: its checksum does not match")
        self.verified.add((name, checksum))
        return self._arrays[name]


def _verified_in(*place: int) -> set[tuple[str, int]]:
    """The arrays that are known to be sound, at one place in one version of a file."""
    return set()


def remember_verified() -> None:
    """Makes this process verify each large file only once, unless the file changes."""
    global _verified_in
    _verified_in = lru_cache(_MOST_REMEMBERED)(_verified_in)


def starts_a_record(head: bytes) -> bool:
    """Whether these first bytes are those of a file that we wrote."""
    return head[_SIZE_BYTES:].startswith(_OPENING)


def from_json(text: str) -> Any:
    """Raises ValueError if the text is not JSON."""
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None


def to_json(value: object, convert: Callable[[Any], Any] = float, sort_keys: bool = True) -> str:
    """`convert` is called with each value that JSON has no form for."""
    return json.dumps(value, default=convert, separators=(",", ":"), sort_keys=sort_keys)


class ArrayOutline(NamedTuple):
    """What a header says of an array."""

    typecode: str
    size: int  # in bytes
    checksum: int


def write(file: BinaryIO, meta_json: str, arrays: dict[str, memoryview]) -> None:
    if shaped := [name for name, array in arrays.items() if array.ndim != 1]:
        raise TypeError(f"a record's arrays must be flat, and {shaped[0]} is not")
    outlines = {name: ArrayOutline(each.format, each.nbytes, hash64(each.cast("B"))) for name, each in arrays.items()}
    header, names = header_of(meta_json, outlines)
    file.write(header)
    for name in names:
        file.write(arrays[name])


def header_of(meta_json: str, arrays: dict[str, ArrayOutline]) -> tuple[bytes, list[str]]:
    """Returns all that comes before the arrays, and their names in the order in which they follow it."""
    # The widest items come first, which keeps every array aligned without gaps.
    names = sorted(arrays, key=lambda name: (-ITEM_SIZES[arrays[name].typecode], name))
    checksums = {name: arrays[name].checksum for name in names}
    described = {"version": str(FORMAT_VERSION), "meta": meta_json, "arrays": to_json(checksums)}
    entries: dict[str, Any] = {"__metadata__": {"checksum": "0" * _CHECKSUM_DIGITS, **described}}
    offset = 0
    for name in names:
        typecode, size, _ = arrays[name]
        span = [offset, offset + size]
        entries[name] = {"dtype": _DTYPES[typecode], "shape": [size // ITEM_SIZES[typecode]], "data_offsets": span}
        offset += size
    header = to_json(entries, sort_keys=False).encode()
    padding = b" " * (-(_SIZE_BYTES + len(header)) % _DATA_ALIGNMENT)
    checked = header[_CHECKED_FROM:] + padding
    header_size = (_CHECKED_FROM + len(checked)).to_bytes(_SIZE_BYTES, "little")
    return header_size + _OPENING + _checksum(checked) + checked, names


def read(file: BinaryIO, path: str, copied: bool = False) -> Bundle:
    """The bundle that starts at the file's position. A large one is mapped, unless it is to be `copied`."""
    header = _Header(file, path)
    if header.data_size < _MAP_FROM_BYTES or not _is_on_disk(file):
        return header.bundle(memoryview(_read_at_most(file, header.data_size)))
    start, status = file.tell(), os.fstat(file.fileno())
    if status.st_size < start + header.data_size:
        raise DamagedFile(path, "damaged or cut short")
    if copied:
        return header.bundle(memoryview(file.read(header.data_size)))
    file.seek(start + header.data_size)
    into_page = start % mmap.ALLOCATIONGRANULARITY
    mapping = mmap.mmap(file.fileno(), into_page + header.data_size, access=mmap.ACCESS_READ, offset=start - into_page)
    bundle = header.bundle(memoryview(mapping)[into_page:])
    bundle.verified = _verified_in(status.st_dev, status.st_ino, status.st_ctime_ns, start)
    return bundle


def _read_at_most(file: BinaryIO, size: int) -> bytes:
    """A damaged header may claim any size, and asking for that much at once would run out of memory."""
    return file.read(size) if size < _MAP_FROM_BYTES else file.read()[:size]


def _is_on_disk(file: BinaryIO) -> bool:
    return isinstance(file, BufferedReader) and file.seekable()


def load(path: str, copied: bool = False) -> Bundle:
    """The only bundle in a file, or in the standard input for `-`."""
    with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
        bundle = read(file, path, copied)
        if file.read(1):
            raise DamagedFile(path, "damaged: it goes on after its end")
        return bundle


def _checksum(content: bytes) -> bytes:
    return b"%016x" % hash64(content)


class _Header:
    def __init__(self, file: BinaryIO, path: str) -> None:
        self.path = path
        start = file.read(_SIZE_BYTES + _CHECKED_FROM)
        size = int.from_bytes(start[:_SIZE_BYTES], "little")
        if not starts_a_record(start) or not _CHECKED_FROM < size < _LARGEST_HEADER:
            raise DamagedFile(path, "damaged, or not a file that perceptron wrote")
        checked = file.read(size - _CHECKED_FROM)
        if start[-_CHECKSUM_DIGITS:] != _checksum(checked):
            raise DamagedFile(path, "damaged or cut short")
        try:
            self.entries = from_json((start[_SIZE_BYTES:] + checked).decode())
            self.described = self.entries.pop("__metadata__")
            self.version = int(self.described["version"])
        except _MALFORMED:
            raise self._malformed() from None
        if self.version > FORMAT_VERSION:
            raise UserError(
                f"{path}: has format version {self.version}, from a later release; upgrade perceptron to read it"
            )
        try:
            self.data_size = max((int(entry["data_offsets"][1]) for entry in self.entries.values()), default=0)
        except _MALFORMED:
            raise self._malformed() from None
        if size % 8:  # the arrays would not be aligned
            raise self._malformed()

    def bundle(self, data: memoryview) -> Bundle:
        if len(data) != self.data_size:
            raise DamagedFile(self.path, "damaged or cut short")
        try:
            arrays = {name: _array(entry, data) for name, entry in self.entries.items()}
            listed = from_json(self.described["arrays"])
            checksums = {name: listed[name] for name in arrays}
            return Bundle(self.path, {**from_json(self.described["meta"])}, arrays, checksums, self.version)
        except _MALFORMED:
            raise self._malformed() from None

    def _malformed(self) -> DamagedFile:
        return DamagedFile(self.path, "damaged: its header does not describe its contents")


def _array(entry: dict[str, Any], data: memoryview) -> memoryview:
    start, end = entry["data_offsets"]
    array: memoryview = data[start:end].cast(_TYPECODES[entry["dtype"]])  # type: ignore[call-overload]
    if not 0 <= start <= end or start % array.itemsize or entry["shape"] != [len(array)]:
        raise ValueError("the array is out of place")
    return array
