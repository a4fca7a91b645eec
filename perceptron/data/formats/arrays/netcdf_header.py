"""Checks the header of a netCDF-3 file before the netCDF library reads it.

The library trusts the header: a damaged count can crash it, and it reads the lost end of a file as zeros.
"""

import os
from math import prod
from typing import BinaryIO, NamedTuple

from perceptron.core.errors import require

# By the file's first bytes: how many bytes a count has, and how many a position in the file has.
_NUMBER_SIZES = {b"CDF\1": (4, 4), b"CDF\2": (4, 8), b"CDF\5": (8, 8)}
# The bytes of one value, by the number of its type.
_VALUE_SIZES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 4, 6: 8, 7: 1, 8: 2, 9: 4, 10: 8, 11: 8}
# Each list in the header starts with the tag of its kind.
_DIMENSIONS, _VARIABLES, _ATTRIBUTES = 10, 11, 12
_TAG_SIZE = _TYPE_SIZE = 4
# The library copies names and dimensions to buffers of these sizes.
_LONGEST_NAME = 256
_MOST_DIMENSIONS = 1024
# The length that marks the dimension of records, along which a file can grow.
_UNLIMITED = 0


class _Variable(NamedTuple):
    start: int  # where its values begin in the file
    size: int  # the bytes of all its values or, if it has records, of those in one record
    has_records: bool


def check_header(path: str) -> None:
    """Raises ValueError unless the file holds all that its header describes. Any but a netCDF-3 file passes."""
    with open(path, "rb") as file:
        number_sizes = _NUMBER_SIZES.get(file.read(4))
        if number_sizes is None:
            return
        header = _HeaderReader(file, *number_sizes)
        record_count = header.count()
        dimensions = [header.dimension() for _ in header.list_of(_DIMENSIONS)]
        header.skip_attributes()
        variables = [header.variable(dimensions) for _ in header.list_of(_VARIABLES)]
    needed = _end_of_values(variables, record_count)
    require(needed < 2**63, "its header describes more values than a file can hold")
    require(needed <= header.file_size, f"it has {header.file_size:,} bytes, and needs {needed:,}")


def _end_of_values(variables: list[_Variable], record_count: int) -> int:
    # A record has a part for each variable that has records. The parts are padded, unless there is only one.
    parts = [variable.size for variable in variables if variable.has_records]
    record_size = parts[0] if len(parts) == 1 else sum(map(_padded, parts))
    ends = [0]
    for variable in variables:
        if not variable.has_records:
            ends.append(variable.start + variable.size)
        elif record_count:
            ends.append(variable.start + (record_count - 1) * record_size + variable.size)
    return max(ends)


def _padded(size: int) -> int:
    return size + -size % 4


class _HeaderReader:
    """Each method reads the next part of the header."""

    def __init__(self, file: BinaryIO, count_size: int, position_size: int) -> None:
        self.file_size = os.fstat(file.fileno()).st_size
        self._file = file
        self._count_size = count_size
        self._position_size = position_size

    def count(self) -> int:
        return self._number(self._count_size)

    def list_of(self, tag: int) -> range:
        """Reads the start of a list. The caller reads an item for each number in the range."""
        found_tag, length = self._number(_TAG_SIZE), self.count()
        require(found_tag == tag or length == 0, "a list in its header is out of place")
        self._require_bytes(length)
        return range(length)

    def dimension(self) -> int:
        """Its length."""
        self._skip_name()
        length = self.count()
        require(length < 2**63, "the length of a dimension is out of range")
        return length

    def skip_attributes(self) -> None:
        for _ in self.list_of(_ATTRIBUTES):
            self._skip_name()
            value_size = self._value_size()
            self._skip(value_size * self.count())

    def variable(self, dimensions: list[int]) -> _Variable:
        self._skip_name()
        dimension_count = self.count()
        require(dimension_count <= _MOST_DIMENSIONS, "a variable has too many dimensions")
        positions = [self.count() for _ in range(dimension_count)]
        require(all(position < len(dimensions) for position in positions), "a variable has an unknown dimension")
        shape = [dimensions[position] for position in positions]
        require(_UNLIMITED not in shape[1:], "an unlimited dimension is not a variable's first")
        self.skip_attributes()
        size = self._value_size() * prod(length for length in shape if length != _UNLIMITED)
        require(size < 2**63, "a variable is larger than a file can be")
        self.count()  # its size again, which is wrong for a large variable
        return _Variable(start=self._number(self._position_size), size=size, has_records=_UNLIMITED in shape)

    def _value_size(self) -> int:
        type_number = self._number(_TYPE_SIZE)
        require(type_number in _VALUE_SIZES, "a type in its header is not known")
        return _VALUE_SIZES[type_number]

    def _skip_name(self) -> None:
        length = self.count()
        require(length <= _LONGEST_NAME, "a name in its header is too long")
        self._skip(length)

    def _number(self, size: int) -> int:
        self._require_bytes(size)
        return int.from_bytes(self._file.read(size), "big")

    def _skip(self, size: int) -> None:
        self._require_bytes(_padded(size))
        self._file.seek(_padded(size), os.SEEK_CUR)

    def _require_bytes(self, size: int) -> None:
        require(self._file.tell() + size <= self.file_size, "its header goes past its end")
