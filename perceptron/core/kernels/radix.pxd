from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset


cdef inline void sort_by_high_half(uint64_t* words, uint64_t* spare, size_t count) noexcept nogil:
    """Stable. `spare` has room for as many words."""
    cdef uint32_t places[256]
    cdef uint32_t size, place
    cdef size_t i, at, shift
    cdef uint64_t word
    if count <= 32:
        for i in range(1, count):
            word, at = words[i], i
            while at and words[at - 1] >> 32 > word >> 32:
                words[at] = words[at - 1]
                at -= 1
            words[at] = word
        return
    for shift in range(32, 64, 8):
        memset(places, 0, sizeof(places))
        for i in range(count):
            places[words[i] >> shift & 255] += 1
        place = 0
        for i in range(256):
            size, places[i] = places[i], place
            place += size
        for i in range(count):
            at = words[i] >> shift & 255
            spare[places[at]] = words[i]
            places[at] += 1
        words, spare = spare, words
