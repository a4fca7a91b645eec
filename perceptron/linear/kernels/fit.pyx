"""The sums over weights and over rows from which the strengths are learned. ../strengths.py says how."""

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from perceptron.core.kernels.buffers cimport NONE, Buffer
from perceptron.core.kernels.search cimport seek
from perceptron.data.kernels.examples cimport BIAS_ID, Examples
from perceptron.linear.kernels.addresses cimport column_of, make_cell, row_of
from perceptron.linear.kernels.losses cimport Loss, Margins, Update, curvature_scale
from perceptron.linear.kernels.penalty cimport Penalty
from perceptron.linear.kernels.shares cimport Share, Shares
from perceptron.linear.kernels.sparse_row cimport SparseRow, sparse_row, value_at

from perceptron.core.kernels.buffers import zeros

cdef struct FieldSums:
    double size       # of its weights: l2 w^2 + l1 |w|
    double effective  # how far the data, and not the penalty, decides each: from 0 to 1
    double decided    # the squares of those
    double effect     # w^2 times the curvature

cdef struct RowSums:
    double squared_slopes  # of the loss
    double bend            # its second derivatives
    double spare_bend      # what is left of those once a row's own weights have adapted to it
    double curvature       # what mixing takes for them

FIELD_SUMS_WIDTH = sizeof(FieldSums) // sizeof(double)


