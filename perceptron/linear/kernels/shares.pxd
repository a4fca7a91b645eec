cimport cython

from perceptron.core.kernels.buffers cimport Buffer

cdef struct Share:
    size_t row     # of the model; where the weights have cells, the position of one
    double amount  # above 0, and at most 1


@cython.final
cdef class Shares:
    cdef Buffer memory
    cdef const Share* items  # ascending by row
    cdef size_t count
    cdef size_t row_count    # of the whole model
