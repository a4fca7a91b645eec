"""One epoch of L2-regularised logistic regression, and the mixing of its results.

The objective is |w|^2 / 2 plus the sum over rows of cost * loss. An epoch is sparse SVRG. Its anchor is the
weights that the previous round began with, because that round summed their exact gradient G. A row with values
x does, to the weight of each of its features,

    w -= step * (G + w) / count                      its share of the gradient of the whole objective
    w -= step * cost * (p(w) - p(anchor)) * x        what has changed since, as far as this row can tell

Both vanish at the optimum, so steps need not shrink and shards do not drift apart. The second is implicit: p(w)
is the row's probability after the step, which therefore cannot overshoot at any scale. Until there is an anchor,
G is 0 and the row's label stands for p(anchor), which is plain stochastic gradient.

A state's columns are dense, [features, width]. With two labels only the second has weights, and the width is 1.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport NONE, Buffer, prefetch
from perceptron.data.kernels.builder cimport BIAS_ID
from perceptron.data.kernels.examples cimport Examples

from perceptron.core.kernels.buffers import zeros
from perceptron.core.kernels.hashing import permutation

cdef extern from "logistic.h" nogil:
    double portable_exp(double x)
    double portable_log(double x)

# Found by a search on the training objective of a dozen data sets; the result is flat around these values.
cdef double LEAST_STIFFNESS = 3      # the penalty alone would give 1, at which rare features swing from round to round
cdef double HALF_MOMENTUM_AT = 8     # the stiffness; a weight that is free to move needs no momentum
cdef double CURVATURE_KEPT = 0.3     # curvature vanishes on rows that are fitted well, and steps must not leap up
cdef double USUAL_LENGTH = 30        # features in a row
cdef double NEAR_ENOUGH = 0.3        # a Newton step this short, in log-odds, is the last

cdef enum:
    MOST_NEWTON_STEPS = 100
    CACHE_LINE = 64
    ROWS_AHEAD = 12
    FEATURES_AHEAD = 48
    LONGEST_RUN = 32
    FEWEST_RUNS = 4096

cdef struct Weight:  # all that a row needs, in half a cache line
    float current
    float mixed            # the model's, as the round began
    float anchor
    float step
    float pull             # step / count
    float anchor_gradient
    float gradient         # of the shard's loss at `mixed`
    float curvature

cdef struct Change:
    float moved
    float gradient
    float curvature

cdef struct Margins:  # of one row and label
    float current
    float mixed
    float anchor
    float reach  # how far `current` falls for each unit of cost * (p(w) - p(anchor))

cdef struct Update:  # of one row and label, for each unit of a feature's value
    float descent
    float gradient
    float curvature

cdef struct Row:
    const uint32_t* features
    const float* values  # NULL when all are 1
    size_t length
    float bias


cpdef size_t width_for(size_t label_count):
    return 1 if label_count == 2 else label_count


def row_order(size_t count, uint64_t seed):
    """A shuffle. A large shard keeps short runs of rows together, as their rare features lie together in memory."""
    cdef size_t i, row, at = 0, length = max(<size_t>1, min(count // FEWEST_RUNS, <size_t>LONGEST_RUN))
    cdef const uint32_t[::1] runs = permutation((count + length - 1) // length, seed)
    result = zeros("I", count)
    cdef uint32_t[::1] order = result
    with nogil:
        for i in range(<size_t>len(runs)):
            for row in range(runs[i] * length, min((runs[i] + 1) * length, count)):
                order[at] = row
                at += 1
    return result


cdef inline void add_margins(Margins* margins, Weight* weight, float value) noexcept nogil:
    weight.current -= weight.pull * (weight.anchor_gradient + weight.current)
    margins.current += value * weight.current
    margins.mixed += value * weight.mixed
    margins.anchor += value * weight.anchor
    margins.reach += value * value * weight.step


cdef inline Margins pull_and_score(Weight* table, size_t width, Row row) noexcept nogil:
    """Applies the row's share of the whole gradient, and finds its margins."""
    cdef Margins margins = Margins(0, 0, 0, 0)
    cdef size_t i
    add_margins(&margins, table + BIAS_ID * width, row.bias)
    for i in range(row.length):
        add_margins(&margins, table + row.features[i] * width, row.values[i] if row.values else <float>1)
    return margins


