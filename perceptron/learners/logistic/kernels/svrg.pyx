"""One epoch of sparse SVRG (stochastic variance-reduced gradient) on a shard, and the mixing of the shards' results.

The objective is a loss (losses.pyx) summed over the rows, plus a penalty (penalty.pyx). The anchor is the weights that
the previous round began with, because that round summed the loss's exact gradient G there. A row with values x moves
the weight w of each of its features twice:

    w -= step * (G + penalty'(w)) / count           its share of the gradient of the whole objective
    w -= step * (loss'(w) - loss'(anchor)) * x      what has changed since the anchor, as far as this row can tell

Here `count` is how many rows have the feature. Both moves vanish at the optimum, so steps need not shrink and shards
do not drift apart. The second is implicit: loss'(w) is the slope after the step, so the step cannot overshoot at any
scale. Until there is an anchor, G and loss'(anchor) are 0, which is plain stochastic gradient descent.

Each weight has its own step size, which falls as its damped curvature rises.

An L1 penalty stops the first move at 0, but the second move and the mix would leave few weights exactly there. So the
mix sets a weight to 0 if the round's exact gradient says that it belongs there, and it then sits out the epochs.
"""

cimport cython
from libc.math cimport fabs, sqrt
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from perceptron.core.kernels.buffers cimport NONE, Buffer, prefetch
from perceptron.core.kernels.keytable cimport KeyTable
from perceptron.core.kernels.search cimport seek
from perceptron.data.kernels.examples cimport BIAS_ID, Examples
from perceptron.linear.kernels.addresses cimport column_of, make_cell, row_of
from perceptron.linear.kernels.losses cimport Loss, Margins, Update
from perceptron.linear.kernels.penalty cimport Penalty, Strengths, penalised_step
from perceptron.linear.kernels.sparse_row cimport SparseRow, sparse_row, value_at

from perceptron.core.kernels.buffers import zeros
from perceptron.core.kernels.hashing import permutation

# These four come from a search on the training objective of a dozen data sets. It is flat around these values.
# The first two are in units of `Round.unit`.
# Added to every damped curvature. With only the penalty's, rare features swing from round to round.
cdef double BASE_CURVATURE = 2
# The damped curvature at which a weight gets half of the momentum. One that takes long steps needs none.
cdef double HALF_MOMENTUM_AT = 8
# The least share of its curvature that a weight keeps. Curvature vanishes on well-fitted rows, and steps must not leap.
cdef double CURVATURE_KEPT = 0.3
# A row with this many features has its curvature counted as it is.
cdef double USUAL_ROW_LENGTH = 30
# The intercept has no penalty, so where C is small the usual base would hold it still. Its own is at most this many
# times its curvature, and at least a tiny share of the usual one.
cdef double INTERCEPT_BASE = 4
cdef double LEAST_INTERCEPT_SHARE = 1e-9
# The memory's slope is taken once a round. Counting its stiffness this many times keeps momentum from overshooting.
cdef double STIFFNESS_MARGIN = 2

cdef enum:
    CACHE_LINE = 64
    # How many rows ahead each of these is prefetched. A row's offset leads to its features, and those to its weights.
    OFFSETS_AHEAD = 12
    FEATURES_AHEAD = 6
    WEIGHTS_AHEAD = 2
    # The same for a loop over the shard's keys.
    KEYS_AHEAD = 48
    # The runs of consecutive rows that `row_order` shuffles.
    LONGEST_RUN = 32
    FEWEST_RUNS = 4096

# All that a row needs to know of one weight, in half a cache line.
cdef struct Weight:
    float current
    float mixed            # the model's weight, as the round began
    float anchor
    float step
    float step_per_row     # step / count
    float anchor_gradient  # G, and the slope of any memory
    float gradient         # of the shard's loss at `mixed`
    float curvature        # likewise

# What an epoch reports of one weight. The mix gets the sum of these over the shards.
cdef struct Change:
    float moved
    float gradient
    float curvature

cdef struct Bias:  # the constant feature
    float value
    Strengths strengths

CHANGE_WIDTH = sizeof(Change) // sizeof(float)


