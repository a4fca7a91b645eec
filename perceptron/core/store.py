"""Named arrays plus JSON in one versioned, checksummed, memory-mapped file, in the safetensors layout."""

from __future__ import annotations

import _json
import mmap
import os

from perceptron.core.errors import DamagedFile, UserError
from perceptron.core.files import NewFile
from perceptron.core.kernels.hashing import hash64

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any, BinaryIO

    Meta = dict[str, Any]
else:
    Meta = dict

FORMAT_VERSION = 1
_TYPECODES = {"U8": "B", "U16": "H", "I32": "i", "U32": "I", "I64": "q", "U64": "Q", "F32": "f", "F64": "d"}
_DTYPES = {code: dtype for dtype, code in _TYPECODES.items()} | {"l": "I64", "L": "U64"}
# The header opens with the checksum of the rest of itself.
_OPENING = b'{"__metadata__":{"checksum":"'
_CHECKED_FROM = len(_OPENING) + 16
# A mapping keeps a descriptor open, and for a small file it is no faster than a read.
_MAP_FROM_BYTES = 1 << 16


class Bundle:
    """JSON-like `meta` and flat arrays. An array from a file is checked when it is first used."""

    def __init__(self, meta: Meta, arrays: dict[str, Any] | None = None) -> None:
        self.meta = meta
        self._arrays = {name: memoryview(array) for name, array in (arrays or {}).items()}
        self._unchecked: dict[str, tuple[str, int]] = {}

    def __getitem__(self, name: str) -> memoryview:
        if expected := self._unchecked.get(name):
            path, checksum = expected
            if hash64(self._arrays[name].cast("B")) != checksum:
                raise DamagedFile(path, "damaged: its checksum does not match")
            self._unchecked.pop(name, None)
        return self._arrays[name]

    def __contains__(self, name: str) -> bool:
        return name in self._arrays

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __or__(self, other: Bundle) -> Bundle:
        joined = Bundle(self.meta | other.meta, self._arrays | other._arrays)
        kept = {name: expected for name, expected in self._unchecked.items() if name not in other}
        joined._unchecked = kept | other._unchecked
        return joined

    def __reduce__(self) -> tuple[Any, ...]:
        """An estimator's pickle holds its model as a file would."""
        from io import BytesIO

        write(file := BytesIO(), self)
        return read, (BytesIO(file.getvalue()), "the pickled model")

    def arrays(self) -> dict[str, memoryview]:
        return {name: self[name] for name in self}


# Importing `json` would add a third to a training job, so these two call its compiled core.
class _Decoding:
    strict = True
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


def from_json(text: str) -> Any:
    return _json.make_scanner(_Decoding)(text, 0)[0]  # type: ignore[arg-type]


def to_json(value: object, sort_keys: bool = True) -> str:
    encoder = _json.make_encoder(None, float, _json.encode_basestring_ascii, None, ":", ",", sort_keys, False, True)
    return "".join(encoder(value, 0))


def write(file: BinaryIO, bundle: Bundle) -> None:
    # The widest items come first, which keeps every array aligned without gaps.
    names = sorted(bundle, key=lambda name: (-bundle[name].itemsize, name))
    checksums = {name: hash64(bundle[name].cast("B")) for name in names}
    described = {"version": str(FORMAT_VERSION), "meta": to_json(bundle.meta), "arrays": to_json(checksums)}
    entries: Meta = {"__metadata__": {"checksum": "0" * 16, **described}}
    offset = 0
    for name in names:
        array = bundle[name]
        span = [offset, offset + array.nbytes]
        entries[name] = {"dtype": _DTYPES[array.format], "shape": [len(array)], "data_offsets": span}
        offset += array.nbytes
    header = to_json(entries, sort_keys=False).encode()
    rest = header[_CHECKED_FROM:] + b" " * (-(len(header) + 8) % 64)
    file.write((_CHECKED_FROM + len(rest)).to_bytes(8, "little") + _OPENING + b"%016x" % hash64(rest) + rest)
    for name in names:
        file.write(bundle[name])


def save(path: str, bundle: Bundle, durable: bool = False) -> None:
    with NewFile(path, durable) as file:
        write(file, bundle)


def read(file: BinaryIO, path: str) -> Bundle:
    """The next bundle in a file that holds several, copied to memory."""
    entries = _read_header(file, path)
    return _unpack(entries, memoryview(file.read(_data_size(entries))), path)


def load(path: str) -> Bundle:
    with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
        entries = _read_header(file, path)
        if os.fstat(file.fileno()).st_size < _MAP_FROM_BYTES:
            return _unpack(entries, memoryview(file.read()), path)
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return _unpack(entries, memoryview(mapping)[file.tell() :], path)


def _read_header(file: BinaryIO, path: str) -> Meta:
    start = file.read(8 + _CHECKED_FROM)
    size = int.from_bytes(start[:8], "little") - _CHECKED_FROM
    if not start[8:].startswith(_OPENING) or not 0 < size < 1 << 28:
        raise DamagedFile(path, "damaged, or not a file that perceptron wrote")
    rest = file.read(size)
    if start[-16:] != b"%016x" % hash64(rest):
        raise DamagedFile(path, "damaged or cut short")
    entries = from_json((start[8:] + rest).decode())
    if (version := int(entries["__metadata__"]["version"])) > FORMAT_VERSION:
        raise UserError(f"{path}: has format version {version}, from a later release; upgrade perceptron to read it")
    return entries


def _data_size(entries: Meta) -> int:
    return max((entry["data_offsets"][1] for entry in entries.values() if "dtype" in entry), default=0)


def _unpack(entries: Meta, data: memoryview, path: str) -> Bundle:
    if len(data) != _data_size(entries):
        raise DamagedFile(path, "damaged or cut short")
    described = entries.pop("__metadata__")
    arrays = {
        name: data[slice(*entry["data_offsets"])].cast(_TYPECODES[entry["dtype"]])  # type: ignore[call-overload]
        for name, entry in entries.items()
    }
    bundle = Bundle(from_json(described["meta"]), arrays)
    bundle._unchecked = {name: (path, checksum) for name, checksum in from_json(described["arrays"]).items()}
    return bundle
