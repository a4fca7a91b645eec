"""Turns a table's cells into statistics of its columns, and into features."""

cimport cython
from libc.math cimport isfinite, isnan
from libc.stdint cimport uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.data.kernels.builder cimport Builder
from perceptron.data.kernels.cells cimport Cells, is_missing, equals, equals_ignoring_case
from perceptron.core.kernels.hashing cimport xxh64
from perceptron.data.kernels.text cimport Span, find, is_digit, parse_number, quote_text

cdef struct Statistics:  # of one column
    uint64_t numbers  # how many cells are finite numbers
    double mean
    double squares  # the sum of the squared distances from the mean
    double least
    double most
    uint64_t words  # how many cells are neither numbers nor missing
    uint64_t first_word  # its hash
    uint64_t words_vary  # whether any word differs from the first

cdef struct Column:
    Span name  # followed by "="
    bint numeric
    double mean
    double scale
    # The current row's cell: a level with the value 1, or a scaled number with a level that starts at NULL.
    Span level
    double value

cdef enum:  # how a label's cell compares with the formula's constant
    LESS = 1
    EQUAL = 2
    GREATER = 4

# The orders for which each comparison is true, as a mask.
ACCEPTED_ORDERS = {
    "<": LESS,
    "==": EQUAL,
    ">": GREATER,
    "<=": LESS | EQUAL,
    "!=": LESS | GREATER,
    ">=": GREATER | EQUAL,
}


cdef inline Span make_span(const char* start, size_t size) noexcept nogil:
    return Span(start, start + size)


@cython.final
cdef class Tally:
    """A Tally accumulates the statistics of each column of a table."""

    cdef Buffer memory
    cdef Statistics* statistics  # [columns], in `memory`
    cdef size_t columns

    def __init__(self, size_t columns):
        self.memory = Buffer()
        self.columns = columns
        self.statistics = <Statistics*>self.memory.append_zeros(columns * sizeof(Statistics))

    def count(self, Cells cells):
        """Adds the rows. Gives {column: (row, word)} for each column that has its first word here."""
        if cells.columns != self.columns:
            raise ValueError("the cells do not fit the tally")
        cdef size_t row, column
        cdef Statistics* statistics
        cdef Span cell
        cdef double value
        first_words = {}
        with nogil:
            for row in range(cells.rows):
                cells.read(row)
                for column in range(self.columns):
                    statistics = self.statistics + column
                    cell = cells.at(column)
                    value = parse_number(cell, cells.point)
                    if isfinite(value):
                        pool(statistics, statistics_of_number(value))
                    elif is_missing(cell):
                        continue
                    elif statistics.words_vary:
                        statistics.words += 1
                    else:
                        pool(statistics, statistics_of_word(cell))
                        if statistics.words == 1:
                            with gil:
                                first_words[column] = row, quote_text(cell)
        return first_words

    def packed(self):
        """Returns the statistics as an array, which another tally's `pool` takes."""
        return self.memory.view("Q")

    def pool(self, const uint64_t[::1] packed):
        """Adds another tally."""
        if <size_t>packed.nbytes != self.memory.size:
            raise ValueError("the tallies do not fit")
        cdef size_t column
        for column in range(self.columns):
            pool(self.statistics + column, (<const Statistics*>&packed[0])[column])

    def of(self, size_t column):
        """Returns a column's statistics as a dict."""
        if column >= self.columns:
            raise IndexError(column)
        return self.statistics[column]


cdef inline Statistics statistics_of_number(double value) noexcept nogil:
    return Statistics(numbers=1, mean=value, squares=0, least=value, most=value, words=0, first_word=0, words_vary=0)


cdef inline Statistics statistics_of_word(Span word) noexcept nogil:
    cdef uint64_t key = xxh64(word.start, word.end - word.start, 0)
    return Statistics(numbers=0, mean=0, squares=0, least=0, most=0, words=1, first_word=key, words_vary=0)


