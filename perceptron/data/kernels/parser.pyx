"""The loop over records and lines that the text parsers share."""

from libc.math cimport isfinite
from libc.stdint cimport uint32_t

from perceptron.data.kernels.text cimport find, number_in, shown


cdef class Parser:
    def parse(self, Builder builder, const unsigned char[::1] text, const uint32_t[::1] starts, const uint32_t[::1] ends):
        cdef Py_ssize_t record
        cdef Span line
        cdef const char* end
        self.builder = builder
        builder.base = <const char*>&text[0]
        with nogil:
            for record in range(len(starts)):
                line.start, end = builder.base + starts[record], builder.base + ends[record]
                while line.start < end:
                    line.end = find(line.start, end, c"\n")
                    builder.position = line.start - builder.base
                    self.read_line(line)
                    line.start = line.end + 1
                builder.position = starts[record]
                self.end_record()

    cdef int read_line(self, Span line) except -1 nogil:
        with gil:
            raise NotImplementedError()

    cdef int end_record(self) except -1 nogil:
        return 0

    cdef double value_of(self, Span text) except? -1 nogil:
        cdef double value = number_in(text, c".")
        if not isfinite(value):
            with gil:
                self.builder.refuse(f"{shown(text)} is not a finite number")
        return value
