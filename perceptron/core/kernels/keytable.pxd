cimport cython
from libc.stdint cimport uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport Buffer, prefetch
from perceptron.core.kernels.hashing cimport PRIME1

cdef struct Slot:
    uint64_t key
    uint32_t id
    uint32_t count  # 0 marks a free slot


@cython.final
cdef class KeyTable:
    cdef Buffer memory
    cdef Buffer old_memory  # keeps the old slots alive while the table grows
    cdef Slot* slots        # [mask + 1], a power of two
    cdef size_t mask
    cdef size_t count       # of distinct keys
    cdef int shift          # turns a 64-bit hash into the number of a slot

    cdef int grow(self) except -1 nogil
    cdef tuple in_order(self)

    cdef inline void prefetch_slot(self, uint64_t key) noexcept nogil:
        prefetch(self.slots + (key * PRIME1 >> self.shift))

    cdef inline Slot* slot_for(self, uint64_t key) noexcept nogil:
        """Returns the slot that has the key, or else the free slot where it belongs."""
        cdef size_t at = key * PRIME1 >> self.shift
        while self.slots[at].key != key and self.slots[at].count:
            at = (at + 1) & self.mask
        return self.slots + at

    cdef inline Py_ssize_t intern(self, uint64_t key) except -1 nogil:
        """Counts the key, and gives its id. Ids run from 0 in order of first sight."""
        cdef Slot* slot = self.slot_for(key)
        if slot.count:
            slot.count += 1
            return slot.id
        slot[0] = Slot(key, self.count, 1)
        self.count += 1
        if 2 * self.count > self.mask:
            self.grow()
        return self.count - 1