cdef inline void pool(Statistics* total, Statistics part) noexcept nogil:
    """Adds `part` to `total`. It works with distances from the means, so that a large mean costs no precision."""
    cdef double difference = part.mean - total.mean
    cdef double share
    if part.numbers:
        share = <double>part.numbers / (total.numbers + part.numbers)
        total.squares += part.squares + difference * (difference * total.numbers * share)
        total.mean += difference * share
        total.least = min(total.least, part.least) if total.numbers else part.least
        total.most = max(total.most, part.most) if total.numbers else part.most
        total.numbers += part.numbers
    if part.words:
        if not total.words:
            total.first_word = part.first_word
        if part.words_vary or part.first_word != total.first_word:
            total.words_vary = True
        total.words += part.words


def encode(
    spec, Builder builder, Cells cells, bint labelled, bint weighted, bint label_is_text=False,
    const uint32_t[::1] rows=None,
):
    """Adds these rows to the builder, or else all. With `label_is_text`, NA is a label like any other.

    The cells are the spec's columns, then any label, then any weight.
    """
    cdef size_t expected = len(spec.columns)
    if labelled:
        expected += 1
    if weighted:
        expected += 1
    if cells.columns != expected:
        raise ValueError("the cells do not fit the spec")
    cdef Encoder encoder = Encoder(spec, builder, cells)
    cdef Span label = make_span("", 0)
    cdef bint takes_all = rows is None
    if not takes_all and max(rows, default=0) >= cells.rows:
        raise ValueError("the cells lack a row")
    cdef size_t i, row, count = cells.rows if takes_all else len(rows)
    with nogil:
        for i in range(count):
            row = i if takes_all else rows[i]
            cells.read(row)
            builder.position = cells.positions[row]
            if labelled:
                label = encoder.label_of(cells.at(encoder.column_count), label_is_text)
            if builder.accepts_label(label):
                encoder.read_columns()
                encoder.add_terms()
                builder.end_example(label, encoder.weight_of(cells.at(cells.columns - 1)) if weighted else 1)


