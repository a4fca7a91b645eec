"""What Unicode 14.0 says of each character. Python's own tables change with its version, and features must not."""

include "unicode_14.pxi"

cdef enum:
    CHARACTER_COUNT = 0x110000
    IS_LOOKED_UP = 1 << 10  # above the properties
    LOWER_CASE_SHIFT = 11

cdef uint32_t[CHARACTER_COUNT] entries  # filled in as characters are met. Threads that race write the same value


cdef uint32_t look_up(int character) noexcept nogil:
    cdef size_t low = 0, high = RUN_COUNT, middle
    while high - low > 1:
        middle = (low + high) // 2
        if <int>(RUNS[middle] >> 12) <= character:
            low = middle
        else:
            high = middle
    cdef uint32_t lower = character
    cdef Capitals capitals
    for capitals in CAPITALS[:CAPITALS_COUNT]:
        if capitals.first <= character <= capitals.last and (character - capitals.first) % capitals.step == 0:
            lower = character + capitals.distance
    return lower << LOWER_CASE_SHIFT | IS_LOOKED_UP | RUNS[low] & 0xFFF


cdef inline uint32_t entry_of(uint32_t character) noexcept nogil:
    if not entries[character]:
        entries[character] = look_up(character)
    return entries[character]


cpdef uint32_t properties_of(uint32_t character) noexcept nogil:
    return entry_of(character) & (IS_LOOKED_UP - 1) if character < CHARACTER_COUNT else 0


cpdef uint32_t lower_case(uint32_t character) noexcept nogil:
    return entry_of(character) >> LOWER_CASE_SHIFT if character < CHARACTER_COUNT else character


def ranges_with(uint32_t properties):
    """Returns the (first, last) of each range of characters that have any of these properties."""
    ranges = []
    cdef size_t run
    for run in range(RUN_COUNT - 1):  # the last run has none
        if RUNS[run] & properties:
            first = ranges.pop()[0] if run and RUNS[run - 1] & properties else RUNS[run] >> 12
            ranges.append((first, (RUNS[run + 1] >> 12) - 1))
    return ranges
