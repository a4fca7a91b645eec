"""A table's cells, a row at a time and without copying: from CSV, or from columns in Arrow's layout."""

cimport cython
from libc.math cimport isnan

from perceptron.data.kernels.fields cimport append_field
from perceptron.data.kernels.quoting cimport Quoted, quoted_cell
from perceptron.data.kernels.text cimport find, is_blank, parse_number, quote_text

from unicodedata import is_normalized

from perceptron.core.errors import BadRecord
from perceptron.data.unicode import composed


class Undecodable(BadRecord):
    """This error says that a row is not UTF-8."""


class BadLayout(BadRecord):
    """This error says that a row does not divide into its cells."""


def is_normalised(text):
    """Tells whether the text is UTF-8 in which every accented letter has its composed form (NFC)."""
    try:
        decoded = str(text, "utf-8")
    except UnicodeDecodeError:
        return False
    return decoded.isascii() or is_normalized("NFC", decoded)


def is_missing_cell(str cell):
    cdef bytes text = cell.encode(errors="replace")
    return is_missing(Span(text, <const char*>text + len(text)))


cdef inline bint may_be_thousands(Span cell) noexcept nogil:
    """Tells whether it is a number such as 2,000 or -12,500."""
    if cell.end - cell.start < 5 or not matches(cell.end - 4, cell.end, ",000"):
        return False
    cell.start += cell.start[0] in b"+-"
    return cell.end - cell.start < 8 and c"1" <= cell.start[0] <= c"9" and not isnan(parse_number(cell, c","))


cdef class Cells:
    """Cells give access to a table, one row of `width` cells at a time. The columns in use are at `places`."""

    def __init__(self, text, positions, places, size_t width, str point, bint normalised):
        if max(places) >= width:
            raise ValueError("a place is past the last cell")
        self.text = text
        self.positions = positions
        self.places = places
        self.rows = len(positions)
        self.columns = len(places)
        self.width = width
        self.point = ord(point)
        self.normalised = normalised
        self.row_cells = Buffer()
        self.row_cells.extend((width + 1) * sizeof(Span))  # the last takes the surplus cells of a row that is too long
        self.last_quoted = Buffer()
        self.last_quoted.append_zeros((width + 1) * sizeof(size_t))

    def as_fields(self):
        """Returns, for each row, its cells with a tab after each. Their own tabs and line breaks become escapes."""
        cdef Buffer fields = Buffer()
        cdef size_t row, column
        rows = []
        for row in range(self.rows):
            self.row = row
            self.split()
            fields.size = 0
            for column in range(self.columns):
                append_field(fields, self.at(column))
            rows.append(fields.data[: fields.size])
        return rows

    cdef int split(self) except -1 nogil:
        """Fills `row_cells` with the cells of `row`."""
        with gil:
            raise NotImplementedError()

    cdef int normalise(self) except -1:
        """Checks that the cells in use are UTF-8, and replaces each by its composed form (NFC)."""
        cdef size_t column
        cdef Span cell
        cdef bytes text
        self.normalised_cells = []
        for column in range(self.columns):
            cell = self.at(column)
            try:
                text = composed(cell.start[: cell.end - cell.start].decode("utf-8")).encode()
            except UnicodeDecodeError:
                raise Undecodable(self.positions[self.row], "") from None
            self.normalised_cells.append(text)
            cell = Span(text, <const char*>text + len(text))
            (<Span*>self.row_cells.data)[self.places[column]] = cell
        return 0

    cdef int check_commas(self) except -1 nogil:
        cdef size_t column
        for column in range(self.columns):
            if may_be_thousands(self.at(column)):
                with gil:
                    self.refuse(
                        f"{quote_text(self.at(column))} is ambiguous; if its comma is a decimal mark, set "
                        "DIALECT=decimal=comma (--dialect), and if it separates thousands, remove it"
                    )
        return 0

    cdef int refuse(self, str cause) except -1:
        raise BadRecord(self.positions[self.row], cause)


