"""The Newton step on the block: the commonest features, whose weights depend on each other too much to move alone.

Its unknowns are the moves of the block's weights, and one more: how much of their last move the other weights repeat.
Each shard adds up its part of the equations, allowing for how its own epoch has moved those other weights. The
equations are packed as the rows of the Hessian's lower triangle, and then the gradient.
"""

cimport cython
from libc.stdint cimport uint32_t

from perceptron.core.kernels.buffers cimport NONE, Buffer
from perceptron.data.kernels.examples cimport BIAS_ID, Examples
from perceptron.linear.kernels.losses cimport Loss, Margins, Update
from perceptron.linear.kernels.penalty cimport Penalty
from perceptron.linear.kernels.shares cimport Share, Shares
from perceptron.linear.kernels.sparse_row cimport SparseRow, sparse_row, value_at

from perceptron.core.kernels.buffers import joined, zeros
from perceptron.optimize.kernels.vectors import Cholesky

cdef struct Entry:  # a feature of the current row that is in the block
    size_t place
    double value


@cython.final
cdef class Block:
    """The block of a state whose columns are [features, width]. `places` has each feature's place in it, or NONE."""

    cdef const float[::1] weight, anchor
    cdef const uint32_t[::1] places
    cdef Penalty penalty
    cdef size_t size, width
    cdef size_t last  # the number of the last unknown, which is that of the other weights

    def __init__(self, weight, anchor, places, size_t size, Penalty penalty not None):
        self.weight, self.anchor, self.places, self.penalty = weight, anchor, places, penalty
        self.size, self.width, self.last = size, penalty.width, size * penalty.width
        for length in len(weight), len(anchor), len(places) * self.width:
            penalty.check_size(length)

    def equations(
        self, shard, Loss loss not None, double bias, size_t stride, const float[::1] own_moves,
        const float[::1] own_gradient, Shares shares not None,
    ):
        """Returns the shard's part. Its Hessian is that of every so many rows. `shares` are its shares of the penalty."""
        for length in len(own_moves), len(own_gradient), shares.row_count * self.width:
            self.penalty.check_size(length)
        cdef double[::1] packed = zeros("d", in_triangle(self.last + 1, self.last + 1))
        cdef double* gradient = &packed[in_triangle(self.last + 1, 0)]
        cdef HessianPass rows = HessianPass(self, shard, loss, bias, own_moves)
        cdef size_t k, at, unknown
        cdef double move, slope, bend
        cdef Share share
        with nogil:
            rows.run(&packed[0], stride)
            for share in shares.items[: shares.count]:
                for k in range(self.width):
                    at = share.row * self.width + k
                    unknown, move = self.unknown_of(share.row, k), self.move_of(share.row, at)
                    slope = self.penalty.slope_at(share.row, at, <double>self.weight[at] + own_moves[at])
                    bend = self.penalty.bend_at(share.row, at)
                    gradient[unknown] += move * (own_gradient[at] + share.amount * slope)
                    packed[in_triangle(unknown, unknown)] += share.amount * move * move * bend
        return packed.base

    def solve(self, const double[::1] packed):
        """Returns the Newton step, from the sum of all the shards' equations."""
        cdef size_t i, count = self.last + 1
        if <size_t>len(packed) != in_triangle(count, count):
            raise ValueError("the equations do not fit the block")
        hessian = zeros("d", count * count)
        for i in range(count):
            hessian[i * count : i * count + i + 1] = packed.base[in_triangle(i, 0) : in_triangle(i + 1, 0)]
        cdef double[::1] step = Cholesky(hessian.cast("B").cast("d", (count, count))).solve(packed[len(packed) - count :])
        for i in range(count):
            step[i] = -step[i]
        return step.base

    def stepped(self, mixed, const double[::1] step, double stretch, double repeat):
        """Returns the mixed weights after `stretch` times the step, with `repeat` in place of its last unknown."""
        self.penalty.check_size(len(mixed))
        if <size_t>len(step) <= self.last:
            raise ValueError("the step does not fit the block")
        cdef float[::1] weight = joined([mixed])
        cdef size_t row, k, at, unknown
        with nogil:
            for row in range(<size_t>len(self.places)):
                for k in range(self.width):
                    at, unknown = row * self.width + k, self.unknown_of(row, k)
                    weight[at] += (repeat if unknown == self.last else stretch * step[unknown]) * self.move_of(row, at)
        return weight.base

    cdef inline size_t unknown_of(self, size_t row, size_t k) noexcept nogil:
        return self.places[row] * self.width + k if self.places[row] < self.size else self.last

    cdef inline double move_of(self, size_t row, size_t at) noexcept nogil:
        """Returns how far a weight moves for each unit of its unknown."""
        return 1 if self.places[row] < self.size else <double>self.weight[at] - self.anchor[at]


