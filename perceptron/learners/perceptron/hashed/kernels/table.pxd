cimport cython
from libc.stdint cimport uint64_t

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.core.kernels.keytable cimport KeyTable


cdef inline uint64_t joined(uint64_t first, uint64_t second) noexcept nogil:
    """Hashes two hashes, or small numbers, in their order. Saved models depend on it."""
    cdef uint64_t product = (first + second) * 0x9E3779B97F4A7C15ULL
    return (product ^ product >> 32) * 0xD6E8FEB86659FD93ULL


@cython.final
cdef class HashedTable:
    cdef Buffer memory
    cdef float* weights
    cdef int shift
    cdef KeyTable moved_cells   # numbers the cells in the order of `changes`
    cdef Buffer changes         # Change [moved cells]
    cdef float rate             # the size of an update
    cdef float remaining_share  # of the epoch, which is how much an update made now counts in the mean

    cdef int move(self, const float* weight, float amount) except -1 nogil

    cdef inline const float* row(self, uint64_t feature) noexcept nogil:
        """Returns the first of up to WIDEST_ROW weights. Rows overlap, but few of a row's weights are ever used."""
        return self.weights + (feature >> self.shift << 2)

    cdef inline const float* cell(self, uint64_t feature) noexcept nogil:
        """For a feature that has one weight."""
        return self.weights + (feature >> (self.shift - 2))
