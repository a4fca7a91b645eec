"""The sums over weights and over rows from which the strengths are learned. ../strengths.py says how."""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from perceptron.core.kernels.buffers cimport NONE, Buffer
from perceptron.core.kernels.search cimport seek
from perceptron.data.kernels.examples cimport BIAS_ID, Examples
from perceptron.linear.kernels.addresses cimport column_of, make_cell, row_of
from perceptron.linear.kernels.losses cimport Loss, Margins, Update, curvature_scale
from perceptron.linear.kernels.penalty cimport Penalty
from perceptron.linear.kernels.shares cimport Share, Shares
from perceptron.linear.kernels.sketch cimport INTERCEPT, SKETCH_SIZE, SLOTS, add_to_sketch, add_to_slots
from perceptron.linear.kernels.sparse_row cimport SparseRow, sparse_row, value_at

from perceptron.core.kernels.buffers import array_of, zeros

cdef struct FieldSums:
    double size       # of its weights: l2 w^2 + l1 |w|
    double effective  # how far the data, and not the penalty, decides each: from 0 to 1
    double decided    # the squares of those
    double effect     # w^2 times the curvature
    double dense_effective     # the part of `effective` that is of dense features
    double sketched_effective  # the part of that in the sketched column, without any memory
    double sketched_count      # how many weights that is

cdef struct ColumnSums:  # of a field's weights for one label
    double moment  # w times the curvature
    double curvature

cdef struct RowSums:
    double squared_slopes  # of the loss
    double bend            # its second derivatives
    double spare_bend      # what is left of those once a row's own weights have adapted to it
    double curvature       # what mixing takes for them

FIELD_SUMS_WIDTH = sizeof(FieldSums) // sizeof(double)
ROW_SUMS_WIDTH = sizeof(RowSums) // sizeof(double)


