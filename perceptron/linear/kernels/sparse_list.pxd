"""The few weights of a long vector that are in use, as a list in ascending order of position."""

from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memmove

cdef struct Entry:
    uint32_t position
    float weight

# A header of the size of one Entry. Room for `capacity` entries follows it.
cdef struct SparseList:
    uint32_t length
    uint32_t capacity


cdef inline Entry* entries_of(SparseList* weights) noexcept nogil:
    return <Entry*>(weights + 1)


cdef inline size_t count_before(SparseList* weights, uint32_t position) noexcept nogil:
    """Returns how many entries have a lower position."""
    cdef const Entry* entries = entries_of(weights)
    cdef size_t middle, low = 0, high = weights.length
    if high == 0 or entries[high - 1].position < position:  # as always while a model is loaded
        return high
    while low < high:
        middle = (low + high) // 2
        if entries[middle].position < position:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline float* insert_entry(SparseList* weights, size_t at, uint32_t position) noexcept nogil:
    """Returns the address of the new weight, which is 0. The list must have room."""
    cdef Entry* entry = entries_of(weights) + at
    if at < weights.length:
        memmove(entry + 1, entry, (weights.length - at) * sizeof(Entry))
    entry[0] = Entry(position, 0)
    weights.length += 1
    return &entry.weight


cdef inline void copy_entries(SparseList* target, SparseList* source) noexcept nogil:
    """The target must have room."""
    memcpy(entries_of(target), entries_of(source), source.length * sizeof(Entry))
    target.length = source.length


cdef inline void add_list(float* total, SparseList* weights, float value) noexcept nogil:
    """Adds the weights, times `value`, to the dense vector `total`."""
    cdef const Entry* entries = entries_of(weights)
    cdef size_t i
    for i in range(weights.length):
        total[entries[i].position] += value * entries[i].weight
