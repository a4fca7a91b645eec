from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset


cdef inline void sort_by_high_half(uint64_t* words, uint64_t* spare, size_t count) noexcept nogil:
    """Sorts words by their high 32 bits, with a stable radix sort. `spare` is scratch space for `count` words."""
    cdef uint32_t places[256]
    cdef uint32_t size, place
    cdef size_t i, at, shift
    cdef uint64_t word
    if count <= 32:  # an insertion sort is faster for so few
        for i in range(1, count):
            word = words[i]
            at = i
            while at and words[at - 1] >> 32 > word >> 32:
                words[at] = words[at - 1]
                at -= 1
            words[at] = word
        return
    # Each pass sorts by one byte into the other array. After four, the result is back in the caller's `words`.
    for shift in range(32, 64, 8):
        memset(places, 0, sizeof(places))
        for i in range(count):
            places[words[i] >> shift & 255] += 1
        place = 0
        for i in range(256):
            size = places[i]
            places[i] = place
            place += size
        for i in range(count):
            at = words[i] >> shift & 255
            spare[places[at]] = words[i]
            places[at] += 1
        words, spare = spare, words
