"""Values as one run of bytes, for another rank. The arrays in them are copied once, and are then used in place."""

import pickle
from array import array
from io import BytesIO
from typing import Any

from perceptron.core.kernels.buffers import joined
from perceptron.core.records import U8, Record

# A packed value is a whole number of these. MPI counts in 32 bits, so with such a unit it can send 128 GB.
UNIT_BYTES = 64
_WORD_BYTES = 8
_PADDINGS = [memoryview(bytes(size)) for size in range(UNIT_BYTES)]


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        if isinstance(value, memoryview):
            return _as_array, (pickle.PickleBuffer(value), value.format)
        if isinstance(value, Record):
            return _as_record, (type(value), value.field_values())
        return NotImplemented


def _as_array(content: Any, typecode: Any) -> memoryview:
    return memoryview(content).cast(typecode)


def _as_record(kind: type[Record], fields: dict[str, Any]) -> Record:
    record = object.__new__(kind)
    vars(record).update(fields)
    return record


def _pieces_of(value: object) -> list[U8]:
    """First come the number of the pieces and their sizes, then the pickle, and then its arrays. Each is padded."""
    pickled = BytesIO()
    arrays: list[pickle.PickleBuffer] = []
    _Pickler(pickled, protocol=5, buffer_callback=arrays.append).dump(value)
    pieces = [pickled.getbuffer(), *(each.raw() for each in arrays)]
    sizes = memoryview(array("Q", [len(pieces), *map(len, pieces)])).cast("B")
    return [each for piece in [sizes, *pieces] for each in (piece, _PADDINGS[-len(piece) % UNIT_BYTES])]


def packed(values: dict[int, object], rank_count: int) -> tuple[U8, list[int]]:
    """Joins the values in the order of the ranks that they are for. Also returns how many units each rank has."""
    pieces, unit_counts = [_PADDINGS[0]], [0] * rank_count
    for rank in sorted(values):
        own = _pieces_of(values[rank])
        pieces += own
        unit_counts[rank] = sum(map(len, own)) // UNIT_BYTES
    return joined(pieces), unit_counts


def unpacked(content: U8, unit_counts: list[int]) -> dict[int, Any]:
    """Undoes `packed`."""
    values, start = {}, 0
    for rank, count in enumerate(unit_counts):
        if count:
            values[rank] = _value_at(content[start:])
            start += count * UNIT_BYTES
    return values


def _value_at(content: U8) -> Any:
    words = content.cast("Q")
    pieces, end = [], _WORD_BYTES * (1 + words[0])
    for size in words[1 : 1 + words[0]]:
        start = end + -end % UNIT_BYTES
        end = start + size
        pieces.append(content[start:end])
    return pickle.loads(pieces[0], buffers=pieces[1:])
