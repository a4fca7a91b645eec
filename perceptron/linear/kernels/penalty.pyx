"""The penalty on the weights, as kernels need it."""

cimport cython
from libc.stdint cimport uint32_t

from perceptron.core.kernels.buffers import zeros
from perceptron.data.kernels.examples cimport BIAS_ID


def shares_of(shard, const float[::1] counts):
    """Returns, for each feature of the model, the share of the rows with it that are in this shard.

    No job sees all the weights. So a sum over them is made by the steps, each of which adds its share of each term.
    """
    cdef const uint32_t[::1] rows = shard.index.rows, ids = shard.ids
    cdef const float[::1] own_counts = shard.counts
    cdef double[::1] shares = zeros("d", len(counts))
    cdef double row_count = shard.example_count
    cdef size_t i, limit = len(counts)
    with nogil:
        for i in range(<size_t>len(rows)):
            if rows[i] < limit and counts[rows[i]]:
                shares[rows[i]] = (row_count if ids[i] == BIAS_ID else own_counts[i]) / counts[rows[i]]
    return shares.base


@cython.final
cdef class Penalty:
    """For each weight w it is (strength * l2 + stiffness) * (w - centre)^2 / 2 + strength * l1 * |w|.

    A feature's `width` weights have one strength, which is 0 for a free intercept. Stiffnesses and centres are the
    memory of older data, or None.
    """

    def __init__(self, double l1, double l2, strengths, size_t width, stiffnesses=None, centres=None):
        self.l1, self.l2, self.strengths, self.width = l1, l2, strengths, width
        self.has_memory = centres is not None
        if self.has_memory:
            self.stiffnesses, self.centres = stiffnesses, centres
            self.check_size(len(stiffnesses))
            self.check_size(len(centres))

    cdef int check_size(self, size_t weight_count) except -1:
        if weight_count != len(self.strengths) * self.width:
            raise ValueError("the columns do not all have the shape [features, width]")
        return 0

    def along(
        self, const float[::1] anchor, const float[::1] weight, const float[::1] gradient, const double[::1] shares
    ):
        """Returns these shares of the penalty at the anchor, of that at the weights, and of the objective's slope on
        the way from the one to the other. `gradient` is that of the loss at the anchor.
        """
        for size in len(anchor), len(weight), len(gradient), len(shares) * self.width:
            self.check_size(size)
        cdef double at_anchor = 0, at_weight = 0, slope = 0, move
        cdef size_t row, at
        with nogil:
            for row in range(<size_t>len(shares)):
                if not shares[row]:
                    continue
                for at in range(row * self.width, (row + 1) * self.width):
                    move = <double>weight[at] - anchor[at]
                    at_anchor += shares[row] * self.value_at(row, at, anchor[at])
                    at_weight += shares[row] * self.value_at(row, at, weight[at])
                    slope += shares[row] * move * (gradient[at] + self.slope_at(row, at, anchor[at]))
                    slope += shares[row] * self.l1_of(row) * (fabs(weight[at]) - fabs(anchor[at]))
        return at_anchor, at_weight, slope