@cython.final
cdef class Fit:
    """Weights near the minimum of an objective. `discount` times a curvature is how firmly the data holds the weight.

    The columns are [features, width]. With `cells`, they are [cells], and so are the counts and the strengths.
    Without a `SketchPlan`, no feature is dense.
    """

    cdef const float[::1] weight, curvature, counts
    cdef const uint64_t[::1] cells
    cdef Penalty penalty
    cdef double discount, least_dense_count
    cdef size_t sketched_column, stride
    cdef const uint64_t[::1] own_slots

    def __init__(self, weight, curvature, counts, Penalty penalty not None, double discount, cells=None, plan=None):
        self.weight, self.curvature, self.counts, self.cells = weight, curvature, counts, cells
        self.penalty, self.discount = penalty, discount
        self.least_dense_count, self.sketched_column = (plan.least_dense_count, plan.column) if plan else (INFINITY, 0)
        self.stride, self.own_slots = plan.stride if plan else 1, array_of("Q", plan.own_slots if plan else [])
        if len(self.own_slots) > SLOTS or not self.stride:
            raise ValueError("the plan does not fit the sketch")
        for size in len(weight), len(curvature), len(counts) * penalty.width:
            penalty.check_size(size)
        if cells is not None:
            penalty.check_size(len(cells))

    cdef inline double firmness_at(self, size_t at) noexcept nogil:
        return self.discount * fabs(self.curvature[at]) + self.penalty.stiffness_at(at)

    cdef inline bint is_dense(self, size_t row, size_t at) noexcept nogil:
        """Those that an L1 penalty holds at 0 are left out. With no L2 part, the rest count fully however they overlap."""
        if self.counts[row] < self.least_dense_count or not self.penalty.l2_of(row):
            return False
        return not self.penalty.l1 or self.weight[at] != 0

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
        """Returns each field's `FieldSums`, and after them its `ColumnSums`. Each feature counts by its share."""
        cdef size_t k, at, width = self.penalty.width
        for size in len(fields), shares.row_count:
            self.penalty.check_size(size * width)
        cdef size_t doubles = (sizeof(FieldSums) + width * sizeof(ColumnSums)) // sizeof(double)
        cdef double[::1] result = zeros("d", field_count * doubles)
        cdef FieldSums* sums
        cdef ColumnSums* columns
        cdef Share share
        with nogil:
            for share in shares.items[: shares.count]:
                if fields[share.row] >= field_count:
                    continue
                sums = <FieldSums*>&result[fields[share.row] * doubles]
                columns = <ColumnSums*>(sums + 1)
                for k in range(width):
                    at = share.row * width + k
                    self.add_weight(sums, share, at, k if self.cells is None else column_of(self.cells[at]))
                    if self.cells is None:
                        columns[k].moment += share.amount * self.weight[at] * fabs(self.curvature[at])
                        columns[k].curvature += share.amount * fabs(self.curvature[at])
        return result.base

    cdef inline void add_weight(self, FieldSums* sums, Share share, size_t at, size_t column) noexcept nogil:
        cdef double weight = fabs(self.weight[at]), firmness = self.firmness_at(at), l2 = self.penalty.l2_of(share.row)
        if not firmness or (self.penalty.l1 and not weight):
            return
        cdef double effective = firmness / (firmness + l2)
        sums.size += share.amount * weight * (self.penalty.l2 * weight + self.penalty.l1)
        sums.effective += share.amount * effective
        sums.decided += share.amount * effective * effective
        sums.effect += share.amount * weight * weight * fabs(self.curvature[at])
        if not self.is_dense(share.row, at):
            return
        sums.dense_effective += share.amount * effective
        if column == self.sketched_column:
            firmness = self.discount * fabs(self.curvature[at])
            sums.sketched_effective += share.amount * firmness / (firmness + l2)
            sums.sketched_count += share.amount

    def row_sums(self, shard, Loss loss not None, double bias, bint is_sampled):
        """Returns the `RowSums` and then the sketch. That is estimated from a sample, and so are they if asked."""
        cdef Examples examples = Examples(shard)
        cdef uint32_t[::1] model_rows = examples.rows_by_id()
        cdef size_t i, k, example, width = loss.width, stride = self.stride if is_sampled else 1
        if (self.cells is None and width != self.penalty.width) or self.sketched_column >= width:
            raise ValueError("the loss and the weights differ in width")
        cdef const uint64_t[::1] keys = shard.keys
        cdef uint64_t[::1] keys_by_id = zeros("Q", examples.feature_count)
        cdef Buffer memory = Buffer(width * sizeof(Margins)), answers = Buffer(width * sizeof(Update))
        cdef Buffer scratch = Buffer(loss.scratch_size * sizeof(double))
        cdef Margins* margins = <Margins*>memory.data
        cdef Update* updates = <Update*>answers.data
        cdef double[::1] variances = zeros("d", width), result = zeros("d", ROW_SUMS_WIDTH + SKETCH_SIZE)
        cdef RowSums* sums = <RowSums*>&result[0]
        cdef double[SLOTS + 1] slots
        cdef SparseRow row
        cdef double copies
        with nogil:
            for i in range(examples.feature_count):
                keys_by_id[examples.ids[i]] = keys[i]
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
                sums.bend += stride * hessian_trace(loss, updates, &variances[0], 0)
                sums.spare_bend += stride * hessian_trace(loss, updates, &variances[0], 1 / copies)
                if example % self.stride:
                    continue
                memset(slots, 0, sizeof(slots))
                self.sketch_feature(model_rows[BIAS_ID], keys_by_id[BIAS_ID], bias, slots)
                for k in range(row.length):
                    self.sketch_feature(model_rows[row.features[k]], keys_by_id[row.features[k]], value_at(row, k), slots)
                add_to_sketch(<double*>(sums + 1), slots, self.stride * bend_of(loss, updates, self.sketched_column))
        return result.base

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

    cdef inline void sketch_feature(self, size_t row, uint64_t key, double value, double* slots) noexcept nogil:
        """Adds its value, in units in which the penalty has a curvature of 1."""
        cdef size_t at = row * self.penalty.width + self.sketched_column
        if row == NONE:
            return
        if self.cells is not None:
            at = seek(&self.cells[0], 0, len(self.cells), make_cell(row, self.sketched_column))
            if at == <size_t>len(self.cells) or self.cells[at] != make_cell(row, self.sketched_column):
                return
            row = at
        if not self.penalty.strengths[row]:
            slots[INTERCEPT] += value
        elif self.is_dense(row, at):
            add_to_slots(slots, self.own_slots, key, value / sqrt(self.penalty.l2_of(row)))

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

    def with_own_dense_weights(self, const float[::1] moved):
        """Takes weights that were moved one by one, and puts back those of dense features, which hold each other."""
        self.penalty.check_size(len(moved))
        cdef float[::1] result = zeros("f", len(moved))
        cdef size_t row, at, width = self.penalty.width
        with nogil:
            for row in range(<size_t>len(self.counts)):
                for at in range(row * width, (row + 1) * width):
                    result[at] = self.weight[at] if self.is_dense(row, at) else moved[at]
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


cdef inline double bend_of(Loss loss, const Update* updates, size_t column) noexcept nogil:
    """Returns the second derivative of a row's loss by one of its margins."""
    cdef double total = 0, bend = updates[column].bend
    cdef size_t k
    for k in range(loss.width):
        total += updates[k].bend
    return bend - bend * bend / total if loss.is_coupled and total else bend


cdef inline double hessian_trace(
    Loss loss, const Update* updates, const double* variances, double scale
) noexcept nogil:
    """Returns that of a row's loss by its margins, if those are free to move with `scale` times these variances."""
    cdef double bend, total = 0, squares = 0
    cdef size_t k
    for k in range(loss.width):
        bend = updates[k].bend / (1 + updates[k].bend * scale * variances[k])
        total += bend
        squares += bend * bend
    return total - squares / total if loss.is_coupled and total else total
