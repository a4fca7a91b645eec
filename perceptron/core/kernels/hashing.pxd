from libc.stdint cimport uint64_t

cdef extern from "hashing.h" nogil:
    const uint64_t PRIME1
    uint64_t xxh64(const char* data, size_t size, uint64_t seed)
    uint64_t random_below(uint64_t seed, uint64_t n, uint64_t bound)
