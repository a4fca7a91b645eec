"""A table's cells to statistics and to features."""

cimport cython
from libc.math cimport isfinite, isnan
from libc.stdint cimport uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.data.kernels.builder cimport Builder
from perceptron.data.kernels.cells cimport Cells, is_missing, is_same, is_word
from perceptron.core.kernels.hashing cimport xxh64
from perceptron.data.kernels.text cimport Span, find, number_in, shown

cdef struct Statistics:
    uint64_t numbers
    double mean
    double squares  # of the distances from the mean
    double least
    double most
    uint64_t words
    uint64_t first_word  # its hash
    uint64_t words_vary

cdef struct Column:
    Span name  # followed by "="
    bint numeric
    double mean
    double scale
    # Of the row in hand: a level, or else a value.
    Span level
    double value

# The orders (less, equal, greater), as bits, at which each comparison holds.
TRUTHS = {"<": 0b001, "==": 0b010, "<=": 0b011, ">": 0b100, "!=": 0b101, ">=": 0b110}


cdef inline Span span(const char* start, size_t size) noexcept nogil:
    return Span(start, start + size)


@cython.final
cdef class Tally:
    """The statistics of each column."""

    cdef Buffer memory
    cdef Statistics* found
    cdef size_t columns

    def __init__(self, size_t columns):
        self.memory, self.columns = Buffer(), columns
        self.found = <Statistics*>self.memory.append_zeros(columns * sizeof(Statistics))

    def count(self, Cells cells):
        """Adds the rows. Gives {column: (row, word)} for each column that has its first word here."""
        if cells.columns != self.columns:
            raise ValueError("the cells do not fit the tally")
        cdef size_t row, column
        cdef Statistics* found
        cdef Span cell
        cdef double value
        first_words = {}
        with nogil:
            for row in range(cells.rows):
                cells.read(row)
                for column in range(self.columns):
                    found, cell = self.found + column, cells.at(column)
                    value = number_in(cell, cells.point)
                    if isfinite(value):
                        pool(found, Statistics(1, value, 0, value, value, 0, 0, 0))
                    elif is_missing(cell):
                        continue
                    elif found.words_vary:
                        found.words += 1
                    else:
                        pool(found, Statistics(0, 0, 0, 0, 0, 1, xxh64(cell.start, cell.end - cell.start, 0), 0))
                        if found.words == 1:
                            with gil:
                                first_words[column] = row, shown(cell)
        return first_words

    def packed(self):
        return self.memory.view("Q")

    def pool(self, const uint64_t[::1] packed):
        """Adds another tally."""
        if <size_t>packed.nbytes != self.memory.size:
            raise ValueError("the tallies do not fit")
        cdef size_t column
        for column in range(self.columns):
            pool(self.found + column, (<const Statistics*>&packed[0])[column])

    def of(self, size_t column):
        if column >= self.columns:
            raise IndexError(column)
        return self.found[column]


cdef inline void pool(Statistics* total, Statistics part) noexcept nogil:
    """By distances from the means, so that a large mean costs no precision."""
    cdef double gap = part.mean - total.mean, share
    if part.numbers:
        share = <double>part.numbers / (total.numbers + part.numbers)
        total.squares += part.squares + gap * (gap * total.numbers * share)
        total.mean += gap * share
        total.least = min(total.least, part.least) if total.numbers else part.least
        total.most = max(total.most, part.most) if total.numbers else part.most
        total.numbers += part.numbers
    if part.words:
        if not total.words:
            total.first_word = part.first_word
        if part.words_vary or part.first_word != total.first_word:
            total.words_vary = True
        total.words += part.words


def encode(spec, Builder builder, Cells cells, bint labelled, bint weighted):
    """The cells are the spec's columns, and then its label and its weight if they are wanted."""
    if cells.columns != <size_t>len(spec.columns) + labelled + weighted:
        raise ValueError("the cells do not fit the spec")
    cdef Encoder encoder = Encoder(spec, builder, cells)
    cdef Span label = span("", 0)
    cdef size_t row
    with nogil:
        for row in range(cells.rows):
            cells.read(row)
            builder.position = cells.positions[row]
            if labelled:
                label = encoder.label_of(cells.at(encoder.column_count))
            if builder.wants(label):
                encoder.read_columns()
                encoder.add_terms()
                builder.end_example(label, encoder.weight_of(cells.at(cells.columns - 1)) if weighted else 1)


