"""Passes over some rows that sum a loss, its gradient, and products with its Hessian, for the exact solvers.

Every vector is [features, width], in the order of the model's rows. The penalty is not included.
"""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport uint32_t

from perceptron.core.kernels.buffers cimport NONE, Buffer, prefetch
from perceptron.data.kernels.examples cimport BIAS_ID, Examples
from perceptron.linear.kernels.losses cimport Loss
from perceptron.linear.kernels.sparse_row cimport SparseRow, sparse_row, value_at

from perceptron.core.kernels.buffers import zeros

# How far ahead of their use entries are prefetched.
cdef enum:
    ROWS_AHEAD = 4
    FEATURES_AHEAD = 32

# A row is certain if the slope of its loss is under this share of a usual curvature.
cdef double CERTAINTY = 1e-5

# A pass reads the one and writes the other at the same time, so they share a cache line.
cdef struct Entry:
    double operand
    double result


@cython.final
cdef class RowPasses:
    """Passes over the rows `first` to `end` of a shard. Each leaves its result here, for `add_result` to collect."""

    cdef Examples examples
    cdef size_t first, end, width
    cdef Loss loss
    cdef double bias
    cdef Buffer memory
    cdef Entry* table             # [features, width], by local id
    cdef float[::1] curvatures    # [end - first, width]: what the loss left at the last call of `gradient`
    cdef double[::1] margins      # [width]: the current row times the operand
    cdef double[::1] multipliers  # [width]: how many times the current row is added to the result

    def __init__(self, shard, size_t first, size_t end, Loss loss not None, double bias):
        self.examples = Examples(shard)
        if not first <= end <= self.examples.count:
            raise ValueError("the shard lacks some of these rows")
        self.first = first
        self.end = end
        self.loss = loss
        self.width = loss.width
        self.bias = bias
        self.memory = Buffer()
        self.table = <Entry*>self.memory.append_zeros(self.examples.feature_count * self.width * sizeof(Entry))
        self.curvatures = zeros("f", (end - first) * self.width)
        self.margins = zeros("d", self.width)
        self.multipliers = zeros("d", self.width)

    def gradient(self, const double[::1] weights):
        """Computes the gradient, and returns the loss. Later passes use the Hessian at these weights."""
        cdef double loss
        with nogil:
            self.load(&weights[0])
            if self.loss.is_scalar:
                loss = self.scalar_gradient()
            else:
                loss = self.vector_gradient()
        return loss

    def hessian_product(self, const double[::1] vector):
        """Computes the Hessian times the vector."""
        with nogil:
            self.load(&vector[0])
            if self.loss.is_scalar:
                self.scalar_product()
            else:
                self.vector_product()

    def hessian_diagonal(self):
        """Computes the diagonal of the Hessian."""
        cdef double* diagonal = &self.multipliers[0]
        cdef size_t example, i, k, width = self.width
        cdef SparseRow row
        with nogil:
            for i in range(self.examples.feature_count * width):
                self.table[i].result = 0
            for example in range(self.first, self.end):
                row = self.read_row(example, width)
                if self.loss.is_scalar:
                    diagonal[0] = self.curvature_of(example)[0]
                else:
                    self.loss.hessian_diagonal(self.examples, example, self.curvature_of(example), diagonal)
                for k in range(width):
                    self.table[BIAS_ID * width + k].result += diagonal[k] * self.bias * self.bias
                    add_squared_row(self.table + k, width, row, diagonal[k])

    def add_hessian(self, double[:, ::1] total):
        """Adds the whole Hessian to `total`."""
        cdef uint32_t[::1] model_rows = self.examples.rows_by_id()
        cdef double* curvatures = &self.multipliers[0]
        cdef double* line
        cdef size_t example, i, j, k, first, width = self.width
        cdef double value
        cdef SparseRow row
        with nogil:
            for example in range(self.first, self.end):
                row = sparse_row(self.examples, example)
                for k in range(width):
                    self.find_curvatures(example, k, curvatures)
                    for i in range(row.length + 1):  # the last is the bias
                        first = model_rows[row.features[i] if i < row.length else BIAS_ID]
                        if first == NONE:
                            continue
                        line = &total[first * width + k, 0]
                        value = value_at(row, i) if i < row.length else self.bias
                        add_multiple(line, model_rows[BIAS_ID], value * self.bias, curvatures, width)
                        for j in range(row.length):
                            add_multiple(line, model_rows[row.features[j]], value * value_at(row, j), curvatures, width)

    cdef inline void find_curvatures(self, size_t example, size_t k, double* curvatures) noexcept nogil:
        """Fills in the second derivatives of the example's loss by its k-th margin and each margin."""
        cdef size_t other
        if self.loss.is_scalar:
            curvatures[0] = self.curvature_of(example)[0]
            return
        for other in range(self.width):
            self.margins[other] = other == k
        self.loss.hessian_product(self.examples, example, self.curvature_of(example), &self.margins[0], curvatures)

    def forget_certain_rows(self):
        """Takes out of the Hessian each outcome that a row lacks, and that its scores rule out. Returns how many.

        It must come right after `gradient`. The outcomes of a count are 0 and more, and only the latter can be ruled out.
        """
        cdef double* margins = &self.margins[0]
        cdef double* slopes = &self.multipliers[0]
        cdef double negligible
        cdef size_t example, k, count = 0
        with nogil:
            for example in range(self.first, self.end):
                if self.examples.targets and self.examples.targets[example]:
                    continue
                self.find_margins(sparse_row(self.examples, example), margins)
                self.loss.differentiate(self.examples, example, margins, slopes, self.curvature_of(example))
                negligible = self.loss.initial_curvature(self.examples, example, CERTAINTY)
                for k in range(self.width):
                    if fabs(slopes[k]) <= negligible and not (self.loss.is_coupled and k == self.examples.label(example)):
                        self.curvature_of(example)[k] = 0
                        count += 1
        return count

    def add_result(self, double[::1] total):
        """Adds the result of the last pass to `total`."""
        cdef size_t i, k, model_row, width = self.width
        cdef const Entry* entries
        with nogil:
            for i in range(self.examples.feature_count):
                entries = self.entries_of_key(i)
                model_row = self.examples.rows[i]
                if model_row != NONE:
                    for k in range(width):
                        total[model_row * width + k] += entries[k].result

    cdef void load(self, const double* vector) noexcept nogil:
        """Makes the vector the operand, and clears the result."""
        cdef size_t i, k, model_row, width = self.width
        cdef Entry* entries
        for i in range(self.examples.feature_count):
            entries = self.entries_of_key(i)
            model_row = self.examples.rows[i]
            for k in range(width):
                entries[k].operand = 0 if model_row == NONE else vector[model_row * width + k]
                entries[k].result = 0

    cdef inline Entry* entries_of_key(self, size_t i) noexcept nogil:
        """Returns the entries of the shard's i-th key, and prefetches those of a later one."""
        if i + FEATURES_AHEAD < self.examples.feature_count:
            prefetch(self.table + self.examples.ids[i + FEATURES_AHEAD] * self.width)
        return self.table + self.examples.ids[i] * self.width

    cdef inline SparseRow read_row(self, size_t example, size_t width) noexcept nogil:
        """Returns the example's features, and prefetches the entries of a later example."""
        cdef SparseRow later = sparse_row(self.examples, min(example + ROWS_AHEAD, self.end - 1))
        cdef size_t i
        for i in range(later.length):
            prefetch(self.table + later.features[i] * width)
        return sparse_row(self.examples, example)

    cdef inline float* curvature_of(self, size_t example) noexcept nogil:
        return &self.curvatures[(example - self.first) * self.width]

    cdef double scalar_gradient(self) noexcept nogil:
        cdef Entry* bias_entry = self.table + BIAS_ID
        cdef double intercept = self.bias * bias_entry.operand
        cdef double margin, slope = 0, slope_sum = 0, loss = 0
        cdef size_t example
        cdef SparseRow row
        for example in range(self.first, self.end):
            row = self.read_row(example, 1)
            margin = intercept + dot_row(self.table, row)
            loss += self.loss.differentiate(self.examples, example, &margin, &slope, self.curvature_of(example))
            add_row(self.table, row, slope)
            slope_sum += slope
        bias_entry.result += self.bias * slope_sum
        return loss

    cdef void scalar_product(self) noexcept nogil:
        cdef Entry* bias_entry = self.table + BIAS_ID
        cdef double intercept = self.bias * bias_entry.operand
        cdef double multiplier, multiplier_sum = 0
        cdef size_t example
        cdef SparseRow row
        for example in range(self.first, self.end):
            row = self.read_row(example, 1)
            multiplier = self.curvatures[example - self.first] * (intercept + dot_row(self.table, row))
            add_row(self.table, row, multiplier)
            multiplier_sum += multiplier
        bias_entry.result += self.bias * multiplier_sum

    cdef double vector_gradient(self) noexcept nogil:
        cdef double* margins = &self.margins[0]
        cdef double* slopes = &self.multipliers[0]
        cdef double loss = 0
        cdef size_t example
        cdef SparseRow row
        for example in range(self.first, self.end):
            row = self.read_row(example, self.width)
            self.find_margins(row, margins)
            loss += self.loss.differentiate(self.examples, example, margins, slopes, self.curvature_of(example))
            self.add_multiples(row, slopes)
        return loss

    cdef void vector_product(self) noexcept nogil:
        cdef double* margins = &self.margins[0]
        cdef double* product = &self.multipliers[0]
        cdef size_t example
        cdef SparseRow row
        for example in range(self.first, self.end):
            row = self.read_row(example, self.width)
            self.find_margins(row, margins)
            self.loss.hessian_product(self.examples, example, self.curvature_of(example), margins, product)
            self.add_multiples(row, product)

    cdef inline void find_margins(self, SparseRow row, double* margins) noexcept nogil:
        """Fills in the dot product of the row, bias included, with each column of the operand."""
        cdef size_t i, k, width = self.width
        cdef double value
        for k in range(width):
            margins[k] = self.bias * self.table[BIAS_ID * width + k].operand
        for i in range(row.length):
            value = value_at(row, i)
            for k in range(width):
                margins[k] += value * self.table[row.features[i] * width + k].operand

    cdef inline void add_multiples(self, SparseRow row, const double* multipliers) noexcept nogil:
        """Adds a multiple of the row, bias included, to each column of the result."""
        cdef size_t i, k, width = self.width
        cdef double value
        for k in range(width):
            self.table[BIAS_ID * width + k].result += self.bias * multipliers[k]
        for i in range(row.length):
            value = value_at(row, i)
            for k in range(width):
                self.table[row.features[i] * width + k].result += value * multipliers[k]