@cython.final
cdef class Encoder:
    """An Encoder turns the current row of a table into a label, a weight and one feature for each term.

    A term's feature has a name such as `origin=EWR:distance`, and its value is the product of the term's numbers.
    """

    cdef object spec
    cdef Builder builder
    cdef Cells cells
    cdef list names  # keeps the columns' names alive
    cdef Buffer columns  # [column_count] Column
    cdef Buffer factors  # uint32: the columns of each term, one term after another
    cdef Buffer term_ends  # [terms] uint32: where each term ends in `factors`
    cdef size_t column_count
    cdef int accepted_orders  # 0 unless the label is a comparison, such as `delay > 15`
    cdef double threshold
    cdef bytes compared_text
    cdef Span compared  # starts at NULL when the label is compared with a number

    def __init__(self, spec, Builder builder, Cells cells):
        self.spec = spec
        self.builder = builder
        self.cells = cells
        self.names = [f"{name}=".encode() for name in spec.columns]
        self.column_count = len(self.names)
        self.columns = Buffer()
        self.factors = Buffer()
        self.term_ends = Buffer()
        cdef Column* column
        for name, scaling in zip(self.names, spec.scaling, strict=True):
            column = <Column*>self.columns.append_zeros(sizeof(Column))
            column.name = make_span(name, len(name))
            column.numeric = scaling is not None
            column.mean, column.scale = scaling or (0, 1)
        for term in spec.terms:
            for factor in term:
                self.factors.append32(factor)
            self.term_ends.append32(self.factors.size // sizeof(uint32_t))
        operator, value = spec.comparison or (None, 0)
        self.accepted_orders = ACCEPTED_ORDERS.get(operator, 0)
        if isinstance(value, str):
            self.compared_text = value.encode()
            self.compared = level_of(make_span(self.compared_text, len(self.compared_text)), c".")
        else:
            self.threshold = value

    cdef Span label_of(self, Span cell, bint is_text) except * nogil:
        """Returns the cell's label, or the result of the formula's comparison. It is empty if the cell is missing."""
        cdef double value
        cdef int order
        cdef bint is_compared_with_number = self.accepted_orders and not self.compared.start
        if cell.start == cell.end or (is_missing(cell) and (is_compared_with_number or not is_text)):
            return make_span("", 0)
        if not self.accepted_orders:
            if cell.end - cell.start > 1 and cell.start[0] == c"0" and is_digit(cell.start[1]):  # a code, such as 008.0
                return cell
            return without_zero_fraction(cell, self.cells.point)
        if self.compared.start:
            cell = level_of(cell, self.cells.point)
            # Text has no order, so any other text counts as less.
            order = EQUAL if equals(cell, self.compared.start, self.compared.end - self.compared.start) else LESS
        else:
            value = parse_number(cell, self.cells.point)
            if isnan(value):
                with gil:
                    self.refuse(f"{self.spec.label} is compared with a number", cell)
            if value < self.threshold:
                order = LESS
            elif value > self.threshold:
                order = GREATER
            else:
                order = EQUAL
        return make_span("true", 4) if self.accepted_orders & order else make_span("false", 5)

    cdef double weight_of(self, Span cell) except? -1 nogil:
        cdef double weight = parse_number(cell, self.cells.point)
        if isnan(weight):
            with gil:
                self.refuse(f"the weight {self.spec.weight} must be a number", cell)
        return weight

    cdef int read_columns(self) except -1 nogil:
        """Sets each column's `level` and `value` from the current row. A missing cell has the level NA."""
        cdef Column* column
        cdef size_t i
        cdef Span cell
        for i in range(self.column_count):
            column = <Column*>self.columns.data + i
            cell = self.cells.at(i)
            if column.numeric:
                column.value = (parse_number(cell, self.cells.point) - column.mean) / column.scale
                column.level.start = NULL
                if isfinite(column.value):
                    continue
            column.value = 1
            if is_missing(cell):
                column.level = make_span("NA", 2)
            elif column.numeric:
                with gil:
                    self.refuse(f"{self.spec.columns[i]} is a column of numbers", cell)
            else:
                column.level = level_of(cell, self.cells.point)
        return 0

    cdef int add_terms(self) except -1 nogil:
        """Adds one feature for each term, from what `read_columns` found."""
        cdef const uint32_t* factors = <uint32_t*>self.factors.data
        cdef const uint32_t* ends = <uint32_t*>self.term_ends.data
        cdef const Column* column
        cdef size_t term, at = 0
        cdef double value
        for term in range(self.term_ends.size // sizeof(uint32_t)):
            value = 1
            while at < ends[term]:
                column = <Column*>self.columns.data + factors[at]
                if column.level.start:
                    self.builder.extend_name(column.name)
                    self.append_level(column.level)
                else:
                    self.builder.extend_name(Span(column.name.start, column.name.end - 1))  # without the "="
                value *= column.value
                at += 1
                if at < ends[term]:
                    self.builder.extend_name(make_span(":", 1))
            self.builder.add(value)
        return 0

    cdef inline int append_level(self, Span level) except -1 nogil:
        """Appends a level to the feature's name. A decimal comma becomes a point, so that all files give one name."""
        cdef const char* comma
        if self.cells.point == c"," and isfinite(parse_number(level, c",")):
            comma = find(level.start, level.end, c",")
            if comma < level.end:
                self.builder.extend_name(Span(level.start, comma))
                self.builder.extend_name(make_span(".", 1))
                level.start = comma + 1
        return self.builder.extend_name(level)

    cdef int refuse(self, str rule, Span cell) except -1:
        return self.builder.refuse(f"{rule}, and here it is {quote_text(cell)}")


cdef inline Span level_of(Span cell, char point) noexcept nogil:
    """Returns the cell in its standard form, so that TRUE and true, or 7.0 and 7, are one level."""
    if equals_ignoring_case(cell, "true", 4):  # spreadsheets change its case
        return make_span("true", 4)
    if equals_ignoring_case(cell, "false", 5):
        return make_span("false", 5)
    return without_zero_fraction(cell, point)


cdef inline Span without_zero_fraction(Span cell, char point) noexcept nogil:
    """Turns 7.0 into 7, since programs write the code 7 as 7.0 when its column has missing cells."""
    cdef const char* end = cell.end
    while end > cell.start and (end - 1)[0] == c"0":
        end -= 1
    if cell.start + 1 < end < cell.end and (end - 1)[0] == point and isfinite(parse_number(cell, point)):
        cell.end = end - 1
    return cell
