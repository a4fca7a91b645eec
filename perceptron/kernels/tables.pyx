"""A table's cells, as text, to statistics and to features."""

cimport cython
from libc.math cimport INFINITY, isfinite
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcmp

from perceptron.kernels.buffers cimport Buffer
from perceptron.kernels.builder cimport Builder
from perceptron.kernels.text cimport Span, find, number_in, shown, trimmed

from perceptron.kernels.buffers import array_of, zeros

cdef extern from "<strings.h>" nogil:
    int strncasecmp(const char* first, const char* second, size_t size)

cdef struct Statistics:
    double numbers
    double words
    double mean
    double squares  # of the distances from the mean
    double least
    double most
    double first_word  # its row
    double varied_words

STATISTICS = ("numbers", "words", "mean", "squares", "least", "most", "first_word", "varied_words")

cdef struct Column:
    const char* name  # followed by "="
    size_t name_size
    bint numeric
    double mean
    double scale
    # Of the row in hand: a level, or else a value.
    Span level
    double value

cdef const char* WORDS = "NA:.truefalse"
cdef enum:
    NA = 0, COLON = 2, POINT = 3, TRUE = 4, FALSE = 8

# The orders (less, equal, greater), as bits, at which each comparison holds.
TRUTHS = {"<": 0b001, "==": 0b010, "<=": 0b011, ">": 0b100, "!=": 0b101, ">=": 0b110}


cdef inline Span span(const char* start, size_t size) noexcept nogil:
    return Span(start, start + size)


cdef inline bint is_word(Span text, const char* word, Py_ssize_t size) noexcept nogil:
    """In any letter case."""
    return text.end - text.start == size and text.start[0] | 32 == word[0] | 32 and strncasecmp(text.start, word, size) == 0


cdef inline bint is_same(Span first, Span second) noexcept nogil:
    return first.end - first.start == second.end - second.start and memcmp(first.start, second.start, first.end - first.start) == 0


cdef inline bint is_missing(Span text) noexcept nogil:
    cdef const char* at = text.start
    return (
        at == text.end or is_word(text, "?", 1) or is_same(text, span(WORDS + NA, 2))
        or is_word(text, "N/A", 3) or is_word(text, "#N/A", 4) or is_word(text, "NULL", 4)
        or (is_word(text, "NaN", 3) and (at[0] == c"n" or at[2] == c"N"))  # Nan is a name
    )


@cython.final
cdef class Cells:
    """[columns, rows], as one Arrow array of bytes holds them. `point` is the decimal point."""

    cdef const int32_t[::1] offsets
    cdef const unsigned char[::1] text
    cdef size_t rows, columns
    cdef char point

    def __init__(self, offsets, text, size_t columns, size_t rows, str point):
        self.offsets, self.text, self.columns, self.rows, self.point = offsets, text, columns, rows, ord(point)
        if <size_t>len(self.offsets) <= columns * rows:
            raise ValueError("too few cells")

    cdef inline Span at(self, size_t column, size_t row) noexcept nogil:
        cdef const int32_t* offsets = &self.offsets[column * self.rows + row]
        return trimmed(<const char*>&self.text[offsets[0]], <const char*>&self.text[offsets[1]])

    def shown(self, size_t column, size_t row):
        return shown(self.at(column, row))

    def survey(self, size_t columns):
        """[columns, STATISTICS], of the first columns."""
        result = zeros("d", columns * len(STATISTICS))
        cdef double[::1] memory = result
        cdef size_t column
        with nogil:
            for column in range(columns):
                (<Statistics*>&memory[0])[column] = self.statistics(column)
        return result

    cdef Statistics statistics(self, size_t column) noexcept nogil:
        cdef Statistics found = Statistics(0, 0, 0, 0, INFINITY, -INFINITY, 0, 0)
        cdef double value, first = 0, total = 0
        cdef size_t row
        cdef Span cell
        for row in range(self.rows):
            cell = self.at(column, row)
            value = number_in(cell, self.point)
            if isfinite(value):
                if found.numbers == 0:
                    first = value  # sums are taken about it, so that a large mean costs no precision
                found.numbers += 1
                total += value - first
                found.squares += (value - first) * (value - first)
                found.least, found.most = min(found.least, value), max(found.most, value)
            elif not is_missing(cell):
                if found.words == 0:
                    found.first_word = row
                elif not found.varied_words:
                    found.varied_words = not is_same(cell, self.at(column, <size_t>found.first_word))
                found.words += 1
        if found.numbers:
            found.mean = first + total / found.numbers
            found.squares = max(found.squares - total * total / found.numbers, 0)
        return found


