"""The penalty on the weights, as kernels need it."""

cimport cython

from perceptron.linear.kernels.shares cimport Share, Shares

from perceptron.core.kernels.buffers import zeros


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

    def along(self, const float[::1] anchor, const float[::1] weight, const float[::1] gradient, Shares shares not None):
        """Returns these shares of the penalty at the anchor, of that at the weights, and of the objective's slope on
        the way from the one to the other. `gradient` is that of the loss at the anchor.
        """
        for size in len(anchor), len(weight), len(gradient), shares.row_count * self.width:
            self.check_size(size)
        cdef double at_anchor = 0, at_weight = 0, slope = 0, move
        cdef size_t at
        cdef Share share
        with nogil:
            for share in shares.items[: shares.count]:
                for at in range(share.row * self.width, (share.row + 1) * self.width):
                    move = <double>weight[at] - anchor[at]
                    at_anchor += share.amount * self.value_at(share.row, at, anchor[at])
                    at_weight += share.amount * self.value_at(share.row, at, weight[at])
                    slope += share.amount * (
                        move * (gradient[at] + self.slope_at(share.row, at, anchor[at]))
                        + self.l1_of(share.row) * (fabs(weight[at]) - fabs(anchor[at]))
                    )
        return at_anchor, at_weight, slope

    def newton_steps(
        self, const float[::1] weight, const float[::1] gradient, const float[::1] curvature, double scale,
        Shares shares not None,
    ):
        """Returns where each weight would go if it alone moved, and the loss had this gradient and `scale` times this
        curvature. Those of the features that have no share are 0.
        """
        for size in len(weight), len(gradient), len(curvature), shares.row_count * self.width:
            self.check_size(size)
        cdef float[::1] result = zeros("f", len(weight))
        cdef double bend, smooth, shrinkage
        cdef size_t at
        cdef Share share
        with nogil:
            for share in shares.items[: shares.count]:
                for at in range(share.row * self.width, (share.row + 1) * self.width):
                    bend = self.bend_at(share.row, at) + scale * curvature[at]
                    if not bend > 0:
                        continue
                    smooth = weight[at] - (gradient[at] + self.slope_at(share.row, at, weight[at])) / bend
                    shrinkage = self.l1_of(share.row) / bend if self.l1 else 0
                    result[at] = smooth - max(min(smooth, shrinkage), -shrinkage)
        return result.base
