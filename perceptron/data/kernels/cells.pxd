cimport cython
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcmp

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.data.kernels.text cimport Span, trimmed

cdef extern from "<strings.h>" nogil:
    int strncasecmp(const char* first, const char* second, size_t size)


cdef inline bint equals(Span text, const char* word, Py_ssize_t size) noexcept nogil:
    return text.end - text.start == size and memcmp(text.start, word, size) == 0


cdef inline bint equals_ignoring_case(Span text, const char* word, Py_ssize_t size) noexcept nogil:
    """Tells whether the text is `word`, in any letter case."""
    # Setting bit 32 lowers an ASCII letter. Testing the first letter saves most calls.
    if text.end - text.start != size or text.start[0] | 32 != word[0] | 32:
        return False
    return strncasecmp(text.start, word, size) == 0


cdef inline bint is_missing(Span text) noexcept nogil:
    """Tells whether a cell is empty, or is one of the usual ways to write a missing value."""
    return (
        text.start == text.end
        or equals(text, "?", 1)
        or equals(text, "NA", 2)
        or equals_ignoring_case(text, "N/A", 3)
        or equals_ignoring_case(text, "#N/A", 4)
        or equals_ignoring_case(text, "NULL", 4)
        or (equals_ignoring_case(text, "NaN", 3) and not equals(text, "Nan", 3))  # Nan is a person's name
    )


cdef class Cells:
    cdef const unsigned char[::1] text
    cdef const uint32_t[::1] positions  # [rows]: what BadRecord reports for a fault in the row
    cdef const uint32_t[::1] places     # [columns]: where each column in use is among a row's cells
    cdef size_t rows, columns
    cdef size_t width                   # how many cells a row has
    cdef size_t row                     # the one that was read last
    cdef char point                     # the decimal point
    cdef bint normalised                # whether all the text is UTF-8 in composed form
    cdef list normalised_cells          # keeps alive the cells that had to be normalised
    cdef Buffer row_cells               # [width + 1] Span: the cells of the row that was read last

    cdef int split(self) except -1 nogil
    cdef int normalise(self) except -1
    cdef int refuse(self, str cause) except -1

    cdef inline int read(self, size_t row) except -1 nogil:
        """Makes `row` the current row, whose cells `at` returns."""
        self.row = row
        self.split()
        if not self.normalised:
            with gil:
                self.normalise()
        return 0

    cdef inline Span at(self, size_t column) noexcept nogil:
        """Returns a cell of the current row, without the blanks around it."""
        cdef Span cell = (<Span*>self.row_cells.data)[self.places[column]]
        return trimmed(cell.start, cell.end)


@cython.final
cdef class CsvCells(Cells):
    cdef const uint32_t[::1] ends  # [rows]
    cdef char delimiter
    cdef bint quotes, backslashes
    cdef Buffer unquoted           # the cells of the row that had escapes, without them

    cdef const char* read_quoted(self, const char* opening, const char* end, Span* cell) except NULL nogil
    cdef bint has_swallowed_rows(self, const char* at, const char* end) noexcept nogil
    cdef int refuse_layout(self, str cause) except -1


@cython.final
cdef class ColumnCells(Cells):
    cdef const int64_t[::1] offsets  # [width * height + 1]
    cdef size_t height               # how many rows the columns have
