"""Lists of byte strings, held as their concatenation and the end of each."""

from libc.stdint cimport uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport NONE, Buffer, prefetch
from perceptron.core.kernels.hashing cimport xxh64

from perceptron.core.kernels.buffers import zeros
from perceptron.core.kernels.sorted_keys import find_keys


def take_names(const unsigned char[::1] names, const uint64_t[::1] ends, const uint32_t[::1] order):
    """Returns (names, ends) for the names at the positions in `order`."""
    cdef Buffer taken = Buffer(len(names))
    cdef Buffer taken_ends = Buffer(sizeof(uint64_t) * len(order))
    cdef Py_ssize_t i
    cdef uint64_t start
    with nogil:
        for i in range(len(order)):
            # The order is random, so prefetch in two stages: a name's end, and later the text that it points to.
            if i + 16 < len(order):
                prefetch(&ends[order[i + 16]])
                prefetch(&names[ends[order[i + 8]]])
            start = ends[order[i] - 1] if order[i] else 0
            taken.append(&names[start], ends[order[i]] - start)
            taken_ends.append64(taken.size)
    return taken.view("B"), taken_ends.view("Q")


def collect_names(keys, sources):
    """Returns (names, ends) with the name of each key, which is empty if no source has the key.

    Each source has `keys`, `names` and `name_ends`. They are read one at a time, to save memory.
    """
    cdef Buffer found = Buffer(), found_ends = Buffer()
    cdef uint32_t[::1] order = zeros("I", len(keys))  # 0 is the empty name: not found yet
    cdef const uint32_t[::1] positions
    cdef const unsigned char[::1] names
    cdef const uint64_t[::1] ends
    cdef Py_ssize_t i
    cdef uint64_t start
    found_ends.append64(0)
    for source in sources:
        positions = find_keys(keys, source.keys)
        names = source.names
        ends = source.name_ends
        with nogil:
            for i in range(len(positions)):
                if positions[i] != NONE and order[positions[i]] == 0:
                    order[positions[i]] = found_ends.size // sizeof(uint64_t)
                    start = ends[i - 1] if i else 0
                    found.append(&names[start], ends[i] - start)
                    found_ends.append64(found.size)
    return take_names(found.view("B"), found_ends.view("Q"), order)


def split_names(const unsigned char[::1] names, const uint64_t[::1] ends):
    """Returns the names as a list of strings."""
    cdef const char* text = <const char*>&names[0]
    cdef Py_ssize_t i
    return [text[ends[i - 1] if i else 0 : ends[i]].decode() for i in range(len(ends))]


def check_names(const uint64_t[::1] keys, const unsigned char[::1] names, const uint64_t[::1] ends, bint hashed):
    """Raises ValueError unless the keys ascend and each has a UTF-8 name. If `hashed`, it must be its name's hash."""
    cdef Py_ssize_t i
    cdef uint64_t start = 0, size = len(names)
    if len(ends) != len(keys):
        raise ValueError("its keys and its names differ in number")
    for i in range(len(keys)):
        if i and keys[i] <= keys[i - 1]:
            raise ValueError("its keys are out of order")
        if not start <= ends[i] <= size:
            raise ValueError("the ends of its names are out of order or out of range")
        if start < size and names[start] & 0xC0 == 0x80:  # a UTF-8 continuation byte
            raise ValueError("a name starts in the middle of a character")
        if hashed and xxh64(<const char*>&names[0] + start, ends[i] - start, 0) != keys[i]:
            raise ValueError("a key does not belong to its name")
        start = ends[i]
    if start != size:
        raise ValueError("its names go on after the last one ends")
    try:
        str(names, "utf-8")
    except UnicodeDecodeError:
        raise ValueError("a name is not UTF-8") from None
