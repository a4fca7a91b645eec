"""The loop over records and lines that the text parsers share."""

from libc.math cimport isfinite
from libc.stdint cimport uint32_t

from perceptron.data.kernels.text cimport find, parse_number, quote_text


cdef class Parser:
    """A Parser passes the examples in some text to a Builder. Each format overrides `read_line`."""

    def parse(
        self, Builder builder, const unsigned char[::1] text, const uint32_t[::1] starts, const uint32_t[::1] ends
    ):
        """Adds the records to the builder. Record i is text[starts[i]:ends[i]]."""
        cdef Py_ssize_t record
        cdef Span line
        cdef const char* end
        self.builder = builder
        builder.base = <const char*>&text[0]
        with nogil:
            for record in range(len(starts)):
                line.start = builder.base + starts[record]
                end = builder.base + ends[record]
                while line.start < end:
                    line.end = find(line.start, end, c"\n")
                    builder.position = line.start - builder.base
                    self.read_line(line)
                    line.start = line.end + 1
                builder.position = starts[record]
                self.end_record()

    cdef int read_line(self, Span line) except -1 nogil:
        """Reads one line of a record, without its line break."""
        with gil:
            raise NotImplementedError()

    cdef int end_record(self) except -1 nogil:
        """Runs after a record's last line. Formats of sentences override it."""
        return 0

    cdef double value_of(self, Span text) except? -1 nogil:
        """Returns the finite number that the text is, or raises BadRecord."""
        cdef double value = parse_number(text, c".")
        if not isfinite(value):
            with gil:
                self.builder.refuse(f"{quote_text(text)} is not a finite number")
        return value
