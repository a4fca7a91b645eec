from perceptron.data.kernels.builder cimport Builder
from perceptron.data.kernels.text cimport Span


cdef class Parser:
    cdef Builder builder

    cdef int read_line(self, Span line) except -1 nogil
    cdef int end_record(self) except -1 nogil
    cdef double value_of(self, Span text) except? -1 nogil