@cython.final
cdef class Encoder:
    """A term's feature is named `origin=EWR:distance`, and its value is the product of its numbers."""

    cdef object spec
    cdef Builder builder
    cdef Cells cells
    cdef list names
    cdef Buffer columns, factors, term_ends
    cdef size_t column_count
    cdef int truths
    cdef double threshold
    cdef bytes compared_text
    cdef Span compared  # no start when the label is compared with a number

    def __init__(self, spec, Builder builder, Cells cells):
        self.spec, self.builder, self.cells = spec, builder, cells
        self.names = [f"{name}=".encode() for name in spec.columns]
        self.column_count = len(self.names)
        self.columns, self.factors, self.term_ends = Buffer(), Buffer(), Buffer()
        cdef Column* column
        for name, scaling in zip(self.names, spec.scaling, strict=True):
            column = <Column*>self.columns.append_zeros(sizeof(Column))
            column.name, column.numeric = span(name, len(name)), scaling is not None
            column.mean, column.scale = scaling or (0, 1)
        for term in spec.terms:
            for factor in term:
                self.factors.append32(factor)
            self.term_ends.append32(self.factors.size // 4)
        operator, value = spec.comparison or (None, 0)
        self.truths = TRUTHS.get(operator, 0)
        if isinstance(value, str):
            self.compared_text = value.encode()
            self.compared = level_of(span(self.compared_text, len(self.compared_text)), c".")
        else:
            self.threshold = value

    cdef Span label_of(self, Span cell) except * nogil:
        cdef double value
        cdef int order
        if is_missing(cell):
            return span("", 0)
        if not self.truths:
            return without_zero_fraction(cell, self.cells.point)
        if self.compared.start:
            cell = level_of(cell, self.cells.point)
            order = is_same(cell, self.compared.start, self.compared.end - self.compared.start)
        else:
            value = number_in(cell, self.cells.point)
            if isnan(value):
                with gil:
                    self.refuse(f"{self.spec.label} is compared with a number", cell)
            order = 1 + (value > self.threshold) - (value < self.threshold)
        return span("true", 4) if self.truths >> order & 1 else span("false", 5)

    cdef double weight_of(self, Span cell) except? -1 nogil:
        cdef double weight = number_in(cell, self.cells.point)
        if isnan(weight):
            with gil:
                self.refuse(f"the weight {self.spec.weight} must be a number", cell)
        return weight

    cdef int read_columns(self) except -1 nogil:
        cdef Column* column
        cdef size_t i
        cdef Span cell
        for i in range(self.column_count):
            column, cell = <Column*>self.columns.data + i, self.cells.at(i)
            if column.numeric:
                column.value = (number_in(cell, self.cells.point) - column.mean) / column.scale
                column.level.start = NULL
                if isfinite(column.value):
                    continue
            column.value = 1
            if is_missing(cell):
                column.level = span("NA", 2)
            elif column.numeric:
                with gil:
                    self.refuse(f"{self.spec.columns[i]} is a column of numbers", cell)
            else:
                column.level = level_of(cell, self.cells.point)
        return 0

    cdef int add_terms(self) except -1 nogil:
        cdef const uint32_t* factors = <uint32_t*>self.factors.data
        cdef const uint32_t* ends = <uint32_t*>self.term_ends.data
        cdef const Column* column
        cdef size_t term, at = 0
        cdef double value
        for term in range(self.term_ends.size // 4):
            value = 1
            while at < ends[term]:
                column = <Column*>self.columns.data + factors[at]
                self.builder.spell(Span(column.name.start, column.name.end - (column.level.start == NULL)))
                if column.level.start:
                    self.spell_level(column.level)
                value *= column.value
                at += 1
                if at < ends[term]:
                    self.builder.spell(span(":", 1))
            self.builder.add(value)
        return 0

    cdef inline int spell_level(self, Span level) except -1 nogil:
        """A number is spelled with a point, whatever the file has."""
        cdef const char* comma
        if self.cells.point == c"," and isfinite(number_in(level, c",")):
            comma = find(level.start, level.end, c",")
            if comma < level.end:
                self.builder.spell(Span(level.start, comma))
                self.builder.spell(span(".", 1))
                level.start = comma + 1
        return self.builder.spell(level)

    cdef int refuse(self, str rule, Span cell) except -1:
        return self.builder.refuse(f"{rule}, and here it is {shown(cell)}")


cdef inline Span level_of(Span cell, char point) noexcept nogil:
    if is_word(cell, "true", 4):  # spreadsheets change its case
        return span("true", 4)
    if is_word(cell, "false", 5):
        return span("false", 5)
    return without_zero_fraction(cell, point)


cdef inline Span without_zero_fraction(Span cell, char point) noexcept nogil:
    """Programs write the code 7 as 7.0 when its column has gaps."""
    cdef const char* end = cell.end
    while end > cell.start and (end - 1)[0] == c"0":
        end -= 1
    if cell.start + 1 < end < cell.end and (end - 1)[0] == point and isfinite(number_in(cell, point)):
        cell.end = end - 1
    return cell
