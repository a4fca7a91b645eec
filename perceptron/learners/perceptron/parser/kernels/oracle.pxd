cimport cython
from libc.stdint cimport uint32_t

from perceptron.core.kernels.buffers cimport Buffer


@cython.final
cdef class Oracle:
    cdef Buffer word_memory, subtrees
    cdef Buffer actions  # a byte each

    cdef int find_actions(self, const uint32_t* heads, size_t length) except -1 nogil