@cython.final
cdef class HessianPass:
    """Adds up the parts of the equations that need the Hessian of the loss."""

    cdef Block block
    cdef Examples examples
    cdef Loss loss
    cdef double bias
    cdef const float[::1] own_moves
    cdef uint32_t[::1] model_rows  # [features], by local id
    # [size, size, width, width]. A pair of features is added on one side of the diagonal or the other, as it comes.
    cdef double[::1] pairs
    # These are for the current row.
    cdef Buffer entries            # Entry
    cdef Buffer margins            # Margins [width]
    cdef Buffer updates            # Update [width]
    cdef Buffer scratch            # double [loss.scratch_size]
    cdef double[::1] scores        # [width]
    cdef double[::1] last_shifts   # [width]: how far the last move of the other weights has moved those
    cdef double[::1] own_shifts    # [width]: the same for the shard's own epoch
    cdef double[::1] hessian       # [width, width]: of its loss by its scores

    def __init__(self, Block block not None, shard, Loss loss not None, double bias, const float[::1] own_moves):
        if loss.width != block.width:
            raise ValueError("the loss and the block differ in width")
        self.block, self.examples, self.loss, self.bias, self.own_moves = block, Examples(shard), loss, bias, own_moves
        cdef size_t width = block.width
        self.model_rows, self.pairs = self.examples.rows_by_id(), zeros("d", block.last * block.last)
        self.entries, self.margins = Buffer(), Buffer(width * sizeof(Margins))
        self.updates, self.scratch = Buffer(width * sizeof(Update)), Buffer(loss.scratch_size * sizeof(double))
        self.scores, self.last_shifts, self.own_shifts = zeros("d", width), zeros("d", width), zeros("d", width)
        self.hessian = zeros("d", width * width)

    cdef int run(self, double* packed, size_t stride) except -1 nogil:
        cdef size_t i, first, second, k, l, size = self.block.size, width = self.block.width
        cdef size_t sample_size = (self.examples.count + stride - 1) // stride
        cdef double scale = <double>self.examples.count / max(sample_size, <size_t>1)
        for i in range(sample_size):
            if width == 1:  # With a constant width, the compiler drops the loops.
                self.add_row(i * stride, scale, packed, 1)
            else:
                self.add_row(i * stride, scale, packed, width)
        for first in range(size):
            for second in range(first + 1):
                for k in range(width):
                    for l in range(k + 1 if first == second else width):
                        packed[in_triangle(first * width + k, second * width + l)] += (
                            self.pairs[((first * size + second) * width + k) * width + l]
                            + self.pairs[((second * size + first) * width + k) * width + l]
                        )
        return 0

    cdef inline int add_row(self, size_t example, double scale, double* packed, size_t width) except -1 nogil:
        cdef Margins* margins = <Margins*>self.margins.data
        cdef Update* updates = <Update*>self.updates.data
        cdef double* hessian = &self.hessian[0]
        cdef size_t i, k, l, last = self.block.last
        cdef double* last_line = packed + in_triangle(last, 0)
        cdef double* gradient = packed + in_triangle(last + 1, 0)
        cdef double by_own, by_last  # how far those two shifts change the slope of the loss
        self.read_row(example, width)
        cdef const Entry* entries = <Entry*>self.entries.data
        cdef size_t count = self.entries.size // sizeof(Entry)
        for k in range(width):
            margins[k].mixed = self.scores[k]
        self.loss.differentiate_portably(self.examples, example, margins, updates, <double*>self.scratch.data)
        fill_hessian(hessian, updates, scale, width, self.loss.is_coupled)
        for k in range(width):
            by_own = by_last = 0
            for l in range(width):
                by_own += hessian[k * width + l] * self.own_shifts[l]
                by_last += hessian[k * width + l] * self.last_shifts[l]
            gradient[last] += self.last_shifts[k] * by_own
            last_line[last] += self.last_shifts[k] * by_last
            for i in range(count):
                gradient[entries[i].place * width + k] += entries[i].value * by_own
                last_line[entries[i].place * width + k] += entries[i].value * by_last
        add_pairs(&self.pairs[0], self.block.size, entries, count, hessian, width * width)
        return 0

    cdef inline int read_row(self, size_t example, size_t width) except -1 nogil:
        """Fills in its entries, its scores and their shifts."""
        cdef SparseRow row = sparse_row(self.examples, example)
        cdef size_t i, k, at, model_row
        cdef double value
        self.entries.size = 0
        for k in range(width):
            self.scores[k] = self.last_shifts[k] = self.own_shifts[k] = 0
        for i in range(row.length + 1):  # the last is the bias
            model_row = self.model_rows[row.features[i] if i < row.length else BIAS_ID]
            if model_row == NONE:
                continue
            value, at = value_at(row, i) if i < row.length else self.bias, model_row * width
            for k in range(width):
                self.scores[k] += value * self.block.weight[at + k]
            if self.block.places[model_row] < self.block.size:
                (<Entry*>self.entries.extend(sizeof(Entry)))[0] = Entry(self.block.places[model_row], value)
                continue
            for k in range(width):
                self.last_shifts[k] += value * (<double>self.block.weight[at + k] - self.block.anchor[at + k])
                self.own_shifts[k] += value * self.own_moves[at + k]
        return 0


cdef inline size_t in_triangle(size_t line, size_t column) noexcept nogil:
    return line * (line + 1) // 2 + column


cdef inline void fill_hessian(
    double* hessian, const Update* updates, double scale, size_t width, bint is_coupled
) noexcept nogil:
    cdef double total = 0
    cdef size_t k, l
    for k in range(width):
        total += updates[k].bend
    cdef double coupling = scale / total if is_coupled and total else 0
    for k in range(width):
        for l in range(width):
            hessian[k * width + l] = -coupling * updates[k].bend * updates[l].bend
        hessian[k * width + k] += scale * updates[k].bend


cdef inline void add_pairs(
    double* pairs, size_t size, const Entry* entries, size_t count, const double* hessian, size_t area
) noexcept nogil:
    """A feature's pair with itself gets half, since the two sides of the diagonal are added up in the end."""
    cdef size_t i, j, k
    cdef double* line
    cdef double value
    for i in range(count):
        line, value = pairs + entries[i].place * size * area, entries[i].value
        for j in range(i):
            for k in range(area):
                line[entries[j].place * area + k] += value * hessian[k] * entries[j].value
        for k in range(area):
            line[entries[i].place * area + k] += value * hessian[k] * value / 2
