cimport cython
from libc.math cimport NAN, isnan
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcmp

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.data.kernels.text cimport Span, find, is_digit, parse_number, trimmed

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


cdef inline bint matches(const char* at, const char* end, const char* pattern) noexcept nogil:
    """Tells whether the text starts as the pattern does, in which 0 stands for any digit."""
    while pattern[0] and at < end and (is_digit(at[0]) if pattern[0] == c"0" else at[0] == pattern[0]):
        at += 1
        pattern += 1
    return not pattern[0]


cdef inline int truth_in(Span cell) noexcept nogil:
    """Returns 1 for true and 0 for false, in any letter case since spreadsheets change it; or else -1."""
    return 1 if equals_ignoring_case(cell, "true", 4) else 0 if equals_ignoring_case(cell, "false", 5) else -1


cdef inline double quantity_in(Span cell, char point) noexcept nogil:
    """Returns the cell's number, or the seconds of a duration such as pandas' `1 days 02:30:00`; or else NaN."""
    cdef double number = parse_number(cell, point)
    if not isnan(number) or cell.end - cell.start < 15:
        return number
    cdef const char* space = find(cell.start, cell.end, c" ")
    if not matches(space, cell.end, " days "):
        return NAN
    cdef const char* clock = space + 6 + matches(space + 6, cell.end, "+")
    if not matches(clock, cell.end, "00:00:00"):
        return NAN
    number = 24 * parse_number(Span(cell.start, space), point) + parse_number(Span(clock, clock + 2), point)
    number = 60 * number + parse_number(Span(clock + 3, clock + 5), point)
    return 60 * number + parse_number(Span(clock + 6, cell.end), c".")


cdef inline double number_in(Span cell, char point) noexcept nogil:
    """Reads a cell where a number is expected, so true is 1 and false is 0."""
    cdef double number = quantity_in(cell, point)
    return truth_in(cell) if isnan(number) and truth_in(cell) >= 0 else number


cdef inline bint is_missing(Span text) noexcept nogil:
    """Tells whether a cell is empty, or is one of the usual ways to write a missing value."""
    return (
        text.start == text.end
        or equals(text, "?", 1)
        or equals(text, "NA", 2)
        or equals(text, "\\N", 2)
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
    cdef bint doubts_commas             # whether a cell such as 2,000 is refused
    cdef list normalised_cells          # keeps alive the cells that had to be normalised
    cdef Buffer row_cells               # [width + 1] Span: the cells of the row that was read last
    cdef Buffer last_quoted             # [width + 1] size_t: 1 + the last row in which the cell there had quotes

    cdef int split(self) except -1 nogil
    cdef int normalise(self) except -1
    cdef int check_commas(self) except -1 nogil
    cdef int refuse(self, str cause) except -1

    cdef inline int read(self, size_t row) except -1 nogil:
        """Makes `row` the current row, whose cells `at` returns."""
        self.row = row
        self.split()
        if not self.normalised:
            with gil:
                self.normalise()
        return self.check_commas() if self.doubts_commas else 0

    cdef inline bint has_returns(self) noexcept nogil:
        """Tells whether the text has a carriage return, as only that of Parquet, frames and dicts can."""
        cdef const char* start = <const char*>&self.text[0]
        return find(start, start + self.text.shape[0], c"\r") < start + self.text.shape[0]

    cdef inline bint is_quoted(self, size_t column) noexcept nogil:
        return (<size_t*>self.last_quoted.data)[self.places[column]] == self.row + 1

    cdef inline Span at(self, size_t column) noexcept nogil:
        """Returns a cell of the current row, without the blanks around it."""
        cdef Span cell = (<Span*>self.row_cells.data)[self.places[column]]
        return trimmed(cell.start, cell.end)


@cython.final
cdef class CsvCells(Cells):
    cdef const uint32_t[::1] ends  # [rows]
    cdef char delimiter
    cdef bint quotes, backslashes, single_quotes, checks_quotes
    cdef Buffer unquoted           # the cells of the row that had escapes, without them

    cdef const char* read_quoted(self, const char* opening, const char* end, Span* cell) except NULL nogil
    cdef void strip_single_quotes(self) noexcept nogil
    cdef bint has_swallowed_rows(self, const char* at, const char* end) noexcept nogil
    cdef int refuse_layout(self, str cause) except -1


@cython.final
cdef class ColumnCells(Cells):
    cdef const int64_t[::1] offsets  # [width * height + 1]
    cdef size_t height               # how many rows the columns have