@cython.final
cdef class Encoder:
    """Cells have the spec's columns, and then its label and its weight if the file has them.

    A term's feature is named `origin=EWR:distance`, and its value is the product of its numbers.
    """

    cdef list names
    cdef Buffer columns
    cdef size_t column_count
    cdef const uint32_t[::1] factors, term_ends
    cdef object label_name, weight_name
    cdef bint compares_text
    cdef int truths
    cdef double threshold
    cdef bytes compared
    cdef Cells cells
    cdef Builder builder

    def __init__(self, spec):
        self.names, self.columns = [f"{name}=".encode() for name in spec["columns"]], Buffer()
        self.column_count = len(self.names)
        cdef Column* column
        for name, scaling in zip(self.names, spec["scaling"]):
            column = <Column*>self.columns.append_zeros(sizeof(Column))
            column.name, column.name_size, column.numeric = <bytes>name, len(name), scaling is not None
            column.mean, column.scale = scaling or (0, 1)
        factors, ends = [], []
        for term in spec["terms"]:
            factors += term
            ends.append(len(factors))
        self.factors, self.term_ends = array_of("I", factors), array_of("I", ends)
        self.label_name, self.weight_name = spec["label"], spec["weight"]
        operator, value = spec["comparison"] or (None, 0)
        self.truths, self.compares_text = TRUTHS.get(operator, 0), isinstance(value, str)
        self.threshold, self.compared = (0, value.encode()) if self.compares_text else (value, b"")

    def encode(self, Builder builder, Cells cells, const uint32_t[::1] starts, bint labelled, bint weighted):
        """`starts` has the offset of each row in its block, for errors."""
        if cells.columns != self.column_count + labelled + weighted or cells.rows != <size_t>len(starts):
            raise ValueError("the cells do not fit the spec")
        self.builder, self.cells = builder, cells
        cdef Span compared = span(self.compared, len(self.compared)), label = span(WORDS, 0)
        cdef size_t row
        builder.base = NULL
        with nogil:
            for row in range(cells.rows):
                builder.position = builder.base + starts[row]
                if labelled:
                    label = self.label_of(cells.at(self.column_count, row), compared)
                if builder.wants(label):
                    self.read_row(row)
                    self.add_terms()
                    builder.end_example(label, self.weight_of(cells.at(cells.columns - 1, row)) if weighted else 1)

    cdef Span label_of(self, Span cell, Span compared) except * nogil:
        if is_missing(cell):
            return span(WORDS, 0)
        if not self.truths:
            return self.without_zero_fraction(cell)
        cdef double value = number_in(cell, self.cells.point)
        cdef int order = is_same(cell, compared) if self.compares_text else 1 + (value > self.threshold) - (value < self.threshold)
        if value != value and not self.compares_text:
            with gil:
                self.builder.refuse(f"{self.label_name} is compared with a number, and here it is {shown(cell)}")
        return span(WORDS + TRUE, 4) if self.truths >> order & 1 else span(WORDS + FALSE, 5)

    cdef double weight_of(self, Span cell) except? -1 nogil:
        cdef double weight = number_in(cell, self.cells.point)
        if weight != weight:
            with gil:
                self.builder.refuse(f"the weight {self.weight_name} must be a number, and here it is {shown(cell)}")
        return weight

    cdef Span without_zero_fraction(self, Span cell) noexcept nogil:
        """Programs write the code 7 as 7.0 when its column has gaps."""
        cdef const char* end = cell.end
        while end > cell.start and (end - 1)[0] == c"0":
            end -= 1
        if cell.start + 1 < end < cell.end and (end - 1)[0] == self.cells.point and isfinite(number_in(cell, self.cells.point)):
            cell.end = end - 1
        return cell

    cdef int read_row(self, size_t row) except -1 nogil:
        cdef Column* column
        cdef size_t i
        cdef Span cell
        for i in range(self.column_count):
            column, cell = <Column*>self.columns.data + i, self.cells.at(i, row)
            if column.numeric:
                column.value, column.level.start = (number_in(cell, self.cells.point) - column.mean) / column.scale, NULL
                if isfinite(column.value):
                    continue
            column.value = 1
            if is_missing(cell):
                column.level = span(WORDS + NA, 2)
            elif column.numeric:
                with gil:
                    self.builder.refuse(f"{self.names[i][:column.name_size - 1].decode()} is a column of numbers, and here it is {shown(cell)}")
            elif is_word(cell, "true", 4):  # spreadsheets change its case
                column.level = span(WORDS + TRUE, 4)
            elif is_word(cell, "false", 5):
                column.level = span(WORDS + FALSE, 5)
            else:
                column.level = self.without_zero_fraction(cell)
        return 0

    cdef int add_terms(self) except -1 nogil:
        cdef const Column* column
        cdef size_t term, at = 0
        cdef double value
        for term in range(<size_t>len(self.term_ends)):
            value = 1
            while at < self.term_ends[term]:
                column = <Column*>self.columns.data + self.factors[at]
                self.builder.spell(span(column.name, column.name_size - (column.level.start == NULL)))
                if column.level.start:
                    self.spell_level(column.level)
                value *= column.value
                at += 1
                if at < self.term_ends[term]:
                    self.builder.spell(span(WORDS + COLON, 1))
            self.builder.add(value)
        return 0

    cdef inline int spell_level(self, Span level) except -1 nogil:
        cdef const char* comma
        if self.cells.point == c"," and isfinite(number_in(level, c",")):
            comma = find(level.start, level.end, c",")
            if comma < level.end:
                self.builder.spell(Span(level.start, comma))
                self.builder.spell(span(WORDS + POINT, 1))
                level.start = comma + 1
        return self.builder.spell(level)
