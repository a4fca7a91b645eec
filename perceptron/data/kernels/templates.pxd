from perceptron.core.kernels.buffers cimport Buffer
from perceptron.data.kernels.builder cimport Builder
from perceptron.data.kernels.text cimport Span


cdef class Expander:
    cdef Buffer literals, steps, views, edges, viewed, pieces
    cdef size_t step_count, view_count, most_macros, longest_view
    cdef Py_ssize_t reach

    cdef int add_sentence(
        self, Builder builder, const Span* cells, size_t columns, const Span* labels, size_t length
    ) except -1 nogil
    cdef int look_at(self, const Span* cells, size_t columns, size_t length) except -1 nogil