@cython.final
cdef class CsvCells(Cells):
    """These are the cells of CSV text, whose row i is text[starts[i]:ends[i]]. A fault is reported by starts[i]."""

    def __init__(self, text, starts, ends, places, dialect):
        super().__init__(text, starts, places, len(dialect.names), dialect.point, is_normalised(text))
        self.ends = ends
        self.delimiter = ord(dialect.delimiter)
        self.quotes = dialect.quote != "none"
        self.backslashes = dialect.quote == "backslash"
        self.single_quotes = dialect.single_quotes
        self.checks_quotes = dialect.checks_quotes
        self.doubts_commas = dialect.doubts_commas
        self.unquoted = Buffer()

    cdef int split(self) except -1 nogil:
        cdef const char* start = <const char*>&self.text[self.positions[self.row]]
        cdef const char* end = <const char*>&self.text[self.ends[self.row]]
        cdef const char* at = start
        cdef Span* cell
        cdef size_t count = 0, width = self.width
        cdef char delimiter = self.delimiter
        cdef bint has_quotes = False
        if delimiter == c" ":
            end = trimmed(start, end).end
        self.unquoted.size = 0
        while at <= end:
            cell = <Span*>self.row_cells.data + min(count, width)
            count += 1
            while at < end and at[0] == c" ":
                at += 1
            if at < end and at[0] == c'"' and self.quotes:
                has_quotes = True
                at = self.read_quoted(at, end, cell)
            else:
                cell.start = at
                while at < end and at[0] != delimiter:
                    at += 1
                cell.end = at
            at += 1
        if count != width:
            with gil:
                self.refuse_layout(f"expected {width} cells, found {count}; is a quote or a separator astray?")
        if has_quotes and self.checks_quotes and find(start, end, c"\n") < end and self.has_swallowed_rows(start, end):
            with gil:
                self.refuse_layout(
                    "a quoted cell holds lines that look like whole rows; if that is meant, set DIALECT=quote=double."
                )
        if self.single_quotes:
            self.strip_single_quotes()
        return 0

    cdef void strip_single_quotes(self) noexcept nogil:
        cdef Span* cells = <Span*>self.row_cells.data
        cdef Span cell
        cdef size_t place
        for place in range(self.width):
            cell = trimmed(cells[place].start, cells[place].end)
            if cell.end - cell.start > 1 and cell.start[0] == c"'" and (cell.end - 1)[0] == c"'":
                cells[place] = Span(cell.start + 1, cell.end - 1)

    cdef bint has_swallowed_rows(self, const char* at, const char* end) noexcept nogil:
        """Tells whether each line of a row has a row's delimiters. A comma before a space is taken for prose."""
        cdef const char* line_end
        cdef size_t cells
        while at < end:
            line_end = find(at, end, c"\n")
            cells = 1 if at < line_end else self.width
            while at < line_end:
                if at[0] == self.delimiter:
                    if self.delimiter != c"\t" and at + 1 < line_end and at[1] == c" ":
                        return False
                    cells += 1
                at += 1
            if cells != self.width:
                return False
            at += 1
        return self.width > 1 and self.delimiter != c" "

    cdef const char* read_quoted(self, const char* opening, const char* end, Span* cell) except NULL nogil:
        """Reads the cell whose quote is at `opening` into `cell`. Returns the address of the separator after it."""
        cdef Quoted quoted = quoted_cell(opening, end, self.delimiter, self.backslashes)
        cdef const char* closing = quoted.closing
        cdef const char* at
        if closing == end:
            with gil:
                self.refuse_layout("a quote is left open.")
        cdef const char* stop = closing + 1
        while stop < end and stop[0] != self.delimiter and is_blank(stop[0]):
            stop += 1
        if stop < end and stop[0] != self.delimiter:
            # The quotes are part of the text, as in "Weird Al" Yankovic, unless they have swallowed other rows.
            if find(opening, end, c"\n") < end:
                with gil:
                    self.refuse_layout("a quote is left open, or text follows a closing quote.")
            cell[0] = Span(opening, find(stop, end, self.delimiter))
            return cell.end
        cell[0] = Span(opening + 1, closing)
        (<size_t*>self.last_quoted.data)[cell - <Span*>self.row_cells.data] = self.row + 1
        if quoted.doubled or (quoted.backslashes and find(opening, closing, c"\\") < closing):
            # Room for the whole row, so that the buffer cannot move while earlier cells point into it.
            self.unquoted.reserve(self.ends[self.row] - self.positions[self.row])
            at = opening + 1
            cell.start = self.unquoted.data + self.unquoted.size
            while at < closing:
                if at[0] == c'"' or (quoted.backslashes and at[0] == c"\\" and at[1] in b'"\\'):
                    at += 1
                self.unquoted.append(at, 1)
                at += 1
            cell.end = self.unquoted.data + self.unquoted.size
        return stop

    cdef int refuse_layout(self, str cause) except -1:
        raise BadLayout(self.positions[self.row], cause)


@cython.final
cdef class ColumnCells(Cells):
    """These are the chosen `rows` of `width` columns, which follow one another in one Arrow array of large strings.

    Cell i of that array is text[offsets[i]:offsets[i + 1]]. A fault is reported by the number of its row.
    """

    def __init__(self, text, offsets, size_t width, bint normalised, rows, places):
        super().__init__(text, rows, places, width, ".", normalised)
        self.offsets = offsets
        self.height = (len(offsets) - 1) // width
        cdef size_t i
        for i in range(self.rows):
            if self.positions[i] >= self.height:
                raise ValueError("a row is past the end of the columns")

    cdef int split(self) except -1 nogil:
        cdef const char* text = <const char*>&self.text[0]
        cdef size_t column, place, cell
        for column in range(self.columns):
            place = self.places[column]
            cell = place * self.height + self.positions[self.row]
            (<Span*>self.row_cells.data)[place] = Span(text + self.offsets[cell], text + self.offsets[cell + 1])
        return 0