cdef inline void update_weight(Weight* weight, Update update, float value) noexcept nogil:
    weight.current -= weight.step * value * update.descent
    weight.gradient += value * update.gradient
    weight.curvature += value * value * update.curvature


cdef inline void update_row(Weight* table, size_t width, Row row, Update update) noexcept nogil:
    cdef size_t i
    update_weight(table + BIAS_ID * width, update, row.bias)
    for i in range(row.length):
        update_weight(table + row.features[i] * width, update, row.values[i] if row.values else <float>1)


cdef inline double crowding(Row row) noexcept nogil:
    """A row's features all move at once, so those of long rows must each move less."""
    return sqrt((row.length + 1) / USUAL_LENGTH)


cdef inline Update update_for(Row row, double cost, double residual, double probability, bint right) noexcept nogil:
    # The Hessian alone is near 0 on a confident mistake, just where a long step is least safe.
    cdef double error = probability - right, curvature = probability * (1 - probability) + error * error
    return Update(cost * residual, cost * error, cost * crowding(row) * curvature)


cdef inline double sigmoid(double margin) noexcept nogil:
    cdef double odds = portable_exp(-fabs(margin))
    return max(odds, <double>(margin > 0)) / (1 + odds)


cdef inline double binary_residual(double margin, double reach, double target) noexcept nogil:
    """Solves r = sigmoid(margin - reach * r) - target."""
    # Mirrored so that the new margin is negative. The sigmoid is convex there, so Newton's method cannot cycle.
    cdef double mirrored = margin + reach * target > reach / 2, sign = 1 - 2 * mirrored
    margin, target = sign * margin, mirrored + sign * target
    cdef double guess = min(margin, 0), odds, total, residual = 0, better
    cdef int _
    for _ in range(MOST_NEWTON_STEPS):
        odds = portable_exp(guess)
        total = 1 + odds
        # With p = odds / total and slope s = p (1 - p): (p - target + s (margin - guess)) / (1 + reach s).
        residual = ((odds - target * total) * total + odds * (margin - guess)) / (total * total + reach * odds)
        better = margin - reach * residual
        if fabs(better - guess) < NEAR_ENOUGH:
            break
        guess = min(better, 0)
    return sign * residual


cdef inline double softmax(const double* margins, double* probabilities, size_t count) noexcept nogil:
    """Returns the log of the normaliser. The two arrays may be one."""
    cdef double largest = margins[0], total = 0
    cdef size_t k
    for k in range(count):
        largest = max(largest, margins[k])
    for k in range(count):
        probabilities[k] = portable_exp(margins[k] - largest)
        total += probabilities[k]
    for k in range(count):
        probabilities[k] *= 1 / total
    return largest + portable_log(total)


