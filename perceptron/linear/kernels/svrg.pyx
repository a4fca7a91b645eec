"""One epoch of sparse SVRG (stochastic variance-reduced gradient) on a shard, and the mixing of the shards' results.

The objective is a loss (losses.pyx) summed over the rows, plus a penalty (penalty.pxd). The anchor is the weights that
the previous round began with, because that round summed the loss's exact gradient G there. A row with values x moves
the weight w of each of its features twice:

    w -= step * (G + penalty'(w)) / count           its share of the gradient of the whole objective
    w -= step * (loss'(w) - loss'(anchor)) * x      what has changed since the anchor, as far as this row can tell

Here `count` is how many rows have the feature. Both moves vanish at the optimum, so steps need not shrink and shards
do not drift apart. The second is implicit: loss'(w) is the slope after the step, so the step cannot overshoot at any
scale. Until there is an anchor, G and loss'(anchor) are 0, which is plain stochastic gradient descent.

Each weight has its own step size, which falls as its damped curvature rises.
"""

cimport cython
from libc.math cimport ldexp, sqrt
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy, memset

from perceptron.core.kernels.buffers cimport NONE, Buffer, prefetch
from perceptron.core.kernels.keytable cimport KeyTable
from perceptron.core.kernels.search cimport seek
from perceptron.data.kernels.examples cimport BIAS_ID, Examples
from perceptron.linear.kernels.layout cimport column_of, make_cell, row_of
from perceptron.linear.kernels.losses cimport TARGET_BYTES, Loss, Margins, Update
from perceptron.linear.kernels.penalty cimport penalised_step, penalty_of
from perceptron.linear.kernels.sparse_row cimport SparseRow, sparse_row, value_at

from perceptron.core.kernels.buffers import zeros
from perceptron.core.kernels.hashing import permutation

cdef extern from *:
    ctypedef unsigned long long uint128 "unsigned __int128"

# These four come from a search on the training objective of a dozen data sets. It is flat around these values.
# Added to every damped curvature. The penalty alone would add 1, at which rare features swing from round to round.
cdef double BASE_CURVATURE = 3
# The damped curvature at which a weight gets half of the momentum. One that takes long steps needs none.
cdef double HALF_MOMENTUM_AT = 8
# The least share of its curvature that a weight keeps. Curvature vanishes on well-fitted rows, and steps must not leap.
cdef double CURVATURE_KEPT = 0.3
# A row with this many features has its curvature counted as it is.
cdef double USUAL_ROW_LENGTH = 30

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
    # An exact sum of doubles has a limb for each run of this many exponents. It is read out in pieces of as many bits.
    LIMB_BITS = 32
    LIMB_COUNT = 2048 // LIMB_BITS

# All that a row needs to know of one weight, in half a cache line.
cdef struct Weight:
    float current
    float mixed            # the model's weight, as the round began
    float anchor
    float step
    float step_per_row     # step / count
    float anchor_gradient  # G
    float gradient         # of the shard's loss at `mixed`
    float curvature        # likewise

# What an epoch reports of one weight. The mix gets the sum of these over the shards.
cdef struct Change:
    float moved
    float gradient
    float curvature

CHANGE_WIDTH = sizeof(Change) // sizeof(float)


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