cdef inline void add_multiple(
    double* line, uint32_t model_row, double factor, const double* values, size_t width
) noexcept nogil:
    """Adds a multiple of the values to one feature's part of a vector, unless the feature is not trained."""
    cdef size_t k
    if model_row != NONE:
        for k in range(width):
            line[model_row * width + k] += factor * values[k]


cdef inline double dot_row(const Entry* table, SparseRow row) noexcept nogil:
    """Returns the dot product of the row with the operand of a table of width 1."""
    cdef double total = 0
    cdef size_t i
    if row.values:
        for i in range(row.length):
            total += row.values[i] * table[row.features[i]].operand
        return total
    # With two sums, an addition need not wait for the one before it.
    cdef double even = 0, odd = 0
    for i in range(row.length // 2):
        even += table[row.features[2 * i]].operand
        odd += table[row.features[2 * i + 1]].operand
    total = even + odd
    if row.length % 2:
        total += table[row.features[row.length - 1]].operand
    return total


cdef inline void add_row(Entry* table, SparseRow row, double multiplier) noexcept nogil:
    """Adds a multiple of the row to the result of a table of width 1."""
    cdef size_t i
    if row.values:
        for i in range(row.length):
            table[row.features[i]].result += multiplier * row.values[i]
    else:
        for i in range(row.length):
            table[row.features[i]].result += multiplier


cdef inline void add_squared_row(Entry* column, size_t width, SparseRow row, double multiplier) noexcept nogil:
    """Adds a multiple of the squares of the row's values to one column of the result."""
    cdef size_t i
    if row.values:
        for i in range(row.length):
            column[row.features[i] * width].result += multiplier * row.values[i] * row.values[i]
    else:
        for i in range(row.length):
            column[row.features[i] * width].result += multiplier
