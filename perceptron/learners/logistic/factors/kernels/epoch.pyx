"""One epoch on the factors of a shard, and the mixing of the shards' results.

The method is variational Bayes. Each factor has a mean, which is its value in the model, and a variance: the dispersion
over the sum of its penalty and its curvature. The epoch lowers the loss that is expected under those variances. So a
factor is also held towards 0 by the doubt in the factors that it multiplies, and dies away where pairs tell nothing.

Pairs have effects on the mean and on single features too, which the linear model has already fitted. To cancel those,
they have an intercept of their own, and the constant 1 has factors like any feature.
"""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport NONE, Buffer, prefetch
from perceptron.core.kernels.hashing cimport random_below
from perceptron.data.kernels.examples cimport BIAS_ID, Examples
from perceptron.learners.logistic.factors.kernels.pairs cimport centred_values
from perceptron.linear.kernels.shares cimport Share, Shares
from perceptron.linear.kernels.sparse_row cimport SparseRow, sparse_row, value_at

from perceptron.core.kernels.buffers import array_of, joined, zeros

cdef extern from "epoch.h" nogil:
    enum:
        LANES
        MOST_GROUPS
    ctypedef struct Lanes:
        pass
    ctypedef struct Group:
        Lanes current, start, variance, step, shrinkage, curvature
    ctypedef struct Row:
        float linear, target, cost
    ctypedef struct Pass:
        Group* table
        const Lanes* drift
        size_t groups
        const uint32_t* offsets
        const uint32_t* features
        const float* values
        const Row* rows
        bint is_logistic
        double intercept, start_intercept, intercept_step
        double loss, variance
    ctypedef struct Fit:
        double loss, bend
    Fit fit_of(double score, double target, bint is_logistic)
    void run_pass(Pass* state, const uint32_t* order, size_t count)

MOST_FACTORS = LANES * MOST_GROUPS

cdef enum:
    CACHE_LINE = 64
    KEYS_AHEAD = 12
    RANDOM_STEPS = 1 << 20

cdef double FARTHEST_START = 0.95  # in deviations
cdef double LEAST_SPREAD = 1e-6  # as a share of a mean square. Any less may be only rounding
cdef double NEGLIGIBLE = 1e-24  # a factor whose square is this share of its variance becomes 0, before it is a slow subnormal number


def random_factors(const uint64_t[::1] keys, size_t width, uint64_t seed):
    """Returns [keys, width], in units of their deviation. They follow from the key, so all ranges start alike."""
    cdef float[::1] factors = zeros("f", len(keys) * width)
    cdef size_t row, k
    with nogil:
        for row in range(<size_t>len(keys)):
            for k in range(width):
                factors[row * width + k] = FARTHEST_START * (2.0 * random_below(keys[row] ^ seed, k, RANDOM_STEPS) / RANDOM_STEPS - 1)
    return factors.base