def penalty_terms(const float[::1] weights):
    """Returns a few numbers whose sum is exactly that of the finite weights' penalties.

    Nothing is rounded, so the total does not depend on how the weights are divided among jobs.
    """
    cdef uint128 limbs[LIMB_COUNT]
    cdef uint64_t bits, exponent, mantissa, hidden_bit = 1ULL << 52
    cdef double penalty
    cdef Py_ssize_t i
    cdef int limb, shift
    memset(limbs, 0, sizeof(limbs))
    with nogil:
        for i in range(len(weights)):
            penalty = penalty_of(weights[i])
            memcpy(&bits, &penalty, sizeof(bits))  # its value is mantissa * 2 ** (exponent - 1075)
            exponent = bits >> 52 & 2047
            mantissa = bits & (hidden_bit - 1) | hidden_bit if 0 < exponent < 2047 else 0
            limbs[exponent // LIMB_BITS] += <uint128>mantissa << exponent % LIMB_BITS
    terms = []
    for limb in range(LIMB_COUNT):
        for shift in range(0, 128, LIMB_BITS):
            if <uint32_t>(limbs[limb] >> shift):
                terms.append(ldexp(<uint32_t>(limbs[limb] >> shift), limb * LIMB_BITS + shift - 1075))
    return terms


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

    def __init__(
        self, weight, anchor, gradient, curvature, counts, size_t width, double shards, double damping, double momentum
    ):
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

    def mix(self, const uint32_t[::1] rows, const float[::1] values, double overshoot, bint uniform):
        """Takes the sum of the shards' changes to these rows of the model.

        Returns the next round's weight, gradient and curvature.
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
                    gradient[at] = change.gradient
                    curvature[at] = max(<double>change.curvature, CURVATURE_KEPT * self.curvature[at])
                    change += 1
        return weight.base, gradient.base, curvature.base

    cdef inline double shards_with(self, size_t row) noexcept nogil:
        """Returns the most shards that can have a feature. Each steps this many times too far, as the mix divides."""
        return min(<double>self.counts[row], self.shards)

    cdef inline double damped(self, size_t row, double curvature) noexcept nogil:
        """Returns the curvature that sets the size of a weight's steps.

        A feature that a shard sees n times can take sqrt(n) times a Newton step, because its noise averages out.
        """
        return self.damping * curvature * sqrt(self.shards_with(row) / self.counts[row])

    cdef inline double step_size(self, size_t row, double damped_curvature) noexcept nogil:
        return self.shards_with(row) / (BASE_CURVATURE + damped_curvature)

    cdef inline float starting_weight(self, size_t at, double damped_curvature) noexcept nogil:
        """Returns the weight, moved on by momentum in the direction that the last round took."""
        cdef double momentum = self.momentum * (1 - HALF_MOMENTUM_AT / (HALF_MOMENTUM_AT + damped_curvature))
        return self.weight[at] + momentum * (self.weight[at] - self.anchor[at])

    cdef inline Weight trained_weight(self, size_t row, size_t at, double curvature, bint anchored) noexcept nogil:
        """Returns a weight as an epoch starts with it."""
        cdef double damped_curvature = self.damped(row, curvature)
        cdef double step = self.step_size(row, damped_curvature)
        return Weight(
            current=self.starting_weight(at, damped_curvature),
            mixed=self.weight[at],
            anchor=self.anchor[at],
            step=step,
            step_per_row=step / self.counts[row],
            anchor_gradient=self.gradient[at] if anchored else 0,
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
    cdef float bias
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
        self.bias = bias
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
            update_column(self.table, self.width, row, self.bias, Update(gradient=0, curvature=curvature, descent=0))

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
            margins[k] = step_and_score_column(self.table + k, width, row, self.bias)
        cdef double loss = self.loss.implicit_step(
            self.examples, example, margins, self.anchored, curvature_scale(row), updates, scratch
        )
        for k in range(width):
            update_column(self.table + k, width, row, self.bias, updates[k])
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
        prefetch(self.targets + example * TARGET_BYTES)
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


cdef inline double curvature_scale(SparseRow row) noexcept nogil:
    """Returns how many times a row's curvature counts. Its features all move at once, so more must each move less."""
    return sqrt((row.length + 1) / USUAL_ROW_LENGTH)


cdef inline Margins step_and_score_column(Weight* column, size_t width, SparseRow row, float bias) noexcept nogil:
    """Makes the first move in one column of the table, and returns the row's margins after it."""
    cdef Margins margins = Margins(0, 0, 0, 0)
    cdef size_t i
    step_and_score(column + BIAS_ID * width, bias, &margins)
    for i in range(row.length):
        step_and_score(column + row.features[i] * width, value_at(row, i), &margins)
    return margins


cdef inline void step_and_score(Weight* weight, float value, Margins* margins) noexcept nogil:
    weight.current = penalised_step(weight.current, weight.step_per_row, weight.anchor_gradient)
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
