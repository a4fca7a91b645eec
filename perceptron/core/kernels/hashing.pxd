from libc.stdint cimport uint64_t

cdef extern from "hashing.h" nogil:
    const uint64_t PRIME1
    const size_t STRIPE_BYTES
    void xxh64_start(uint64_t* lanes, uint64_t seed)
    void xxh64_stripes(uint64_t* lanes, const char* data, size_t size)
    uint64_t xxh64_finish(const uint64_t* lanes, const char* rest, size_t size, uint64_t seed)
    uint64_t xxh64(const char* data, size_t size, uint64_t seed)
    uint64_t random_below(uint64_t seed, uint64_t n, uint64_t bound)
