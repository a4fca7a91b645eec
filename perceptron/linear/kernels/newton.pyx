"""The logistic loss of some rows, with its gradient and its Hessian-vector products, each in one fused pass.

Vectors are [features, width] in the schema's rows. With two labels only the second has weights, and the width is 1.
"""

cimport cython
from libc.math cimport exp, fabs, log, log1p
from libc.stdint cimport uint32_t

from perceptron.core.kernels.buffers cimport NONE, Buffer, prefetch
from perceptron.data.kernels.builder cimport BIAS_ID
from perceptron.data.kernels.examples cimport Examples

from perceptron.core.kernels.buffers import zeros

cdef enum:
    ROWS_AHEAD = 4
    FEATURES_AHEAD = 32
    LANES = 8

cdef struct Entry:  # read and written together, so they share a cache line
    double given
    double result

cdef struct Row:
    const uint32_t* features
    const float* values  # NULL when all are 1
    size_t length


cdef inline double row_dot(const Entry* table, size_t width, Row row) noexcept nogil:
    cdef double even = 0, odd = 0
    cdef size_t i
    if row.values:
        for i in range(row.length):
            even += row.values[i] * table[row.features[i] * width].given
        return even
    for i in range(row.length // 2):  # two sums, so that each addition need not wait for the last
        even += table[row.features[2 * i] * width].given
        odd += table[row.features[2 * i + 1] * width].given
    return even + odd + (table[row.features[row.length - 1] * width].given if row.length % 2 else 0)


cdef inline void add_row(Entry* table, size_t width, Row row, double amount) noexcept nogil:
    cdef size_t i
    for i in range(row.length):
        table[row.features[i] * width].result += amount * row.values[i] if row.values else amount


@cython.final
cdef class Loss:
    """Of the rows `first` to `end` of a shard. Each pass leaves its result here, for `add_result` to collect."""

    cdef Examples examples
    cdef size_t first, end, width
    cdef const double[::1] costs  # [labels]
    cdef double bias
    cdef Buffer memory
    cdef Entry* table             # [features, width], by local id
    cdef float[::1] shape         # [rows, width]: the loss's second derivative if binary, else the probabilities
    cdef double[::1] margins      # [width], of the row in hand

    def __init__(self, shard, size_t first, size_t end, const double[::1] costs, double bias, size_t width):
        self.examples, self.first, self.end = Examples(shard), first, end
        self.costs, self.bias, self.width = costs, bias, width
        self.memory = Buffer()
        self.table = <Entry*>self.memory.append_zeros(self.examples.feature_count * width * sizeof(Entry))
        self.shape, self.margins = zeros("f", (end - first) * width), zeros("d", width)

    cdef inline Row row(self, size_t example) noexcept nogil:
        cdef size_t start = self.examples.offsets[example]
        cdef const float* values = self.examples.values + start if self.examples.values else NULL
        return Row(self.examples.features + start, values, self.examples.offsets[example + 1] - start)

    cdef inline Row next_row(self, size_t example) noexcept nogil:
        """It also fetches the entries of a later one."""
        cdef Row later = self.row(min(example + ROWS_AHEAD, self.end - 1))
        cdef size_t i
        for i in range(later.length):
            prefetch(self.table + later.features[i] * self.width)
        return self.row(example)

    cdef inline double cost(self, size_t example) noexcept nogil:
        return self.examples.weight(example) * self.costs[self.examples.label(example)]

    cdef void load(self, const double* vector) noexcept nogil:
        cdef size_t i, k, row, width = self.width, count = self.examples.feature_count
        for i in range(count):
            if i + FEATURES_AHEAD < count:
                prefetch(self.table + self.examples.ids[i + FEATURES_AHEAD] * width)
            row = self.examples.rows[i]
            for k in range(width):
                self.table[self.examples.ids[i] * width + k] = Entry(0 if row == NONE else vector[row * width + k], 0)

    def add_result(self, double[::1] total):
        cdef size_t i, k, row, width = self.width, count = self.examples.feature_count
        with nogil:
            for i in range(count):
                if i + FEATURES_AHEAD < count:
                    prefetch(self.table + self.examples.ids[i + FEATURES_AHEAD] * width)
                row = self.examples.rows[i]
                for k in range(width if row != NONE else 0):
                    total[row * width + k] += self.table[self.examples.ids[i] * width + k].result

    def gradient(self, const double[::1] weights):
        """Returns the loss. Later products and diagonals are of the Hessian at these weights."""
        cdef double loss
        with nogil:
            self.load(&weights[0])
            loss = self.binary_gradient() if len(self.costs) == 2 else self.multinomial_gradient()
        return loss

    def product(self, const double[::1] vector):
        with nogil:
            self.load(&vector[0])
            if len(self.costs) == 2:
                self.binary_product()
            else:
                self.multinomial_product()

    def diagonal(self):
        cdef size_t example, i, k, width = self.width
        cdef double curvature
        cdef Row row
        with nogil:
            for i in range(self.examples.feature_count * width):
                self.table[i].result = 0
            for example in range(self.first, self.end):
                row = self.next_row(example)
                for k in range(width):
                    curvature = self.shape[(example - self.first) * width + k]
                    if len(self.costs) != 2:
                        curvature *= self.cost(example) * (1 - curvature)
                    self.table[BIAS_ID * width + k].result += curvature * self.bias * self.bias
                    if row.values == NULL:
                        add_row(self.table + k, width, row, curvature)
                    for i in range(row.length if row.values else 0):
                        self.table[row.features[i] * width + k].result += curvature * row.values[i] * row.values[i]

    cdef double binary_gradient(self) noexcept nogil:
        cdef double sign, cost, agreement, odds, slope, loss = 0, slopes = 0
        cdef double constant = self.bias * self.table[<size_t>BIAS_ID].given
        cdef size_t example
        cdef Row row
        for example in range(self.first, self.end):
            row, cost, sign = self.next_row(example), self.cost(example), 2.0 * self.examples.label(example) - 1
            agreement = sign * (constant + row_dot(self.table, 1, row))
            odds = exp(-fabs(agreement))
            loss += cost * (log1p(odds) + (fabs(agreement) - agreement) / 2)
            slope = -sign * cost * max(odds, <double>(agreement < 0)) / (1 + odds)
            self.shape[example - self.first] = cost * odds / ((1 + odds) * (1 + odds))
            add_row(self.table, 1, row, slope)
            slopes += slope
        self.table[<size_t>BIAS_ID].result += self.bias * slopes
        return loss

    cdef void binary_product(self) noexcept nogil:
        cdef double amount, amounts = 0, constant = self.bias * self.table[<size_t>BIAS_ID].given
        cdef size_t example
        cdef Row row
        for example in range(self.first, self.end):
            row = self.next_row(example)
            amount = self.shape[example - self.first] * (constant + row_dot(self.table, 1, row))
            add_row(self.table, 1, row, amount)
            amounts += amount
        self.table[<size_t>BIAS_ID].result += self.bias * amounts

    cdef inline void find_margins(self, Row row) noexcept nogil:
        cdef size_t i, k, width = self.width
        cdef double* margins = &self.margins[0]
        cdef double value
        for k in range(width):
            margins[k] = self.bias * self.table[BIAS_ID * width + k].given
        for i in range(row.length):
            value = row.values[i] if row.values else 1
            for k in range(width):
                margins[k] += value * self.table[row.features[i] * width + k].given

    cdef inline void add_margins(self, Row row) noexcept nogil:
        """Adds the row times `margins`, which by now hold each label's amount."""
        cdef size_t i, k, width = self.width
        cdef const double* amounts = &self.margins[0]
        cdef double value
        for k in range(width):
            self.table[BIAS_ID * width + k].result += self.bias * amounts[k]
        for i in range(row.length):
            value = row.values[i] if row.values else 1
            for k in range(width):
                self.table[row.features[i] * width + k].result += value * amounts[k]

    cdef double multinomial_gradient(self) noexcept nogil:
        cdef double largest, right, total, cost, loss = 0
        cdef double* margins = &self.margins[0]
        cdef size_t example, label, k, width = self.width
        cdef Row row
        for example in range(self.first, self.end):
            row, cost, label = self.next_row(example), self.cost(example), self.examples.label(example)
            self.find_margins(row)
            largest = right = margins[label]
            for k in range(width):
                largest = max(largest, margins[k])
            total = 0
            for k in range(width):
                margins[k] = exp(margins[k] - largest)
                total += margins[k]
            loss += cost * (largest - right + log(total))
            for k in range(width):
                self.shape[(example - self.first) * width + k] = margins[k] / total
                margins[k] = cost * (margins[k] / total - (k == label))
            self.add_margins(row)
        return loss

    cdef void multinomial_product(self) noexcept nogil:
        cdef double mean, mass, cost
        cdef double* margins = &self.margins[0]
        cdef const float* probabilities
        cdef size_t example, k, width = self.width
        cdef Row row
        for example in range(self.first, self.end):
            row, cost = self.next_row(example), self.cost(example)
            probabilities = &self.shape[(example - self.first) * width]
            self.find_margins(row)
            mean = mass = 0
            for k in range(width):
                mean += probabilities[k] * margins[k]
                mass += probabilities[k]  # not quite 1 in single precision, and the product must stay positive
            mean /= mass
            for k in range(width):
                margins[k] = cost * probabilities[k] * (margins[k] - mean)
            self.add_margins(row)


def dot(const double[::1] first, const double[::1] second):
    """In one fixed order, unlike BLAS: ranks on different processors must take the same branches."""
    cdef double sums[LANES]
    cdef size_t i, k, count = len(first)
    with nogil:
        for k in range(LANES):
            sums[k] = 0
        for i in range(count // LANES):
            for k in range(LANES):
                sums[k] += first[i * LANES + k] * second[i * LANES + k]
        for i in range(count // LANES * LANES, count):
            sums[0] += first[i] * second[i]
    return sum(sums)


def add_scaled(double[::1] total, double factor, const double[::1] vector):
    cdef Py_ssize_t i
    with nogil:
        for i in range(len(total)):
            total[i] += factor * vector[i]
