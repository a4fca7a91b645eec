"""Turns a table's cells into features."""

cimport cython
from libc.math cimport fabs, isfinite, isnan
from libc.stdint cimport uint32_t

from perceptron.core.kernels.buffers cimport NONE, Buffer
from perceptron.data.kernels.builder cimport Builder
from perceptron.data.formats.tables.kernels.cells cimport Cells, equals, is_missing, matches, number_in, truth_in
from perceptron.data.formats.tables.kernels.arithmetic cimport Arithmetic
from perceptron.data.kernels.functions cimport domain_of, function_named
from perceptron.data.formats.tables.kernels.splines cimport ORDER, fill_b_splines
from perceptron.data.formats.tables.kernels.spelling cimport ROOM, standard_form, with_code_width, without_zero_fraction
from perceptron.data.kernels.text cimport Span, find, is_digit, parse_number, quote_text
from perceptron.data.kernels.words cimport Words

from perceptron.core.kernels.buffers import array_of
from perceptron.data.formats.tables.splines import wave_count, waves
from perceptron.data.specs import EXPANDING, LEVELS

cdef struct Column:
    Span name  # followed by "="
    bint numeric
    bint is_plain  # whether it is a category, or a number with no transform
    const Span* truths  # [2]: the levels that 0 and 1 share with false and true; NULL if they are all different
    size_t code_width  # 0 if leading zeros stay as they are
    int use
    size_t size
    const double* edges  # [size] for CUT and SPLINE
    const double* waves  # [wave_count + 1, wave_count] for SPLINE
    size_t wave_count
    size_t first_level  # among the names of all bins and waves
    double mean
    double scale
    double least  # these two bound a plain number, before it is scaled
    double most
    # The current row's cell: a level with the value 1, or a scaled number with a level that starts at NULL.
    # Until its features are added, a spline has its number here, and a text is its own level.
    Span level
    double value

cdef double ROUNDING = 2.0**-48

USES = (None, "cut", "text", "offset", "s")

cdef enum:
    AS_IT_IS, CUT, TEXT, OFFSET, SPLINE  # in the order of USES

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


cdef inline double bounded(double number, const Column* column) noexcept nogil:
    return min(max(number, column.least), column.most) if isfinite(number) else number


cdef inline Span make_span(const char* start, size_t size) noexcept nogil:
    return Span(start, start + size)


cdef Span[2] TRUTHS = [make_span("false", 5), make_span("true", 4)]
cdef Span[2] DIGITS = [make_span("0", 1), make_span("1", 1)]
cdef Span[2] TITLED = [make_span("False", 5), make_span("True", 4)]
cdef Span[2] CAPITALS = [make_span("FALSE", 5), make_span("TRUE", 4)]


cdef const Span* truths_spelled(str true) noexcept:
    """Returns false and true, in the style of this spelling of true."""
    if true == "1":
        return DIGITS
    if true == "True":
        return TITLED
    if true == "TRUE":
        return CAPITALS
    return TRUTHS


def encode(
    spec, Builder builder, Cells cells, bint labelled, bint weighted, bint label_is_text=False,
    const uint32_t[::1] rows=None, dict truths=None,
):
    """Adds these rows to the builder, or else all. With `label_is_text`, NA in quotes is a label like any other.

    The cells start with the spec's sources, then any of its label, then any weight. `truths` has the positions of the
    categories in which 1 and true are one level, each with the spelling of that level.
    """
    cdef size_t expected = len(spec.sources())
    if labelled:
        expected += len(spec.label_columns())
    if weighted:
        expected += 1
    if cells.columns < expected:
        raise ValueError("the cells do not fit the spec")
    cdef Encoder encoder = Encoder(spec, builder, cells, truths or {})
    cdef Span label = make_span("", 0)
    cdef double weight
    cdef bint is_text, takes_all = rows is None, counts_outcomes = labelled and spec.failures is not None
    cdef bint has_several = labelled and spec.several_labels
    if not takes_all and max(rows, default=0) >= cells.rows:
        raise ValueError("the cells lack a row")
    cdef size_t i, row, count = cells.rows if takes_all else len(rows)
    with nogil:
        for i in range(count):
            row = i if takes_all else rows[i]
            cells.read(row)
            builder.position = cells.positions[row]
            if counts_outcomes:
                encoder.add_outcomes(encoder.weight_of(cells.at(expected - 1)) if weighted else 1)
                continue
            if has_several:
                label = cells.at(encoder.label_at)
                if encoder.lacks(label):
                    label.end = label.start
            elif labelled:
                is_text = label_is_text and cells.is_quoted(encoder.label_at)
                encoder.read_label(is_text, &label)
            if not (has_several or builder.accepts_label(label)):
                continue
            weight = encoder.weight_of(cells.at(expected - 1)) if weighted else 1
            if builder.accepts_weight(weight):
                encoder.read_columns()
                encoder.add_terms()
                if has_several:
                    builder.end_example_with_labels(label, weight)
                else:
                    builder.end_example(label, weight)