@cython.final
cdef class Round:
    """A state, and the step and the starting point that follow from it for each weight."""

    cdef const float[::1] weight, anchor, gradient, curvature
    cdef const float[::1] counts  # [features]: how many rows have each
    cdef size_t label_count, width
    cdef double shards, damping, momentum

    def __init__(self, state, size_t label_count, double shards, double damping, double momentum):
        self.weight, self.anchor = state["weight"], state["anchor"]
        self.gradient, self.curvature, self.counts = state["gradient"], state["curvature"], state["counts"]
        self.label_count, self.width = label_count, width_for(label_count)
        self.shards, self.damping, self.momentum = shards, damping, momentum

    cdef inline double holders(self, size_t row) noexcept nogil:
        """The most shards that can have a feature. Each steps this many times too far, and the mix divides by it."""
        return min(<double>self.counts[row], self.shards)

    cdef inline double stiffness(self, size_t row, double curvature) noexcept nogil:
        """A feature that a shard sees n times can take sqrt(n) times a Newton step, as its noise averages out."""
        return self.damping * curvature * sqrt(self.holders(row) / self.counts[row])

    cdef inline float start(self, size_t at, double stiffness) noexcept nogil:
        cdef double momentum = self.momentum * (1 - HALF_MOMENTUM_AT / (HALF_MOMENTUM_AT + stiffness))
        return self.weight[at] + momentum * (self.weight[at] - self.anchor[at])

    def mix(self, const uint32_t[::1] rows, const float[::1] values, double overshoot, bint uniform):
        """(the next round's columns, |w|^2 / 2 before, the same after), from the sum of the shards' changes."""
        cdef size_t i, row, at, size = len(self.weight), width = self.width
        columns = {name: zeros("f", size) for name in ("weight", "gradient", "curvature")}
        cdef float[::1] weight = columns["weight"], gradient = columns["gradient"], curvature = columns["curvature"]
        cdef const Change* change = <const Change*>&values[0]
        cdef double before = 0, after = 0, divisor
        with nogil:
            for at in range(size):
                weight[at] = self.weight[at]
            for i in range(<size_t>len(rows)):
                row = rows[i]
                divisor = self.shards if uniform else self.holders(row)
                for at in range(row * width, (row + 1) * width):
                    weight[at] = (
                        self.start(at, self.stiffness(row, self.curvature[at])) + overshoot * change.moved / divisor
                    )
                    gradient[at] = change.gradient
                    curvature[at] = max(<double>change.curvature, CURVATURE_KEPT * self.curvature[at])
                    change += 1
            for at in range(size):
                before += <double>self.weight[at] * self.weight[at]
                after += <double>weight[at] * weight[at]
        return columns, before / 2, after / 2


