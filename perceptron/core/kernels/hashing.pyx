"""Hashes, and the random choices that derive from them."""

from libc.stdint cimport uint32_t

from perceptron.core.kernels.buffers import zeros


def hash64(const unsigned char[::1] data, uint64_t seed=0):
    """Returns the XXH64 hash of the bytes."""
    cdef uint64_t result
    with nogil:
        result = xxh64(<const char*>&data[0], len(data), seed)
    return result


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