@cython.final
cdef class Encoder:
    """An Encoder turns the current row of a table into a label, a weight and the features of each term.

    A term of text() has a feature for each word, one of s() for each wave, and any other has one.
    A term's feature has a name such as `origin=EWR:distance`, and its value is the product of the term's numbers.
    """

    cdef object spec
    cdef Builder builder
    cdef Cells cells
    cdef list names  # keeps the columns' names alive
    cdef Buffer columns  # [column_count] Column
    cdef Buffer factors  # uint32: the columns of each term, one term after another
    cdef Buffer term_ends  # [terms] uint32: where each term ends in `factors`
    cdef Buffer expanding  # [terms] uint32: the term's column of text() or s(), or NONE
    cdef size_t column_count, label_at
    cdef Arithmetic arithmetic
    cdef list transform_memory  # keeps the edges, the waves and the names of levels alive
    cdef Buffer level_names  # Span: those of all the columns of cut() and s()
    cdef Words words
    cdef int accepted_orders  # 0 unless the label is a comparison, such as `delay > 15`
    cdef double threshold
    cdef bytes compared_text
    cdef Span compared  # starts at NULL when the label is compared with a number
    cdef const Span* label_truths  # [2]: how the labels false and true are spelled
    cdef bint standard  # the spec's `standard_cells`
    cdef bint has_returns  # whether a line break in a level may need to become a line feed
    cdef Buffer rooms  # [column_count + 2, ROOM]: for respelling each column, the label and the compared text

    def __init__(self, spec, Builder builder, Cells cells, dict truths):
        self.spec = spec
        self.builder = builder
        self.cells = cells
        self.names = [f"{name}=".encode() for name in spec.columns]
        self.column_count = len(self.names)
        self.label_at = len(spec.sources())
        self.arithmetic = Arithmetic(spec)
        self.columns = Buffer()
        self.factors = Buffer()
        self.term_ends = Buffer()
        self.expanding = Buffer()
        self.transform_memory = []
        self.level_names = Buffer()
        self.words = Words()
        self.label_truths = truths_spelled(spec.true_label)
        self.standard = bool(spec.standard_cells)
        self.has_returns = self.standard and cells.has_returns()
        self.rooms = Buffer()
        self.rooms.extend((self.column_count + 2) * ROOM)
        builder.point = cells.point
        builder.target_function = function_named(spec.label_function)
        cdef Column* column
        bounds = spec.column_bounds()
        for name, scaling, transform, bound in zip(self.names, spec.scaling, spec.column_transforms(), bounds, strict=True):
            column = <Column*>self.columns.append_zeros(sizeof(Column))
            column.name = make_span(name, len(name))
            column.numeric = scaling is not None
            column.mean, column.scale = scaling or (0, 1)
            column.least, column.most = bound
            column.is_plain = transform is None or transform.use == LEVELS
            if not column.is_plain:
                self.set_transform(column, transform)
        for position, width in spec.level_widths().items():
            (<Column*>self.columns.data)[<size_t>position].code_width = width
        for position, level in truths.items():
            if not 0 <= position < self.column_count:
                raise ValueError("the spec lacks a column")
            (<Column*>self.columns.data)[<size_t>position].truths = truths_spelled(level)
        expanding = set(spec.used_as(*EXPANDING))
        for term in spec.terms:
            for factor in term:
                self.factors.append32(factor)
            self.expanding.append32(min(expanding.intersection(term), default=NONE) if expanding else NONE)
            self.term_ends.append32(self.factors.size // sizeof(uint32_t))
        operator, value = spec.comparison or (None, 0)
        self.accepted_orders = ACCEPTED_ORDERS.get(operator, 0)
        if isinstance(value, str):
            self.compared_text = value.encode()
            self.compared = make_span(self.compared_text, len(self.compared_text))
            self.compared = self.level_of(self.compared, c".", self.column_count + 1)
        else:
            self.threshold = value

    cdef int set_transform(self, Column* column, transform) except -1:
        cdef const double[::1] edges = array_of("d", transform.edges)
        cdef const double[::1] coefficients
        cdef Span span
        column.use = USES.index(transform.use)
        column.size = transform.size
        if column.use not in (CUT, SPLINE):
            return 0
        column.size = len(edges)
        column.edges = &edges[0]
        if column.use == SPLINE:
            coefficients = array_of("d", waves(column.size))
            self.transform_memory.append(coefficients)
            column.waves = &coefficients[0]
            column.wave_count = wave_count(column.size)
        levels = transform.bin_names() if column.use == CUT else range(1, column.wave_count + 1)
        names = [str(level).encode() for level in levels]
        self.transform_memory += edges, names
        column.first_level = self.level_names.size // sizeof(Span)
        for name in names:
            span = make_span(name, len(name))
            self.level_names.append(&span, sizeof(Span))
        return 0

    cdef int add_outcomes(self, double weight) except -1 nogil:
        """Adds a row of cbind() as two examples, true and false, which weigh as much as they were counted."""
        cdef bint lacks_count = self.lacks(self.cells.at(self.label_at)) or self.lacks(self.cells.at(self.label_at + 1))
        cdef Span cell, label
        cdef double count
        cdef size_t outcome
        for outcome in range(2):
            cell = self.cells.at(self.label_at + outcome)
            label = make_span("", 0) if lacks_count else TRUTHS[1 - outcome]
            count = outcome if lacks_count else number_in(cell, self.cells.point)
            if not (count >= 0 and isfinite(count)):
                with gil:
                    self.refuse(f"{self.spec.label_columns()[outcome]} is a count, of 0 or more", cell)
            if self.builder.accepts_weight(weight * count) and self.builder.accepts_label(label):
                self.read_columns()
                self.add_terms()
                self.builder.end_example(label, weight * count)
        return 0

    cdef int read_label(self, bint is_text, Span* label) except -1 nogil:
        """Finds the row's label, or the result of the formula's comparison. It is empty if the cell is missing."""
        cdef Span cell = self.cells.at(self.label_at)
        if cell.start == cell.end or (self.lacks(cell) and not is_text):
            label[0] = make_span("", 0)
        elif self.accepted_orders:
            label[0] = TRUTHS[self.accepted_orders & self.order_of(cell) != 0]
        else:
            label[0] = self.plain_label(cell)
        return 0

    cdef int order_of(self, Span cell) except -1 nogil:
        """Compares a label's cell with the formula's value."""
        if self.compared.start:
            cell = self.level_of(cell, self.cells.point, self.column_count)
            # Text has no order, so any other text counts as less.
            return EQUAL if equals(cell, self.compared.start, self.compared.end - self.compared.start) else LESS
        cdef double value = number_in(cell, self.cells.point)
        if isnan(value):
            with gil:
                self.refuse(f"{self.spec.label} is compared with a number", cell)
        return LESS if value < self.threshold else GREATER if value > self.threshold else EQUAL

    cdef inline Span plain_label(self, Span cell) noexcept nogil:
        cdef int truth = truth_in(cell) if self.standard else -1
        if truth >= 0:
            return DIGITS[truth] if self.builder.has_targets else self.label_truths[truth]
        if cell.end - cell.start > 1 and cell.start[0] == c"0" and is_digit(cell.start[1]):  # a code, such as 008.0
            return cell
        if self.standard:
            return self.level_of(cell, self.cells.point, self.column_count)
        return without_zero_fraction(cell, self.cells.point)

    cdef inline bint lacks(self, Span cell) noexcept nogil:
        """Tells whether the cell is missing. A model without `standard_cells` may have the level \\N."""
        return is_missing(cell) and (self.standard or not equals(cell, "\\N", 2))

    cdef inline Span level_of(self, Span cell, char point, size_t room) noexcept nogil:
        """Returns the cell in its standard form, so that TRUE and true, or 7.0 and 7, are one level."""
        cdef int truth = truth_in(cell)
        if truth >= 0:
            return TRUTHS[truth]
        if self.standard:
            cell = standard_form(cell, point, self.rooms.data + room * ROOM)
        return without_zero_fraction(cell, point)

    cdef double weight_of(self, Span cell) except? -1 nogil:
        cdef double weight = number_in(cell, self.cells.point)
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
                column.value = scaled(bounded(number_in(cell, self.cells.point), column), column)
                column.level.start = NULL
                if isfinite(column.value):
                    continue
            column.value = 1
            if self.lacks(cell):
                column.level = make_span("NA", 2)
            elif column.numeric:
                with gil:
                    self.refuse(f"{self.spec.columns[i]} is a column of numbers", cell)
            else:
                column.level = self.level_of(cell, self.cells.point, i)
                if column.code_width:
                    column.level = with_code_width(column.level, column.code_width, self.rooms.data + i * ROOM)
                if column.truths:
                    column.level = as_truth(column.level, column.truths)
        return self.builder.set_base_score(offset) if offset else 0

    cdef double read_transformed(self, size_t i, Span cell) except? -1 nogil:
        """Does the same for one column. Returns what it adds to the row's score."""
        cdef Column* column = <Column*>self.columns.data + i
        column.value = 1
        column.level = make_span("NA", 2) if self.lacks(cell) else cell
        if column.use == TEXT:
            return 0
        cdef double number = self.arithmetic.value(self.cells, i)
        cdef bint has_non_number
        if isnan(number):
            has_non_number = self.arithmetic.finds_non_number(self.cells, i, &cell)
            if has_non_number and self.lacks(cell) and column.use != OFFSET:
                column.level = make_span("NA", 2)
                return 0
            with gil:
                transform = self.spec.transforms[i]
                if transform.postfix and not has_non_number:
                    self.builder.refuse(f"{self.spec.columns[i]} has no finite value here")
                self.refuse(f"{self.spec.columns[i]} needs {domain_of(function_named(transform.function))}", cell)
        if column.use == OFFSET:
            return number
        if column.use == CUT:
            column.level = self.level_name(column, bin_of(number, column.edges, column.size))
        else:
            column.value = number if column.use == SPLINE else scaled(number, column)
            column.level.start = NULL
        return 0

    cdef inline Span level_name(self, const Column* column, size_t level) noexcept nogil:
        return (<Span*>self.level_names.data)[column.first_level + level]

    cdef int add_terms(self) except -1 nogil:
        """Adds the features of each term, from what `read_columns` found."""
        cdef const uint32_t* ends = <uint32_t*>self.term_ends.data
        cdef const uint32_t* expanding = <uint32_t*>self.expanding.data
        cdef size_t term, first = 0
        for term in range(self.term_ends.size // sizeof(uint32_t)):
            self.builder.field = term
            if expanding[term] == NONE or self.lacks(self.cells.at(expanding[term])):
                self.add_feature(first, ends[term])
            elif (<Column*>self.columns.data)[expanding[term]].use == TEXT:
                self.add_words(expanding[term], first, ends[term])
            else:
                self.add_waves(<Column*>self.columns.data + expanding[term], first, ends[term])
            first = ends[term]
        return 0

    cdef int add_words(self, size_t place, size_t first, size_t end) except -1 nogil:
        cdef Column* text = <Column*>self.columns.data + place
        cdef size_t word
        self.words.start()
        self.words.add(self.cells.at(place))
        self.words.finish(text.size)
        for word in range(self.words.count):
            text.level = self.words.at(word)
            self.add_feature(first, end)
        return 0

    cdef int add_waves(self, Column* spline, size_t first, size_t end) except -1 nogil:
        if not spline.wave_count:
            return 0
        cdef double x = min(max(spline.value, spline.edges[0]), spline.edges[spline.size - 1])
        cdef size_t wave, i, piece = bin_of(x, spline.edges + 1, spline.size - 2)
        cdef double[ORDER] b_splines
        fill_b_splines(x, spline.edges, spline.size, piece, b_splines)
        for wave in range(spline.wave_count):
            spline.level = self.level_name(spline, wave)
            spline.value = 0
            for i in range(ORDER):
                spline.value += b_splines[i] * spline.waves[(piece + i) * spline.wave_count + wave]
            self.add_feature(first, end)
        spline.value = x  # for any other term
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
        if self.has_returns:
            return self.append_lines(level)
        if self.cells.point == c"," and isfinite(parse_number(level, c",")):
            comma = find(level.start, level.end, c",")
            if comma < level.end:
                self.builder.extend_name(Span(level.start, comma))
                self.builder.extend_name(make_span(".", 1))
                level.start = comma + 1
        return self.builder.extend_name(level)

    cdef int append_lines(self, Span level) except -1 nogil:
        """Appends a level with a line feed for each line break, as a text file is read."""
        cdef const char* stop = find(level.start, level.end, c"\r")
        while stop < level.end:
            self.builder.extend_name(Span(level.start, stop))
            if not (matches(stop, level.end, "\r\n") or matches(stop, level.end, "\r\r\n")):
                self.builder.extend_name(make_span("\n", 1))
            level.start = stop + 1
            stop = find(level.start, level.end, c"\r")
        return self.builder.extend_name(level)

    cdef int refuse(self, str rule, Span cell) except -1:
        return self.builder.refuse(f"{rule}, and here it is {quote_text(cell)}")


cdef inline double scaled(double number, const Column* column) noexcept nogil:
    """A number that differs from the mean only by rounding gives 0, so that a column of such numbers is constant."""
    cdef double distance = number - column.mean
    return 0 if fabs(distance) <= ROUNDING * min(fabs(column.mean), column.scale) else distance / column.scale


cdef inline Span as_truth(Span level, const Span* truths) noexcept nogil:
    """Returns one of the `truths` for 0, 1, false and true, and any other level as it is."""
    cdef int truth = 1 if equals(level, "1", 1) else 0 if equals(level, "0", 1) else truth_in(level)
    return truths[truth] if truth >= 0 else level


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