@cython.final
cdef class Epoch:
    cdef Round round
    cdef Examples examples
    cdef const double[::1] costs        # [labels]
    cdef float bias
    cdef bint anchored
    cdef Buffer memory, rows, changes
    cdef Weight* table                  # [features, width], by local id
    # [labels], of the row in hand
    cdef double[::1] margins, reaches, targets, predicted, residuals, guesses, probabilities

    def __init__(self, Round round, shard, const double[::1] costs, float bias, bint anchored):
        self.round, self.examples = round, Examples(shard)
        self.costs, self.bias, self.anchored = costs, bias, anchored
        self.memory, self.rows, self.changes = Buffer(), Buffer(), Buffer()
        cdef size_t size = self.examples.feature_count * round.width
        with nogil:
            self.table = <Weight*>self.memory.append_zeros(size * sizeof(Weight))
            self.rows.reserve(4 * self.examples.feature_count)
            self.changes.reserve(size * sizeof(Change))
        self.margins, self.reaches, self.targets, self.predicted, self.residuals, self.guesses, self.probabilities = [
            zeros("d", round.width) for _ in range(7)
        ]

    def run(self, const uint32_t[::1] order, bint first):
        """Trains on the examples in this order. Returns (model rows, their changes, the loss of the weights that it was given).

        In the `first` round on a data set no curvature is known yet, and the shard estimates it.
        """
        cdef size_t step, count = len(order)
        cdef double loss = 0
        if count:
            with nogil:
                if first:
                    self.estimate_curvature()
                self.load(first)
                for step in range(count):
                    if step + ROWS_AHEAD < count:
                        self.look_ahead(&order[step])
                    if self.round.label_count == 2:
                        loss += self.learn_binary(order[step])
                    else:
                        loss += self.learn_multinomial(order[step])
                self.collect()
        return self.rows.view("I"), self.changes.view("f"), loss

    cdef inline Row row(self, size_t example) noexcept nogil:
        cdef size_t start = self.examples.offsets[example], end = self.examples.offsets[example + 1]
        cdef const float* values = self.examples.values + start if self.examples.values else NULL
        return Row(self.examples.features + start, values, end - start, self.bias)

    cdef inline double cost(self, size_t example) noexcept nogil:
        return self.examples.weight(example) * self.costs[self.examples.label(example)]

    cdef inline bint is_trained(self, size_t i) noexcept nogil:
        """For the shard's i-th key. A feature that is too rare in this data keeps any weight that it came with."""
        return self.examples.rows[i] != NONE and self.round.counts[self.examples.rows[i]] > 0

    cdef void estimate_curvature(self) noexcept nogil:
        """Sums it as if all labels were equally likely, in each feature's first weight."""
        cdef size_t example
        cdef double variance = 0.25 if self.round.label_count == 2 else 1.0 / self.round.label_count
        cdef Row row
        for example in range(self.examples.count):
            self.fetch_weights(min(example + 2, self.examples.count - 1))
            row = self.row(example)
            update_row(self.table, self.round.width, row, Update(0, 0, self.cost(example) * crowding(row) * variance))

    cdef int load(self, bint first) except -1 nogil:
        cdef size_t i, k, row, at, feature, width = self.round.width
        cdef double estimate, seen, stiffness, step
        cdef Weight* weights
        for i in range(self.examples.feature_count):
            if i + FEATURES_AHEAD < self.examples.feature_count:
                prefetch(self.table + self.examples.ids[i + FEATURES_AHEAD] * width)
            feature, row = self.examples.ids[i], self.examples.rows[i]
            weights = self.table + feature * width
            if not self.is_trained(i):
                for k in range(width if row != NONE else 0):
                    weights[k].current = weights[k].mixed = weights[k].anchor = self.round.weight[row * width + k]
                continue
            self.rows.append32(row)
            seen = self.examples.count if feature == BIAS_ID else self.examples.counts[i]
            estimate = weights.curvature * (self.round.counts[row] / seen) if first else 0
            for k in range(width):
                at = row * width + k
                stiffness = self.round.stiffness(row, estimate if first else self.round.curvature[at])
                step = self.round.holders(row) / (LEAST_STIFFNESS + stiffness)
                weights[k] = Weight(
                    self.round.start(at, stiffness), self.round.weight[at], self.round.anchor[at], step,
                    step / self.round.counts[row], self.round.gradient[at] if self.anchored else 0, 0, 0,
                )
                (<Change*>self.changes.extend(sizeof(Change))).moved = -weights[k].current
        return 0

    cdef void collect(self) noexcept nogil:
        cdef size_t i, k, width = self.round.width
        cdef Change* change = <Change*>self.changes.data
        cdef const Weight* weights
        for i in range(self.examples.feature_count):
            if i + FEATURES_AHEAD < self.examples.feature_count:
                prefetch(self.table + self.examples.ids[i + FEATURES_AHEAD] * width)
            weights = self.table + self.examples.ids[i] * width
            for k in range(width if self.is_trained(i) else 0):
                change[0] = Change(change.moved + weights[k].current, weights[k].gradient, weights[k].curvature)
                change += 1

    cdef inline void look_ahead(self, const uint32_t* order) noexcept nogil:
        """A row's offset leads to its features and those to its weights, so each is fetched some rows earlier."""
        prefetch(self.examples.offsets + order[ROWS_AHEAD])
        prefetch(self.examples.labels + order[ROWS_AHEAD])
        if self.examples.weights:
            prefetch(self.examples.weights + order[ROWS_AHEAD])
        cdef Row row = self.row(order[ROWS_AHEAD // 2])
        cdef size_t line
        for line in range(4 * row.length // CACHE_LINE + 2):
            prefetch(<const char*>row.features + line * CACHE_LINE)
            if row.values:
                prefetch(<const char*>row.values + line * CACHE_LINE)
        self.fetch_weights(order[2])

    cdef inline void fetch_weights(self, size_t example) noexcept nogil:
        cdef Row row = self.row(example)
        cdef size_t i
        for i in range(row.length):
            prefetch(self.table + row.features[i] * self.round.width)

    cdef inline double learn_binary(self, size_t example) noexcept nogil:
        cdef Row row = self.row(example)
        cdef bint positive = self.examples.label(example)
        cdef Margins margins = pull_and_score(self.table, 1, row)
        cdef double cost = self.cost(example), target = sigmoid(margins.anchor) if self.anchored else positive
        cdef double residual = binary_residual(margins.current, cost * margins.reach, target)
        cdef double predicted = sigmoid(margins.mixed), against = (1 - 2 * positive) * margins.mixed
        update_row(self.table, 1, row, update_for(row, cost, residual, predicted, positive))
        return cost * ((against + fabs(against)) / 2 + portable_log(1 / max(predicted, 1 - predicted)))

    cdef double learn_multinomial(self, size_t example) noexcept nogil:
        cdef Row row = self.row(example)
        cdef size_t k, label = self.examples.label(example), width = self.round.width
        cdef double cost = self.cost(example)
        cdef Margins margins
        cdef Update update
        for k in range(width):
            margins = pull_and_score(self.table + k, width, row)
            self.margins[k], self.reaches[k], self.predicted[k] = margins.current, cost * margins.reach, margins.mixed
            self.targets[k] = margins.anchor if self.anchored else k == label
        if self.anchored:
            softmax(&self.targets[0], &self.targets[0], width)
        cdef double right = self.predicted[label]
        cdef double loss = softmax(&self.predicted[0], &self.predicted[0], width) - right
        self.solve_residuals()
        for k in range(width):
            update = update_for(row, cost, self.residuals[k], self.predicted[k], k == label)
            update_row(self.table + k, width, row, update)
        return cost * loss

    cdef void solve_residuals(self) noexcept nogil:
        """Solves r = softmax(margins - reaches * r) - targets by Newton's method.

        About a guess g with probabilities p, softmax(m) is p (1 + m - g - shift), where `shift` makes the
        residuals sum to 0. That leaves one linear equation for each label.
        """
        cdef size_t k, width = self.round.width
        cdef double* p = &self.probabilities[0]
        cdef double* guesses = &self.guesses[0]
        cdef double* residuals = &self.residuals[0]
        cdef double give, total, mass, shift, move, least, most, share
        cdef int _
        for k in range(width):
            guesses[k] = self.margins[k]
        for _ in range(MOST_NEWTON_STEPS):
            softmax(guesses, p, width)
            total = mass = 0
            for k in range(width):
                give = 1 / (1 + self.reaches[k] * p[k])
                residuals[k] = give * (p[k] - self.targets[k] + p[k] * (self.margins[k] - guesses[k]))
                p[k] *= give
                total += residuals[k]
                mass += p[k]
            shift, least, most = total / mass, INFINITY, -INFINITY
            for k in range(width):
                residuals[k] -= p[k] * shift
                move = self.margins[k] - self.reaches[k] * residuals[k] - guesses[k]
                least, most = min(least, move), max(most, move)
            if not most - least >= NEAR_ENOUGH:
                return
            # The third derivative of the loss is bounded by the second, so this much of a step always descends.
            share = portable_log(1 + most - least) / (most - least)
            for k in range(width):
                guesses[k] += share * (self.margins[k] - self.reaches[k] * residuals[k] - guesses[k])
        for k in range(width):  # far from solved: go only as far as the guess, which is known to be an improvement
            residuals[k] = (self.margins[k] - guesses[k]) / self.reaches[k] if self.reaches[k] else 0


def dense_column(const uint64_t[::1] cells, const float[::1] values, size_t feature_count, size_t label_count):
    """A model's column as a state has it."""
    cdef size_t i, width = width_for(label_count)
    result = zeros("f", feature_count * width)
    cdef float[::1] column = result
    with nogil:
        for i in range(<size_t>len(cells)):
            if label_count == 2:
                column[cells[i] >> 32] += values[i] if <uint32_t>cells[i] else -values[i]
            else:
                column[(cells[i] >> 32) * width + <uint32_t>cells[i]] = values[i]
    return result


def sparse_columns(dict columns, size_t label_count):
    """A state's columns as a model has them, with the `cells` where any is not 0."""
    cdef const float[::1] column = columns["weight"]
    cdef size_t at, size = len(column), width = width_for(label_count)
    cdef unsigned char[::1] used = zeros("B", size)
    cdef Buffer kept = Buffer(8 * size)
    for column in columns.values():
        for at in range(size):
            used[at] |= column[at] != 0
    for at in range(size):
        if used[at]:
            kept.append64(<uint64_t>at << 32 | 1 if label_count == 2 else <uint64_t>(at // width) << 32 | at % width)
    result = {"cells": kept.view("Q")}
    for name, column in columns.items():
        kept = Buffer(4 * size)
        for at in range(size):
            if used[at]:
                kept.append_float(column[at])
        result[name] = kept.view("f")
    return result
