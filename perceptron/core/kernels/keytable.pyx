"""A hash table that numbers 64-bit keys."""

cimport cython

from perceptron.core.kernels.buffers import zeros
from perceptron.core.kernels.sorted_keys import sort_keys

cdef enum:
    FIRST_BITS = 10


@cython.final
cdef class KeyTable:
    """A KeyTable gives each distinct key an id and counts it. It uses linear probing, and is at most half full."""

    def __cinit__(self):
        self.memory = Buffer()
        self.slots = <Slot*>self.memory.append_zeros(sizeof(Slot) << FIRST_BITS)
        self.mask = (1 << FIRST_BITS) - 1
        self.shift = 64 - FIRST_BITS

    cdef int grow(self) except -1 nogil:
        """Doubles the number of slots."""
        cdef Slot* old = self.slots
        cdef size_t i, old_size = self.mask + 1
        gather_used(old, old_size)
        with gil:
            self.old_memory = self.memory
            self.memory = Buffer()
        self.slots = <Slot*>self.memory.append_zeros(2 * old_size * sizeof(Slot))
        self.mask = 2 * old_size - 1
        self.shift -= 1
        for i in range(self.count):
            self.slot_for(old[i].key)[0] = old[i]
        with gil:
            self.old_memory = None
        return 0

    cdef tuple in_order(self):
        """Returns (keys, ids, counts), all in ascending order of key."""
        # A free slot goes to a spare place at the end, since a branch on whether it is free could not be predicted.
        cdef uint64_t[::1] keys = zeros("Q", self.count + 1)
        cdef uint32_t[::1] counts = zeros("I", self.count + 1)
        cdef size_t i, at
        with nogil:
            for i in range(self.mask + 1):
                at = self.slots[i].id + (self.slots[i].count == 0) * self.count
                keys[at] = self.slots[i].key
                counts[at] = self.slots[i].count
        sorted_keys, ids = sort_keys(keys[: self.count])
        sorted_counts = zeros("f", self.count)
        cdef const uint32_t[::1] order = ids
        cdef float[::1] out = sorted_counts
        with nogil:
            for i in range(self.count):
                out[i] = counts[order[i]]
        return sorted_keys, ids, sorted_counts


cdef inline void gather_used(Slot* slots, size_t size) noexcept nogil:
    """Moves the slots that are in use to the front, without a branch that could not be predicted."""
    cdef size_t i, used = 0
    for i in range(size):
        slots[used] = slots[i]
        used += slots[i].count != 0
