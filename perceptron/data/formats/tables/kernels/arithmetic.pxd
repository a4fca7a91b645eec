cimport cython

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.data.formats.tables.kernels.cells cimport Cells
from perceptron.data.kernels.text cimport Span


@cython.final
cdef class Arithmetic:
    cdef Buffer steps      # Step: those of each column, one column after another
    cdef Buffer step_ends  # [columns + 1] uint32: where each column's start, and the end
    cdef Buffer stack      # double

    cdef add_step(self, int operation, size_t argument, double constant)
    cdef double value(self, Cells cells, size_t column) noexcept nogil
    cdef bint finds_non_number(self, Cells cells, size_t column, Span* found) noexcept nogil
