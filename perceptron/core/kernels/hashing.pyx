"""Hashes, and the random choices that derive from them."""

cimport cython
from libc.stdint cimport uint32_t

from perceptron.core.kernels.buffers import zeros


def hash64(const unsigned char[::1] data, uint64_t seed=0):
    """Returns the XXH64 hash of the bytes."""
    cdef uint64_t result
    with nogil:
        result = xxh64(<const char*>&data[0], len(data), seed)
    return result


@cython.auto_pickle(True)
cdef class RunningHash:
    """The `hash64` of bytes that come in pieces. It can be pickled between two of them."""

    cdef uint64_t lanes[4]
    cdef bytes rest  # what follows the last whole stripe
    cdef size_t size

    def __init__(self):
        xxh64_start(self.lanes, 0)
        self.rest = b""

    def add(self, piece):
        """`piece` is a memoryview of bytes."""
        self.size += len(piece)
        to_fill = (STRIPE_BYTES - len(self.rest)) % STRIPE_BYTES
        self.take_stripes(self.rest + piece[:to_fill])
        if not self.rest:
            self.take_stripes(piece[to_fill:])

    cdef take_stripes(self, content):
        cdef const unsigned char[::1] data = content
        with nogil:
            xxh64_stripes(self.lanes, <const char*>&data[0], len(data))
        self.rest = bytes(content[len(content) - len(content) % STRIPE_BYTES :])

    def value(self):
        return xxh64_finish(self.lanes, self.rest, self.size, 0)


def derive_seed(*parts):
    """Returns a different seed for each combination of parts, such as SEED, round and shard."""
    return hash64(" ".join(map(str, parts)).encode())


def permutation(size_t count, uint64_t seed):
    """Returns the numbers below `count` in random order, by the inside-out Fisher-Yates shuffle."""
    result = zeros("I", count)
    cdef uint32_t[::1] order = result
    cdef size_t i, other
    with nogil:
        for i in range(count):
            other = random_below(seed, i, i + 1)
            order[i] = order[other]
            order[other] = i
    return result