@cython.final
cdef class Fit:
    """Weights near the minimum of an objective. `discount` times a curvature is how firmly the data holds the weight.

    The columns are [features, width]. With `cells`, they are [cells], and so are the counts and the strengths.
    """

    cdef const float[::1] weight, curvature, counts
    cdef const uint64_t[::1] cells
    cdef Penalty penalty
    cdef double discount

    def __init__(self, weight, curvature, counts, Penalty penalty not None, double discount, cells=None):
        self.weight, self.curvature, self.counts, self.cells = weight, curvature, counts, cells
        self.penalty, self.discount = penalty, discount
        for size in len(weight), len(curvature), len(counts) * penalty.width:
            penalty.check_size(size)
        if cells is not None:
            penalty.check_size(len(cells))

    cdef inline double firmness_at(self, size_t at) noexcept nogil:
        return self.discount * fabs(self.curvature[at]) + self.penalty.stiffness_at(at)

    cdef inline double variance_at(self, size_t row, size_t at) noexcept nogil:
        """Returns the weight's variance, if one of the rows that have its feature is left out."""
        cdef double precision = self.penalty.bend_at(row, at)
        if not self.counts[row]:
            return 0
        if self.penalty.l1_of(row):
            precision += self.penalty.l1_of(row) / fabs(self.weight[at]) if self.weight[at] else INFINITY
        precision += self.discount * fabs(self.curvature[at]) * (1 - 1 / self.counts[row])
        return 1 / precision if precision else 0

    def variances(self):
        """Returns those of all the weights."""
        cdef float[::1] variances = zeros("f", len(self.weight))
        cdef size_t at
        with nogil:
            for at in range(<size_t>len(variances)):
                variances[at] = self.variance_at(at // self.penalty.width, at)
        return variances.base

    def field_sums(self, const uint32_t[::1] fields, size_t field_count, Shares shares not None):
        """Returns [field_count, FIELD_SUMS_WIDTH], in which each feature counts by its share."""
        cdef size_t at, width = self.penalty.width
        for size in len(fields), shares.row_count:
            self.penalty.check_size(size * width)
        cdef double[::1] result = zeros("d", field_count * FIELD_SUMS_WIDTH)
        cdef FieldSums* sums
        cdef double weight, effective
        cdef Share share
        with nogil:
            for share in shares.items[: shares.count]:
                if fields[share.row] >= field_count:
                    continue
                sums = <FieldSums*>&result[0] + fields[share.row]
                for at in range(share.row * width, (share.row + 1) * width):
                    weight, effective = fabs(self.weight[at]), self.firmness_at(at)
                    if not effective or (self.penalty.l1 and not weight):
                        continue
                    effective /= effective + self.penalty.l2_of(share.row)
                    sums.size += share.amount * weight * (self.penalty.l2 * weight + self.penalty.l1)
                    sums.effective += share.amount * effective
                    sums.decided += share.amount * effective * effective
                    sums.effect += share.amount * weight * weight * fabs(self.curvature[at])
        return result.base

    def row_sums(self, shard, Loss loss not None, double bias, size_t stride):
        """Returns the `RowSums` of every so many rows, each times `stride`."""
        cdef Examples examples = Examples(shard)
        cdef uint32_t[::1] model_rows = examples.rows_by_id()
        cdef size_t i, k, example, width = loss.width
        if self.cells is None and width != self.penalty.width:
            raise ValueError("the loss and the weights differ in width")
        cdef Buffer memory = Buffer(width * sizeof(Margins)), answers = Buffer(width * sizeof(Update))
        cdef Buffer scratch = Buffer(loss.scratch_size * sizeof(double))
        cdef Margins* margins = <Margins*>memory.data
        cdef Update* updates = <Update*>answers.data
        cdef double[::1] variances = zeros("d", width)
        cdef RowSums sums = RowSums(0, 0, 0, 0)
        cdef SparseRow row
        cdef double copies
        with nogil:
            for i in range((examples.count + stride - 1) // stride):
                example = i * stride
                row, copies = sparse_row(examples, example), examples.copies(example)
                memset(margins, 0, width * sizeof(Margins))
                memset(&variances[0], 0, width * sizeof(double))
                self.add_feature(model_rows[BIAS_ID], bias, margins, &variances[0], width)
                for k in range(row.length):
                    self.add_feature(model_rows[row.features[k]], value_at(row, k), margins, &variances[0], width)
                loss.differentiate_portably(examples, example, margins, updates, <double*>scratch.data)
                for k in range(width):
                    sums.squared_slopes += <double>updates[k].gradient * updates[k].gradient * stride / copies
                    sums.curvature += stride * curvature_scale(row.length) * updates[k].curvature
                sums.bend += stride * hessian_trace(updates, width, &variances[0], 0)
                sums.spare_bend += stride * hessian_trace(updates, width, &variances[0], 1 / copies)
        return sums

    cdef inline void add_feature(
        self, uint32_t row, double value, Margins* margins, double* variances, size_t width
    ) noexcept nogil:
        """Adds to a row's margins, and to their variances."""
        cdef size_t k, at
        if row == NONE:
            return
        if self.cells is None:
            for k in range(width):
                margins[k].mixed += value * self.weight[row * width + k]
                variances[k] += value * value * self.variance_at(row, row * width + k)
            return
        at = seek(&self.cells[0], 0, len(self.cells), make_cell(row, 0))
        while at < <size_t>len(self.cells) and row_of(self.cells[at]) == row and column_of(self.cells[at]) < width:
            margins[column_of(self.cells[at])].mixed += value * self.weight[at]
            variances[column_of(self.cells[at])] += value * value * self.variance_at(at, at)
            at += 1

    def rescaled(self, const float[::1] column, const float[::1] strengths):
        """Returns weights as these other strengths would have them, if each could move alone."""
        cdef size_t row, at, width = self.penalty.width
        for size in len(column), len(strengths) * width:
            self.penalty.check_size(size)
        cdef float[::1] result = zeros("f", len(column))
        cdef double firmness, before, after
        with nogil:
            for row in range(<size_t>len(strengths)):
                before, after = self.penalty.l2_of(row), self.penalty.l2 * strengths[row]
                for at in range(row * width, (row + 1) * width):
                    firmness = self.firmness_at(at)
                    result[at] = column[at] if after == before else column[at] * (firmness + before) / (firmness + after)
        return result.base


def with_strengths(const float[::1] strengths, const uint32_t[::1] fields, const float[::1] of_fields):
    """Returns the features' strengths, in which each that belongs to one of these fields has the field's."""
    if len(strengths) != len(fields):
        raise ValueError("the strengths and the fields differ in length")
    cdef float[::1] result = zeros("f", len(strengths))
    cdef size_t row, field_count = len(of_fields)
    with nogil:
        for row in range(<size_t>len(fields)):
            result[row] = of_fields[fields[row]] if fields[row] < field_count else strengths[row]
    return result.base


def fields_in_use(const uint32_t[::1] fields, const float[::1] counts):
    """Returns the fields, with MISSING for each feature that the data lacks."""
    if len(counts) != len(fields):
        raise ValueError("the counts and the fields differ in length")
    cdef uint32_t[::1] result = zeros("I", len(fields))
    cdef size_t row
    with nogil:
        for row in range(<size_t>len(fields)):
            result[row] = fields[row] if counts[row] else NONE
    return result.base


cdef inline double hessian_trace(
    const Update* updates, size_t width, const double* variances, double scale
) noexcept nogil:
    """Returns that of a row's loss by its margins, if those are free to move with `scale` times these variances."""
    cdef double bend, total = 0, squares = 0
    cdef size_t k
    for k in range(width):
        bend = updates[k].bend / (1 + updates[k].bend * scale * variances[k])
        total += bend
        squares += bend * bend
    return total - squares / total if width > 1 and total else total
