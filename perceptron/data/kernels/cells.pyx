"""Divides rows of CSV into cells, in place and a row at a time."""

cimport cython

from perceptron.data.kernels.text cimport find, is_blank, shown

from unicodedata import is_normalized, normalize

from perceptron.core.errors import BadRecord


class Undecodable(BadRecord):
    pass


@cython.final
cdef class Cells:
    """A block's rows, each of which must have `width` cells. The columns in use are those at `places`."""

    def __init__(self, text, starts, ends, places, size_t width, str delimiter, str point):
        self.text, self.starts, self.ends, self.places = text, starts, ends, places
        self.rows, self.columns, self.width = len(starts), len(places), width
        self.delimiter, self.point = ord(delimiter), ord(point)
        if max(places) >= width:
            raise ValueError("a place is past the last cell")
        self.spans, self.unquoted = Buffer((width + 1) * sizeof(Span)), Buffer()
        try:
            decoded = str(text, "utf-8")
            self.normal = decoded.isascii() or is_normalized("NFC", decoded)
        except UnicodeDecodeError:
            self.normal = False

    cdef int read(self, size_t row) except -1 nogil:
        cdef const char* at = <const char*>&self.text[self.starts[row]]
        cdef const char* end = <const char*>&self.text[self.ends[row]]
        cdef Span* cell
        cdef size_t count = 0, width = self.width
        cdef char delimiter = self.delimiter
        self.row, self.unquoted.size = row, 0
        while at <= end:
            cell = <Span*>self.spans.data + min(count, width)
            count += 1
            while at < end and at[0] == c" ":
                at += 1
            if at < end and at[0] == c'"':
                at = self.read_quoted(at, end, cell)
            else:
                cell.start = at
                while at < end and at[0] != delimiter:
                    at += 1
                cell.end = at
            at += 1
        if count != width:
            with gil:
                self.refuse(f"expected {width} cells, found {count}; is a quote or a separator astray?")
        if not self.normal:
            with gil:
                self.normalise()
        return 0

    cdef const char* read_quoted(self, const char* opening, const char* end, Span* cell) except NULL nogil:
        """Gives the place of the separator after the cell."""
        cdef const char* closing = find(opening + 1, end, c'"')
        cdef const char* at
        cdef bint doubled = False
        while closing + 1 < end and closing[1] == c'"':
            doubled, closing = True, find(closing + 2, end, c'"')
        if closing == end:
            with gil:
                self.refuse("a quote is left open")
        cdef const char* stop = closing + 1
        while stop < end and stop[0] != self.delimiter and is_blank(stop[0]):
            stop += 1
        if stop < end and stop[0] != self.delimiter:
            # The quotes are part of the text, as in "Weird Al" Yankovic, unless they have swallowed other rows.
            if find(opening, end, c"\n") < end:
                with gil:
                    self.refuse("a quote is left open, or text follows a closing quote")
            cell[0] = Span(opening, find(stop, end, self.delimiter))
            return cell.end
        cell[0] = Span(opening + 1, closing)
        if doubled:
            self.unquoted.reserve(self.ends[self.row] - self.starts[self.row])  # so that it cannot move within a row
            at, cell.start = opening + 1, self.unquoted.data + self.unquoted.size
            while at < closing:
                self.unquoted.append(at, 1)
                at += 1 + (at[0] == c'"')
            cell.end = self.unquoted.data + self.unquoted.size
        return stop

    cdef int normalise(self) except -1:
        """Makes sure that the cells in use are UTF-8, and gives an accented letter one spelling."""
        cdef size_t column
        cdef Span cell
        cdef bytes spelled
        self.respelled = []
        for column in range(self.columns):
            cell = self.at(column)
            try:
                spelled = normalize("NFC", cell.start[: cell.end - cell.start].decode("utf-8")).encode()
            except UnicodeDecodeError:
                raise Undecodable(self.starts[self.row], "") from None
            self.respelled.append(spelled)
            (<Span*>self.spans.data)[self.places[column]] = Span(spelled, <const char*>spelled + len(spelled))
        return 0

    def sample(self, size_t column, size_t rows):
        """{row: cell} for those of the first rows that are not missing."""
        if column >= self.columns:
            raise IndexError(column)
        found = {}
        for row in range(min(rows, self.rows)):
            self.read(row)
            if not is_missing(self.at(column)):
                found[row] = shown(self.at(column))
        return found

    cdef int refuse(self, str cause) except -1:
        raise BadRecord(self.starts[self.row], cause)