cdef inline void prefetch_key(const Pass* state, Examples examples, size_t key) noexcept nogil:
    cdef size_t line
    for line in range(sizeof(Group) // CACHE_LINE if key < examples.feature_count else 0):
        prefetch(<const char*>(state.table + examples.ids[key] * state.groups) + line * CACHE_LINE)


@cython.final
cdef class ScoredRows:
    """A shard's rows with their targets and costs, and the scores of the linear model. `costs` are those of labels."""

    cdef Examples examples
    cdef Buffer rows  # Row
    cdef bint is_logistic
    # Sums over the rows.
    cdef readonly double loss, cost, bend

    def __init__(self, shard, const float[::1] weight, double bias, const double[::1] costs, double label_offset):
        cdef Examples examples = Examples(shard)
        cdef const uint32_t[::1] model_rows = examples.rows_by_id()
        cdef float[::1] own = zeros("f", examples.feature_count)
        cdef size_t i, example
        cdef double score, target
        cdef SparseRow entries
        cdef Row* row
        cdef Fit fit
        self.examples, self.rows, self.is_logistic = examples, Buffer(examples.count * sizeof(Row)), not examples.targets
        with nogil:
            for i in range(examples.feature_count):
                own[i] = 0 if model_rows[i] == NONE else weight[model_rows[i]]
            for example in range(examples.count):
                entries, score = sparse_row(examples, example), bias * own[BIAS_ID] + examples.base_score(example)
                for i in range(entries.length):
                    score += value_at(entries, i) * own[entries.features[i]]
                row = <Row*>self.rows.extend(sizeof(Row))
                row.cost = examples.weight(example) * costs[examples.label(example)]
                if self.is_logistic:
                    row.linear, row.target = score, examples.label(example)
                else:  # only the difference fits in single precision
                    row.linear, row.target = 0, examples.targets[example] - label_offset - score
                fit = fit_of(row.linear, row.target, self.is_logistic)
                self.loss += row.cost * fit.loss
                self.cost += row.cost
                self.bend += row.cost * fit.bend


@cython.final
cdef class FactorRound:
    """The factors that a round begins with. A change has two numbers for each: its move, and its curvature."""

    # As in the state.
    cdef const float[::1] factors, previous, curvature, centre, earlier  # [features, width]; the last two may be None
    cdef const float[::1] counts, means, mean_squares                    # [features]
    cdef const uint32_t[::1] fields                                      # [features]
    cdef const double[::1] variances, strengths                          # [fields, width]
    cdef size_t width
    cdef double shards, dispersion, pace, momentum

    def __init__(self, state, const double[::1] variances, double dispersion, double pace, double momentum):
        self.factors, self.previous, self.curvature = state.factors, state.previous_factors, state.factor_curvature
        self.centre, self.earlier = state.factor_centre, state.earlier_factor_curvature
        self.counts, self.mean_squares, self.fields = state.counts, state.mean_squares, state.factor_fields
        self.means = state.means
        self.width, self.shards = state.factor_count, state.shard_count
        self.variances, self.dispersion, self.pace, self.momentum = variances, dispersion, pace, momentum
        self.strengths = array_of("d", [dispersion / variance if variance else 0 for variance in variances])
        if not (0 < self.width <= LANES * MOST_GROUPS and len(self.factors) == len(self.counts) * self.width):
            raise ValueError("the factors do not fit the features")

    cdef inline bint is_trained(self, size_t row) noexcept nogil:
        return row != NONE and self.counts[row] > 0 and self.mean_squares[row] > 0

    cdef inline double shards_with(self, size_t row) noexcept nogil:
        """Returns the most shards that can have a feature. Each steps this many times too far, as the mix divides."""
        return min(<double>self.counts[row], self.shards)

    cdef inline double penalty_at(self, size_t row, size_t k) noexcept nogil:
        """A field's variance is that of a factor times its feature's usual value, so that units do not matter."""
        cdef double penalty = self.mean_squares[row] * self.strengths[self.fields[row] * self.width + k]
        return penalty if self.earlier is None else penalty + self.earlier[row * self.width + k]

    cdef inline float start_at(self, size_t at) noexcept nogil:
        return self.factors[at] + self.momentum * (self.factors[at] - self.previous[at])

    def measure(self, ScoredRows scored not None):
        """In place of the first epoch. In its change, a feature has just the sums of its values' squares and of its values."""
        cdef Examples examples = scored.examples
        cdef double[::1] sums = zeros("d", 2 * examples.feature_count)
        cdef Buffer trained = Buffer(), changes = Buffer()
        cdef size_t i, row
        cdef double value
        cdef float* change
        with nogil:
            sums[2 * BIAS_ID] = sums[2 * BIAS_ID + 1] = examples.count
            for i in range(examples.offsets[examples.count]):
                value = examples.value(i)
                sums[2 * examples.features[i]] += value * value
                sums[2 * examples.features[i] + 1] += value
            for i in range(examples.feature_count):
                row = examples.rows[i]
                if row != NONE and self.counts[row] > 0:
                    trained.append32(row)
                    change = <float*>changes.append_zeros(2 * self.width * sizeof(float))
                    change[0], change[1] = sums[2 * examples.ids[i]], sums[2 * examples.ids[i] + 1]
        return trained.view("I"), changes.view("f")

    def measured(self, const uint32_t[::1] rows, const float[::1] values, double partner_bend, double dense_count):
        """Takes the sum of what `measure` gave. Returns the factors at their scale, their curvature, and the moments.

        `partner_bend` is a row's usual bend, times how many other features it has.
        """
        cdef float[::1] factors = joined([self.factors.base]), curvature = zeros("f", len(self.factors))
        cdef float[::1] means = joined([self.means.base]), mean_squares = joined([self.mean_squares.base])
        cdef size_t i, k, row, at
        cdef double variance, mean, spread
        cdef bint is_new
        with nogil:
            for i in range(<size_t>len(rows)):
                row = rows[i]
                is_new = not mean_squares[row]
                if is_new:
                    mean_squares[row] = values[2 * self.width * i] / self.counts[row]
                    mean = values[2 * self.width * i + 1] / self.counts[row]
                    spread = mean_squares[row] - mean * mean
                    if self.counts[row] >= dense_count and spread > LEAST_SPREAD * mean_squares[row]:
                        means[row], mean_squares[row] = mean, spread
                for k in range(self.width if mean_squares[row] else 0):
                    at, variance = row * self.width + k, self.variances[self.fields[row] * self.width + k]
                    curvature[at] = self.counts[row] * mean_squares[row] * partner_bend * variance
                    if is_new:
                        factors[at] *= sqrt(variance / mean_squares[row])
            for row in range(<size_t>len(mean_squares)):
                for k in range(0 if mean_squares[row] else self.width):
                    factors[row * self.width + k] = 0
        return factors.base, curvature.base, means.base, mean_squares.base

    def epoch(self, ScoredRows scored not None, const uint32_t[::1] order, double intercept, double intercept_step):
        """Returns the rows that it trained, their changes, the loss at the start, the scores' variance, and the intercept."""
        cdef Examples examples = scored.examples
        cdef size_t i, groups = (self.width + LANES - 1) // LANES, size = examples.feature_count * groups
        cdef Buffer memory = Buffer(), drift = Buffer(), trained = Buffer(4 * examples.feature_count)
        cdef Buffer changes = Buffer(2 * examples.feature_count * self.width * sizeof(float))
        cdef const float[::1] centred
        cdef Pass state = Pass(
            table=NULL, drift=NULL, groups=groups, offsets=examples.offsets, features=examples.features,
            values=NULL, rows=<Row*>scored.rows.data, is_logistic=scored.is_logistic,
            intercept=intercept, start_intercept=intercept, intercept_step=intercept_step, loss=0, variance=0,
        )
        if examples.values:
            centred = centred_values(examples, self.means)
            state.values = &centred[0]
        with nogil:
            state.table = <Group*>memory.append_zeros(size * sizeof(Group))
            if self.centre is not None:
                state.drift = <Lanes*>drift.append_zeros(size * sizeof(Lanes))
            for i in range(examples.feature_count):
                prefetch_key(&state, examples, i + KEYS_AHEAD)
                if examples.rows[i] != NONE:
                    self.load(examples.rows[i], &state, examples.ids[i] * groups)
            if order.shape[0]:
                run_pass(&state, &order[0], order.shape[0])
            for i in range(examples.feature_count):
                prefetch_key(&state, examples, i + KEYS_AHEAD)
                if self.is_trained(examples.rows[i]):
                    trained.append32(examples.rows[i])
                    self.collect(state.table + examples.ids[i] * groups, changes)
        return trained.view("I"), changes.view("f"), state.loss, state.variance, state.intercept

    cdef inline void load(self, size_t row, Pass* state, size_t first_group) noexcept nogil:
        cdef size_t k, at, lane
        cdef bint is_trained = self.is_trained(row)
        cdef double penalty, looseness, pace = self.pace * self.shards_with(row)
        cdef double pace_a_row = pace / self.counts[row] if is_trained else 0
        cdef Group* group
        for k in range(self.width):
            at, group, lane = row * self.width + k, state.table + first_group + k // LANES, k % LANES
            (<float*>&group.current)[lane] = (<float*>&group.start)[lane] = self.start_at(at)
            if not is_trained:
                continue
            penalty = self.penalty_at(row, k)
            looseness = 1 / (penalty + self.curvature[at])
            (<float*>&group.variance)[lane] = self.dispersion * looseness
            (<float*>&group.step)[lane] = pace * looseness
            (<float*>&group.shrinkage)[lane] = pace_a_row * looseness * penalty
            if state.drift:
                (<float*>(state.drift + first_group))[k] = pace_a_row * looseness * penalty * self.centre[at]

    cdef inline int collect(self, const Group* groups, Buffer changes) except -1 nogil:
        cdef float* change = <float*>changes.extend(2 * self.width * sizeof(float))
        cdef const Group* group
        cdef size_t k
        for k in range(self.width):
            group = groups + k // LANES
            change[2 * k] = (<float*>&group.current)[k % LANES] - (<float*>&group.start)[k % LANES]
            change[2 * k + 1] = (<float*>&group.curvature)[k % LANES]
        return 0

    def mix(self, const uint32_t[::1] rows, const float[::1] values):
        """Takes the sum of the shards' changes. Returns the next factors and their curvature."""
        cdef float[::1] factors = joined([self.factors.base]), curvature = zeros("f", len(self.factors))
        cdef size_t i, k, at
        cdef double moved, share
        with nogil:
            for i in range(<size_t>len(rows)):
                share = 1 / self.shards_with(rows[i])
                for k in range(self.width):
                    at = rows[i] * self.width + k
                    moved = self.start_at(at) + share * values[2 * (i * self.width + k)]
                    factors[at] = 0 if moved * moved * self.penalty_at(rows[i], k) < NEGLIGIBLE * self.dispersion else moved
                    curvature[at] = max(values[2 * (i * self.width + k) + 1], 0)
        return factors.base, curvature.base

    def field_sums(self, Shares shares not None):
        """Returns [fields, width, 2]: the squared size of the factors, and how many of them the data decides."""
        cdef double[::1] sums = zeros("d", 2 * len(self.variances))
        cdef size_t k, at, place
        cdef Share share
        with nogil:
            for share in shares.items[: shares.count]:
                for k in range(self.width if self.is_trained(share.row) else 0):
                    at, place = share.row * self.width + k, 2 * (self.fields[share.row] * self.width + k)
                    sums[place] += share.amount * self.factors[at] * self.factors[at] * self.mean_squares[share.row]
                    sums[place + 1] += share.amount * self.curvature[at] / (self.curvature[at] + self.penalty_at(share.row, k))
        return sums.base