def curvature_scale_of(double row_length):
    """Returns how many times the curvature of such a row counts."""
    return sqrt((row_length + 1) / USUAL_ROW_LENGTH)


def row_order(size_t count, uint64_t seed):
    """Returns a shuffle. A large shard keeps short runs of rows together, as their rare features are near in memory."""
    cdef size_t run_length = max(<size_t>1, min(count // FEWEST_RUNS, <size_t>LONGEST_RUN))
    cdef size_t run_count = (count + run_length - 1) // run_length
    cdef const uint32_t[::1] runs = permutation(run_count, seed)
    result = zeros("I", count)
    cdef uint32_t[::1] order = result
    cdef size_t i, first, row, at = 0
    with nogil:
        for i in range(run_count):
            first = runs[i] * run_length
            for row in range(first, min(first + run_length, count)):
                order[at] = row
                at += 1
    return result


@cython.final
cdef class Round:
    """The state that a round begins with, and the step size and starting point that follow from it for each weight."""

    cdef const float[::1] weight     # [features, width]
    cdef const float[::1] anchor     # [features, width]
    cdef const float[::1] gradient   # [features, width]: of the loss, at the anchor
    cdef const float[::1] curvature  # [features, width]
    cdef const float[::1] counts     # [features]: how many rows have each
    cdef size_t width
    cdef double shards, damping, momentum
    cdef Penalty penalty
    cdef double unit  # of curvature, above 0: about that of the penalty

    def __init__(
        self, weight, anchor, gradient, curvature, counts, size_t width, double shards, double damping, double momentum,
        Penalty penalty not None, double unit,
    ):
        self.penalty = penalty
        self.unit = unit
        self.weight = weight
        self.anchor = anchor
        self.gradient = gradient
        self.curvature = curvature
        self.counts = counts
        self.width = width
        self.shards = shards
        self.damping = damping
        self.momentum = momentum
        cdef Py_ssize_t size = len(self.counts) * width
        if not len(self.weight) == len(self.anchor) == len(self.gradient) == len(self.curvature) == size:
            raise ValueError("the columns do not all have the shape [features, width]")
        if penalty.has_memory and len(penalty.centres) != size:
            raise ValueError("the penalty does not have that shape")

    def mix(self, const uint32_t[::1] rows, const float[::1] values, double overshoot, bint uniform, double growth=1):
        """Takes the sum of the shards' changes to these rows of the model.

        Returns the next round's weight, gradient and curvature. That round's loss is `growth` times this one's.
        """
        cdef size_t i, row, at, size = len(self.weight), width = self.width
        if len(values) * sizeof(float) != len(rows) * width * sizeof(Change):
            raise ValueError("the rows and their changes differ in length")
        cdef float[::1] weight = zeros("f", size)
        cdef float[::1] gradient = zeros("f", size)
        cdef float[::1] curvature = zeros("f", size)
        cdef const Change* change = <const Change*>&values[0]
        cdef double divisor
        cdef float start
        with nogil:
            for at in range(size):
                weight[at] = self.weight[at]
            for i in range(<size_t>len(rows)):
                row = rows[i]
                divisor = self.shards if uniform else self.shards_with(row)
                for at in range(row * width, (row + 1) * width):
                    start = self.starting_weight(at, self.damped(row, self.curvature[at]))
                    weight[at] = start + overshoot * change.moved / divisor
                    if self.penalty.strengths_at(at).l1 and self.belongs_at_zero(at, weight[at], change[0]):
                        weight[at] = 0
                    gradient[at] = growth * change.gradient
                    curvature[at] = growth * max(<double>change.curvature, CURVATURE_KEPT * self.curvature[at])
                    change += 1
        return weight.base, gradient.base, curvature.base

    cdef inline bint belongs_at_zero(self, size_t at, double new_weight, Change change) noexcept nogil:
        """Says whether the weight has crossed 0, or a Newton step on it alone would have stopped there."""
        cdef double old_weight = self.weight[at]
        cdef double slope_at_zero = change.gradient - change.curvature * old_weight + self.penalty.memory_slope(at, 0)
        return new_weight * old_weight < 0 or fabs(slope_at_zero) <= self.penalty.strengths.l1

    cdef inline double shards_with(self, size_t row) noexcept nogil:
        """Returns the most shards that can have a feature. Each steps this many times too far, as the mix divides."""
        return min(<double>self.counts[row], self.shards)

    cdef inline double damped(self, size_t row, double curvature) noexcept nogil:
        """Returns the curvature that sets the size of a weight's steps.

        A feature that a shard sees n times can take sqrt(n) times a Newton step, because its noise averages out.
        """
        return self.damping * curvature * sqrt(self.shards_with(row) / self.counts[row])

    cdef inline double step_size(self, size_t row, size_t at, double curvature, double damped_curvature) noexcept nogil:
        cdef double base = BASE_CURVATURE * self.unit + self.penalty.strengths.l2
        if self.penalty.first_free <= at < self.penalty.end_free:
            base = max(min(base, INTERCEPT_BASE * curvature), LEAST_INTERCEPT_SHARE * base)
        return self.shards_with(row) / (base + STIFFNESS_MARGIN * self.penalty.stiffness_at(at) + damped_curvature)

    cdef inline float starting_weight(self, size_t at, double damped_curvature) noexcept nogil:
        """Returns the weight, moved on by momentum in the direction that the last round took."""
        cdef double half_at = HALF_MOMENTUM_AT * self.unit
        cdef double momentum = self.momentum * (1 - half_at / (half_at + damped_curvature))
        cdef float start = self.weight[at] + momentum * (self.weight[at] - self.anchor[at])
        return 0 if self.penalty.strengths_at(at).l1 and start * self.weight[at] <= 0 else start

    cdef inline Weight trained_weight(self, size_t row, size_t at, double curvature, bint anchored) noexcept nogil:
        """Returns a weight as an epoch starts with it."""
        cdef double damped_curvature = self.damped(row, curvature)
        cdef double step = self.step_size(row, at, curvature, damped_curvature)
        cdef float start = self.starting_weight(at, damped_curvature)
        cdef double gradient = (self.gradient[at] if anchored else 0) + self.penalty.memory_slope(at, start)
        if anchored and self.weight[at] == self.anchor[at] == 0 and fabs(gradient) < self.penalty.strengths_at(at).l1:
            step = 0
        return Weight(
            current=start,
            mixed=self.weight[at],
            anchor=self.anchor[at],
            step=step,
            step_per_row=step / self.counts[row],
            anchor_gradient=gradient,
            gradient=0,
            curvature=0,
        )


@cython.final
cdef class Epoch:
    """One pass over a shard, which can be run once. `anchored` says whether the round's anchor is to be used."""

    cdef Round round
    cdef object shard
    cdef Examples examples
    cdef const float[::1] counts  # [features], by key: how often the shard has each. Only the first round needs them
    cdef Loss loss
    cdef const char* targets  # the loss's, only to be prefetched
    cdef size_t width
    cdef Bias bias
    cdef Strengths strengths
    cdef bint anchored
    cdef Buffer memory
    cdef Weight* table        # [features, width], by local id
    cdef Buffer trained_rows  # uint32 [trained features]: their rows in the model
    cdef Buffer changes       # Change [trained features, width]
    # These are for the current example.
    cdef Buffer margins       # Margins [width]
    cdef Buffer updates       # Update [width]
    cdef Buffer scratch       # double [loss.scratch_size]

    def __init__(self, Round round not None, shard, Loss loss not None, float bias, bint anchored):
        if loss.width != round.width:
            raise ValueError("the loss and the round differ in width")
        self.round = round
        self.shard = shard
        self.examples = Examples(shard)
        self.loss = loss
        self.targets = <const char*>loss.targets(self.examples)
        self.width = loss.width
        self.bias = bias_in(round, bias)
        self.strengths = round.penalty.strengths
        self.anchored = anchored
        cdef size_t size = self.examples.feature_count * self.width
        self.memory = Buffer()
        with nogil:
            self.table = <Weight*>self.memory.append_zeros(size * sizeof(Weight))
        self.trained_rows = Buffer(4 * self.examples.feature_count)
        self.changes = Buffer(size * sizeof(Change))
        self.margins = Buffer(self.width * sizeof(Margins))
        self.updates = Buffer(self.width * sizeof(Update))
        self.scratch = Buffer(loss.scratch_size * sizeof(double))

    def run(self, const uint32_t[::1] order, bint first):
        """Trains on the examples in this order.

        Returns the model's rows that it trained, their changes, and the loss at the weights that the round began with.
        In the `first` round on a data set no curvature is known yet, so the shard estimates it.
        """
        cdef double loss = 0
        if first:
            self.counts = self.shard.counts
        if len(order):
            with nogil:
                if first:
                    self.estimate_curvature()
                self.load_weights(first)
                loss = self.train(&order[0], len(order))
                self.collect_changes()
        return self.trained_rows.view("I"), self.changes.view("f"), loss

    cdef void estimate_curvature(self) noexcept nogil:
        """Sums the loss's guess at the curvature, in the first weight of each feature."""
        cdef size_t example, count = self.examples.count
        cdef double curvature
        cdef SparseRow row
        for example in range(count):
            self.prefetch_weights(min(example + WEIGHTS_AHEAD, count - 1), self.width)
            row = sparse_row(self.examples, example)
            curvature = self.loss.initial_curvature(self.examples, example, curvature_scale(row))
            update_column(self.table, self.width, row, self.bias.value, Update(0, curvature, 0))

    cdef int load_weights(self, bint first) except -1 nogil:
        cdef size_t i, k, row, width = self.width
        cdef Weight* weights
        cdef float value
        for i in range(self.examples.feature_count):
            weights = self.weights_of_key(i)
            row = self.examples.rows[i]
            if self.is_trained(row):
                self.load_trained(i, weights, first)
            elif row != NONE:
                # Its step size stays 0.
                for k in range(width):
                    value = self.round.weight[row * width + k]
                    weights[k].current = weights[k].mixed = weights[k].anchor = value
        return 0

    cdef inline int load_trained(self, size_t i, Weight* weights, bint first) except -1 nogil:
        """Readies the weights of the shard's i-th key, and begins their changes."""
        cdef size_t k, at, row = self.examples.rows[i], width = self.width
        cdef double count_in_shard, curvature, estimate = 0
        cdef Change* changes = <Change*>self.changes.extend(width * sizeof(Change))
        self.trained_rows.append32(row)
        if first:
            # Scale the shard's estimate up to all of the data.
            count_in_shard = self.examples.count if self.examples.ids[i] == BIAS_ID else self.counts[i]
            estimate = weights[0].curvature * (self.round.counts[row] / count_in_shard)
        for k in range(width):
            at = row * width + k
            curvature = estimate if first else self.round.curvature[at]
            weights[k] = self.round.trained_weight(row, at, curvature, self.anchored)
            changes[k].moved = -weights[k].current  # `collect_changes` adds where the weight ends.
        return 0

    cdef double train(self, const uint32_t* order, size_t count) noexcept nogil:
        cdef double loss = 0
        cdef size_t i
        for i in range(count):
            if i + OFFSETS_AHEAD < count:
                self.prefetch_rows(order + i)
            if self.width == 1:  # With a constant width, the compiler drops the loops and the multiplications.
                loss += self.learn(order[i], 1)
            else:
                loss += self.learn(order[i], self.width)
        return loss

    cdef inline double learn(self, size_t example, size_t width) noexcept nogil:
        """Makes both moves for one example, and returns its loss."""
        cdef SparseRow row = sparse_row(self.examples, example)
        cdef Margins* margins = <Margins*>self.margins.data
        cdef Update* updates = <Update*>self.updates.data
        cdef double* scratch = <double*>self.scratch.data
        cdef size_t k
        for k in range(width):
            margins[k] = step_and_score_column(self.table + k, width, row, self.bias, self.strengths)
        cdef double loss = self.loss.implicit_step(
            self.examples, example, margins, self.anchored, curvature_scale(row), updates, scratch
        )
        for k in range(width):
            update_column(self.table + k, width, row, self.bias.value, updates[k])
        return loss

    cdef void collect_changes(self) noexcept nogil:
        cdef Change* change = <Change*>self.changes.data
        cdef const Weight* weights
        cdef size_t i, k
        for i in range(self.examples.feature_count):
            weights = self.weights_of_key(i)
            if not self.is_trained(self.examples.rows[i]):
                continue
            for k in range(self.width):
                change.moved += weights[k].current
                change.gradient = weights[k].gradient
                change.curvature = weights[k].curvature
                change += 1

    cdef inline bint is_trained(self, size_t row) noexcept nogil:
        """Says whether a row of the model may move. A feature too rare in this data keeps the weight it came with."""
        return row != NONE and self.round.counts[row] > 0

    cdef inline Weight* weights_of_key(self, size_t i) noexcept nogil:
        """Returns the weights of the shard's i-th key, and prefetches those of a later one."""
        if i + KEYS_AHEAD < self.examples.feature_count:
            prefetch(self.table + self.examples.ids[i + KEYS_AHEAD] * self.width)
        return self.table + self.examples.ids[i] * self.width

    cdef inline void prefetch_rows(self, const uint32_t* upcoming) noexcept nogil:
        """Prefetches for the examples that come next. `upcoming` must have more than OFFSETS_AHEAD of them."""
        cdef size_t line, example = upcoming[OFFSETS_AHEAD]
        prefetch(self.examples.offsets + example)
        prefetch(self.targets + example * self.loss.target_bytes)
        if self.examples.weights:
            prefetch(self.examples.weights + example)
        cdef SparseRow row = sparse_row(self.examples, upcoming[FEATURES_AHEAD])
        for line in range(4 * row.length // CACHE_LINE + 2):
            prefetch(<const char*>row.features + line * CACHE_LINE)
            if row.values:
                prefetch(<const char*>row.values + line * CACHE_LINE)
        if self.width == 1:
            self.prefetch_weights(upcoming[WEIGHTS_AHEAD], 1)
        else:
            self.prefetch_weights(upcoming[WEIGHTS_AHEAD], self.width)

    cdef inline void prefetch_weights(self, size_t example, size_t width) noexcept nogil:
        cdef SparseRow row = sparse_row(self.examples, example)
        cdef size_t i
        for i in range(row.length):
            prefetch(self.table + row.features[i] * width)


cdef Bias bias_in(Round round, float value):
    cdef Penalty penalty = round.penalty
    return Bias(value, penalty.strengths_at(penalty.first_free))


cdef inline double curvature_scale(SparseRow row) noexcept nogil:
    """Returns how many times a row's curvature counts. Its features all move at once, so more must each move less."""
    return sqrt((row.length + 1) / USUAL_ROW_LENGTH)


cdef inline Margins step_and_score_column(
    Weight* column, size_t width, SparseRow row, Bias bias, Strengths strengths
) noexcept nogil:
    """Makes the first move in one column of the table, and returns the row's margins after it."""
    cdef Margins margins = Margins(0, 0, 0, 0)
    cdef size_t i
    step_and_score(column + BIAS_ID * width, bias.value, bias.strengths, &margins)
    for i in range(row.length):
        step_and_score(column + row.features[i] * width, value_at(row, i), strengths, &margins)
    return margins


cdef inline void step_and_score(Weight* weight, float value, Strengths strengths, Margins* margins) noexcept nogil:
    weight.current = penalised_step(weight.current, weight.step_per_row, weight.anchor_gradient, strengths)
    margins.current += value * weight.current
    margins.mixed += value * weight.mixed
    margins.anchor += value * weight.anchor
    margins.sensitivity += value * value * weight.step


cdef inline void update_column(Weight* column, size_t width, SparseRow row, float bias, Update update) noexcept nogil:
    """Makes the second move in one column of the table, and adds the row's gradient and curvature."""
    cdef size_t i
    update_weight(column + BIAS_ID * width, bias, update)
    for i in range(row.length):
        update_weight(column + row.features[i] * width, value_at(row, i), update)


cdef inline void update_weight(Weight* weight, float value, Update update) noexcept nogil:
    weight.current -= weight.step * value * update.descent
    weight.gradient += value * update.gradient
    weight.curvature += value * value * update.curvature


include "svrg_sparse.pxi"
