"""One epoch of sparse SVRG (stochastic variance-reduced gradient) on a shard, and the mixing of the shards' results.

The objective is a loss (losses.pyx) summed over the rows, plus a penalty (penalty.pyx). The anchor is the weights that
the last accepted round began with, because it summed the loss's exact gradient G there. A row with values x moves
the weight w of each of its features twice:

    w -= step * (G + penalty'(w)) / count           its share of the gradient of the whole objective
    w -= step * (loss'(w) - loss'(anchor)) * x      what has changed since the anchor, as far as this row can tell

Here `count` is how many rows have the feature. Both moves vanish at the optimum, so steps need not shrink and shards
do not drift apart. The second is implicit: loss'(w) is the slope after the step, so the step cannot overshoot at any
scale. Until there is an anchor, G and loss'(anchor) are 0, which is plain stochastic gradient descent.

Each weight has its own step size, which falls as its damped curvature rises. The weights of the block (block.pyx) take
no such steps.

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
from perceptron.linear.kernels.losses cimport Loss, Margins, Update, curvature_scale
from perceptron.linear.kernels.penalty cimport Penalty
from perceptron.linear.kernels.sparse_row cimport SparseRow, sparse_row, value_at

from perceptron.core.kernels.buffers import joined, zeros
from perceptron.core.kernels.hashing import permutation

# The damped curvature, in units, at which a weight gets half of the momentum. One that takes long steps needs none.
cdef double HALF_MOMENTUM_AT = 8
# Step sizes go by the curvature of the L2 penalty. With little of that, they go by this share of C, or of the strength.
cdef double LEAST_UNIT = 0.1
# The intercept has no penalty, so where C is small the usual base would hold it still. Its own is at most this many
# times its curvature, and at least a tiny share of the usual one.
cdef double INTERCEPT_BASE = 4
cdef double LEAST_INTERCEPT_SHARE = 1e-9
# The memory's slope is taken once a round. Counting its stiffness this many times keeps momentum from overshooting.
cdef double STIFFNESS_MARGIN = 2
# A row's other weights take the same Newton step, so one weight's curvature counts at least this many times in it.
cdef double FRESH_DAMPING = 2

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
    float shrinkage        # step / count, times the strength of the penalty
    float drift            # step / count, times G and the slope of any memory
    float gradient         # of the shard's loss at `mixed`
    float curvature        # likewise

# What an epoch reports of one weight. The mix gets the sum of these over the shards.
cdef struct Change:
    float moved
    float gradient
    float curvature

cdef struct Factors:  # of the penalty
    float l1
    float l2

# Over an epoch's rows, at the weights that the round began with.
cdef struct RowSums:
    double loss
    double squared_slopes
    double curvature

# See ../pace.py.
cdef struct Pace:
    double damping
    double base
    double momentum
    double overshoot
    double fresh_share
    double crowding
    double curvature_kept
    bint has_block
    bint is_uniform
    bint is_anchored

CHANGE_WIDTH = sizeof(Change) // sizeof(float)


def curvature_scale_of(double row_length):
    """Returns how many times the curvature of such a row counts."""
    return curvature_scale(row_length)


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
    cdef const uint32_t[::1] places  # [features]: in the block, or NONE. None if there is no block
    cdef size_t width
    cdef double shards
    cdef double cost
    cdef Pace pace
    cdef Penalty penalty

    def __init__(
        self, weight, anchor, gradient, curvature, counts, places, Penalty penalty not None, double shards, double cost,
        Pace pace,
    ):
        self.weight, self.anchor, self.gradient, self.curvature = weight, anchor, gradient, curvature
        self.counts, self.places, self.penalty = counts, places, penalty
        self.width, self.shards, self.cost, self.pace = penalty.width, shards, cost, pace
        for size in len(weight), len(anchor), len(gradient), len(curvature), len(counts) * self.width:
            penalty.check_size(size)
        if places is not None:
            penalty.check_size(len(places) * self.width)

    def mix(self, const uint32_t[::1] rows, const float[::1] values):
        """Takes the sum of the shards' changes to these rows. Returns the next round's weight, gradient and curvature."""
        cdef size_t i, row, at, size = len(self.weight), width = self.width
        cdef const Change* change = self.changes_of(rows, values)
        cdef float[::1] weight = joined([self.weight.base])
        cdef float[::1] gradient = zeros("f", size)
        cdef float[::1] curvature = zeros("f", size)
        cdef double divisor, spread
        with nogil:
            for i in range(<size_t>len(rows)):
                row = rows[i]
                divisor = self.shards if self.pace.is_uniform else self.shards_with(row)
                spread = self.spread_of(row)
                for at in range(row * width, (row + 1) * width):
                    gradient[at] = change.gradient
                    curvature[at] = max(<double>change.curvature, self.pace.curvature_kept * self.curvature[at])
                    if not self.is_in_block(row):
                        weight[at] = self.moved(row, at, change.moved / (divisor * spread))
                        weight[at] -= spread * self.fresh_step(row, at, change.gradient, curvature[at])
                    if self.penalty.l1_of(row) and self.belongs_at_zero(row, at, weight[at], change[0]):
                        weight[at] = 0
                    change += 1
        return weight.base, gradient.base, curvature.base

    def own_view(self, const uint32_t[::1] rows, const float[::1] values):
        """Takes one shard's changes. Returns how far the mix would move if all were like them, and the shard's gradient."""
        cdef size_t i, at, width = self.width
        cdef const Change* change = self.changes_of(rows, values)
        cdef float[::1] moves = zeros("f", len(self.weight)), gradient = zeros("f", len(self.weight))
        cdef double spread
        with nogil:
            for i in range(<size_t>len(rows)):
                spread = self.spread_of(rows[i])
                for at in range(rows[i] * width, (rows[i] + 1) * width):
                    if not self.is_in_block(rows[i]):
                        moves[at] = self.moved(rows[i], at, change.moved / spread) - self.weight[at]
                    gradient[at] = change.gradient
                    change += 1
        return moves.base, gradient.base

    cdef const Change* changes_of(self, const uint32_t[::1] rows, const float[::1] values) except? NULL:
        if len(values) * sizeof(float) != len(rows) * self.width * sizeof(Change):
            raise ValueError("the rows and their changes differ in length")
        return <const Change*>&values[0]

    cdef inline bint is_in_block(self, size_t row) noexcept nogil:
        return self.places is not None and self.places[row] != NONE

    cdef inline double spread_of(self, size_t row) noexcept nogil:
        """The more shards have a feature, the less each knows of it. So their moves count less, and the gradient more."""
        return sqrt(sqrt(sqrt(self.shards_with(row)))) if self.pace.fresh_share else 1

    cdef inline double moved(self, size_t row, size_t at, double move) noexcept nogil:
        cdef double start = self.weight[at]
        if self.pace.momentum:
            start = self.starting_weight(row, at, self.damped(row, self.curvature[at]))
        return start + self.pace.overshoot * move

    cdef inline double fresh_step(self, size_t row, size_t at, double gradient, double curvature) noexcept nogil:
        """Returns a part of a Newton step on this weight alone, by the gradient that the epochs did not yet have."""
        if not self.pace.fresh_share:
            return 0
        cdef double slope = gradient + self.penalty.slope_at(row, at, self.weight[at])
        cdef double bend = max(self.penalty.bend_at(row, at), self.unit_of(row))
        bend += (FRESH_DAMPING + self.pace.crowding * self.counts[row]) * curvature
        return self.pace.fresh_share * slope / bend

    cdef inline bint belongs_at_zero(self, size_t row, size_t at, double new_weight, Change change) noexcept nogil:
        """Says whether the weight has crossed 0, or a Newton step on it alone would have stopped there."""
        cdef double old_weight = self.weight[at]
        cdef double slope_at_zero = change.gradient - change.curvature * old_weight + self.penalty.slope_at(row, at, 0)
        return new_weight * old_weight < 0 or fabs(slope_at_zero) <= self.penalty.l1_of(row)

    cdef inline double shards_with(self, size_t row) noexcept nogil:
        """Returns the most shards that can have a feature. Each steps this many times too far, as the mix divides."""
        return min(<double>self.counts[row], self.shards)

    cdef inline double unit_of(self, size_t row) noexcept nogil:
        """Returns a curvature above 0 that is about that of the penalty."""
        cdef double strength = self.penalty.strengths[row] or 1
        return max(self.penalty.l2 * strength, LEAST_UNIT * min(self.cost, strength))

    cdef inline double damped(self, size_t row, double curvature) noexcept nogil:
        """Returns the curvature that sets the size of a weight's steps.

        A feature that a shard sees n times can take sqrt(n) times a Newton step, because its noise averages out.
        Steps that are to be made up by the block need not be so long.
        """
        cdef double noise = sqrt(self.shards_with(row) / self.counts[row])
        return self.pace.damping * curvature * (sqrt(noise) if self.pace.has_block else noise)

    cdef inline double step_size(self, size_t row, size_t at, double curvature, double damped_curvature) noexcept nogil:
        cdef double base = self.pace.base * self.unit_of(row) + self.penalty.l2_of(row)
        if not self.penalty.strengths[row]:
            base = max(min(base, INTERCEPT_BASE * curvature), LEAST_INTERCEPT_SHARE * base)
        return self.shards_with(row) / (base + STIFFNESS_MARGIN * self.penalty.stiffness_at(at) + damped_curvature)

    cdef inline float starting_weight(self, size_t row, size_t at, double damped_curvature) noexcept nogil:
        """Returns the weight, moved on by momentum in the direction that the last round took."""
        if not self.pace.momentum:
            return self.weight[at]
        cdef double half_at = HALF_MOMENTUM_AT * self.unit_of(row)
        cdef double momentum = self.pace.momentum * (1 - half_at / (half_at + damped_curvature))
        cdef float start = self.weight[at] + momentum * (self.weight[at] - self.anchor[at])
        return 0 if self.penalty.l1_of(row) and start * self.weight[at] <= 0 else start

    cdef inline Weight trained_weight(self, size_t row, size_t at, double curvature) noexcept nogil:
        """Returns a weight as an epoch starts with it."""
        cdef Weight weight = Weight(self.weight[at], self.weight[at], self.anchor[at], 0, 0, 0, 0, 0)
        if self.is_in_block(row):
            return weight
        cdef double damped_curvature = self.damped(row, curvature)
        weight.current = self.starting_weight(row, at, damped_curvature)
        cdef double gradient = self.penalty.memory_slope(row, at, weight.current)
        if self.pace.is_anchored:
            gradient += self.gradient[at]
            if self.weight[at] == self.anchor[at] == 0 and fabs(gradient) < self.penalty.l1_of(row):
                return weight
        cdef double step = self.step_size(row, at, curvature, damped_curvature)
        weight.step = step
        weight.shrinkage = step / self.counts[row] * self.penalty.strengths[row]
        weight.drift = step / self.counts[row] * gradient
        return weight


@cython.final
cdef class Epoch:
    """One pass over a shard, which can be run once."""

    cdef Round round
    cdef object shard
    cdef Examples examples
    cdef const float[::1] counts  # [features], by key: how often the shard has each. Only the first round needs them
    cdef Loss loss
    cdef const char* targets  # the loss's, only to be prefetched
    cdef size_t width
    cdef float bias           # the value of the constant feature
    cdef Factors factors
    cdef RowSums sums
    cdef Buffer memory
    cdef Weight* table        # [features, width], by local id
    cdef Buffer trained_rows  # uint32 [trained features]: their rows in the model
    cdef Buffer changes       # Change [trained features, width]
    # These are for the current example.
    cdef Buffer margins       # Margins [width]
    cdef Buffer updates       # Update [width]
    cdef Buffer scratch       # double [loss.scratch_size]

    def __init__(self, Round round not None, shard, Loss loss not None, float bias):
        if loss.width != round.width:
            raise ValueError("the loss and the round differ in width")
        self.round = round
        self.shard = shard
        self.examples = Examples(shard)
        self.loss = loss
        self.targets = <const char*>loss.targets(self.examples)
        self.width = loss.width
        self.bias = bias
        self.factors = Factors(round.penalty.l1, round.penalty.l2)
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

        Returns the model's rows that it trained, their changes, and its `RowSums`.
        In the `first` round on a data set no curvature is known yet, so the shard estimates it.
        """
        if first:
            self.counts = self.shard.counts
        if len(order):
            with nogil:
                if first:
                    self.estimate_curvature()
                self.load_weights(first)
                self.train(&order[0], len(order))
                self.collect_changes()
        return self.trained_rows.view("I"), self.changes.view("f"), self.sums

    cdef void estimate_curvature(self) noexcept nogil:
        """Sums the loss's guess at the curvature, in the first weight of each feature."""
        cdef size_t example, count = self.examples.count
        cdef double curvature
        cdef SparseRow row
        for example in range(count):
            self.prefetch_weights(min(example + WEIGHTS_AHEAD, count - 1), self.width)
            row = sparse_row(self.examples, example)
            curvature = self.loss.initial_curvature(self.examples, example, curvature_scale(row.length))
            update_column(self.table, self.width, row, self.bias, Update(0, curvature, 0, 0))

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
            weights[k] = self.round.trained_weight(row, at, curvature)
            changes[k].moved = -weights[k].current  # `collect_changes` adds where the weight ends.
        return 0

    cdef void train(self, const uint32_t* order, size_t count) noexcept nogil:
        cdef size_t i
        for i in range(count):
            if i + OFFSETS_AHEAD < count:
                self.prefetch_rows(order + i)
            if self.width == 1:  # With a constant width, the compiler drops the loops and the multiplications.
                self.learn(order[i], 1)
            else:
                self.learn(order[i], self.width)

    cdef inline void learn(self, size_t example, size_t width) noexcept nogil:
        """Makes both moves for one example."""
        cdef SparseRow row = sparse_row(self.examples, example)
        cdef Margins* margins = <Margins*>self.margins.data
        cdef Update* updates = <Update*>self.updates.data
        cdef double* scratch = <double*>self.scratch.data
        cdef size_t k
        for k in range(width):
            margins[k] = step_and_score_column(self.table + k, width, row, self.bias, self.factors)
        self.sums.loss += self.loss.implicit_step(
            self.examples, example, margins, self.round.pace.is_anchored, curvature_scale(row.length), updates, scratch
        )
        for k in range(width):
            update_column(self.table + k, width, row, self.bias, updates[k])
        add_slopes(&self.sums, updates, width, self.examples.copies(example))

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


cdef inline void add_slopes(RowSums* sums, const Update* updates, size_t width, double copies) noexcept nogil:
    cdef size_t k
    for k in range(width):
        sums.squared_slopes += <double>updates[k].gradient * updates[k].gradient / copies
        sums.curvature += updates[k].curvature


cdef inline Margins step_and_score_column(
    Weight* column, size_t width, SparseRow row, float bias, Factors factors
) noexcept nogil:
    """Makes the first move in one column of the table, and returns the row's margins after it."""
    cdef Margins margins = Margins(0, 0, 0, 0)
    cdef size_t i
    step_and_score(column + BIAS_ID * width, bias, factors, &margins)
    for i in range(row.length):
        step_and_score(column + row.features[i] * width, value_at(row, i), factors, &margins)
    return margins


cdef inline void step_and_score(Weight* weight, float value, Factors factors, Margins* margins) noexcept nogil:
    weight.current -= weight.drift + weight.shrinkage * factors.l2 * weight.current
    if factors.l1:  # which takes it no further than 0
        weight.current -= max(min(weight.current, weight.shrinkage * factors.l1), -weight.shrinkage * factors.l1)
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
