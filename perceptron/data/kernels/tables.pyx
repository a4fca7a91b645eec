"""Turns a table's cells into features."""

cimport cython
from libc.math cimport isfinite, isnan
from libc.stdint cimport uint32_t

from perceptron.core.kernels.buffers cimport NONE, Buffer
from perceptron.data.kernels.builder cimport Builder
from perceptron.data.kernels.cells cimport Cells, is_missing, equals, equals_ignoring_case
from perceptron.data.kernels.functions cimport applied, domain_of, function_named
from perceptron.data.kernels.text cimport Span, find, is_digit, parse_number, quote_text
from perceptron.data.kernels.words cimport Words

from perceptron.core.kernels.buffers import array_of

cdef struct Column:
    Span name  # followed by "="
    bint numeric
    bint is_plain  # whether it has no transform
    int function
    int use
    size_t size
    const double* edges  # [size] for CUT
    size_t first_bin  # among the names of all bins
    double mean
    double scale
    # The current row's cell: a level with the value 1, or a scaled number with a level that starts at NULL.
    Span level
    double value

USES = (None, "cut", "text", "offset")

cdef enum:
    AS_IT_IS, CUT, TEXT, OFFSET  # in the order of USES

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
    """An Encoder turns the current row of a table into a label, a weight and the features of each term.

    A term of text() has a feature for each word, and any other has one.
    A term's feature has a name such as `origin=EWR:distance`, and its value is the product of the term's numbers.
    """

    cdef object spec
    cdef Builder builder
    cdef Cells cells
    cdef list names  # keeps the columns' names alive
    cdef Buffer columns  # [column_count] Column
    cdef Buffer factors  # uint32: the columns of each term, one term after another
    cdef Buffer term_ends  # [terms] uint32: where each term ends in `factors`
    cdef Buffer term_texts  # [terms] uint32: the term's column of text(), or NONE
    cdef size_t column_count
    cdef list transform_memory  # keeps the edges and the names of bins alive
    cdef Buffer bin_names  # Span: those of all the columns of cut()
    cdef Words words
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
        self.term_texts = Buffer()
        self.transform_memory = []
        self.bin_names = Buffer()
        self.words = Words()
        builder.point = cells.point
        builder.target_function = function_named(spec.label_function)
        cdef Column* column
        for name, scaling, transform in zip(self.names, spec.scaling, spec.column_transforms(), strict=True):
            column = <Column*>self.columns.append_zeros(sizeof(Column))
            column.name = make_span(name, len(name))
            column.numeric = scaling is not None
            column.mean, column.scale = scaling or (0, 1)
            column.is_plain = transform is None
            if transform:
                self.set_transform(column, transform)
        texts = set(spec.used_as("text"))
        for term in spec.terms:
            for factor in term:
                self.factors.append32(factor)
            self.term_texts.append32(min(texts.intersection(term), default=NONE) if texts else NONE)
            self.term_ends.append32(self.factors.size // sizeof(uint32_t))
        operator, value = spec.comparison or (None, 0)
        self.accepted_orders = ACCEPTED_ORDERS.get(operator, 0)
        if isinstance(value, str):
            self.compared_text = value.encode()
            self.compared = level_of(make_span(self.compared_text, len(self.compared_text)), c".")
        else:
            self.threshold = value

    cdef int set_transform(self, Column* column, transform) except -1:
        cdef const double[::1] edges = array_of("d", transform.edges)
        cdef Span span
        column.function = function_named(transform.function)
        column.use = USES.index(transform.use)
        column.size = transform.size
        if column.use == CUT:
            column.size = len(edges)
            column.edges = &edges[0]
            column.first_bin = self.bin_names.size // sizeof(Span)
            names = [name.encode() for name in transform.bin_names()]
            self.transform_memory += edges, names
            for name in names:
                span = make_span(name, len(name))
                self.bin_names.append(&span, sizeof(Span))
        return 0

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
        cdef double offset = 0
        for i in range(self.column_count):
            column = <Column*>self.columns.data + i
            cell = self.cells.at(i)
            if not column.is_plain:
                offset += self.read_transformed(i, cell)
                continue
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
        return self.builder.set_base_score(offset) if offset else 0

    cdef double read_transformed(self, size_t i, Span cell) except? -1 nogil:
        """Does the same for one column. Returns what it adds to the row's score. A text is its own level for now."""
        cdef Column* column = <Column*>self.columns.data + i
        column.value = 1
        column.level = make_span("NA", 2) if is_missing(cell) else cell
        if column.use == TEXT or (column.use != OFFSET and is_missing(cell)):
            return 0
        cdef double number = applied(column.function, parse_number(cell, self.cells.point))
        if not isfinite(number):
            with gil:
                self.refuse(f"{self.spec.columns[i]} needs {domain_of(column.function)}", cell)
        if column.use == OFFSET:
            return number
        if column.use == CUT:
            column.level = (<Span*>self.bin_names.data)[column.first_bin + bin_of(number, column.edges, column.size)]
        else:
            column.value = (number - column.mean) / column.scale
            column.level.start = NULL
        return 0

    cdef int add_terms(self) except -1 nogil:
        """Adds the features of each term, from what `read_columns` found."""
        cdef const uint32_t* ends = <uint32_t*>self.term_ends.data
        cdef const uint32_t* texts = <uint32_t*>self.term_texts.data
        cdef size_t term, word, first = 0
        cdef Column* text
        for term in range(self.term_ends.size // sizeof(uint32_t)):
            if texts[term] == NONE or is_missing(self.cells.at(texts[term])):
                self.add_feature(first, ends[term])
            else:
                text = <Column*>self.columns.data + texts[term]
                self.words.start()
                self.words.add(self.cells.at(texts[term]))
                self.words.finish(text.size)
                for word in range(self.words.count):
                    text.level = self.words.at(word)
                    self.add_feature(first, ends[term])
            first = ends[term]
        return 0

    cdef inline int add_feature(self, size_t first, size_t end) except -1 nogil:
        """Adds the cross of these of the `factors`."""
        cdef const Column* column
        cdef double value = 1
        cdef size_t at
        for at in range(first, end):
            column = <Column*>self.columns.data + (<uint32_t*>self.factors.data)[at]
            if at > first:
                self.builder.extend_name(make_span(":", 1))
            if column.level.start:
                self.builder.extend_name(column.name)
                self.append_level(column.level)
            else:
                self.builder.extend_name(Span(column.name.start, column.name.end - 1))  # without the "="
            value *= column.value
        return self.builder.add(value)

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


cdef inline size_t bin_of(double number, const double* edges, size_t count) noexcept nogil:
    """Returns how many of the ascending edges are below the number."""
    cdef size_t middle, low = 0
    while low < count:
        middle = (low + count) // 2
        if edges[middle] < number:
            low = middle + 1
        else:
            count = middle
    return low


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
