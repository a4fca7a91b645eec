"""Passes over the sentences of a shard for a CRF: one that sums the gradient, and an epoch that descends it.

The loss of a sentence is minus the logarithm of the right path's probability. Its slope by a score is the marginal
probability of that label or pair, less 1 if that is the right one.

In a sentence with gaps, all the paths through its known labels are right. Their marginals then take the place of that 1.
"""

cimport cython
from libc.math cimport fabsf
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from perceptron.core.kernels.buffers cimport NONE, Buffer
from perceptron.sequence.kernels.chain cimport Chain
from perceptron.sequence.kernels.crf_table cimport CrfTable, Home, Learning, Slot, Use, descend
from perceptron.sequence.kernels.known_labels cimport has_gap, keep_to_known_labels

from perceptron.core.kernels.buffers import zeros

# A smaller probability counts as 0, since its square would be a slow subnormal number.
cdef float LEAST_PROBABILITY = 1e-12
cdef float LEAST_DISTANCE = 1e-12
# What each shard after the first adds to the divisor of a move. At 0.5 or less the rounds could diverge.
cdef float DIVISOR_PER_SHARD = 0.6

# What an epoch reports of one weight. The mix gets the sum of these over the shards.
cdef struct Change:
    float moved
    float squares  # of the gradients in the epoch
    # The sums of these two say among how many shards the move is spread.
    float distance
    float distance_squared

CHANGE_WIDTH = sizeof(Change) // sizeof(float)


cdef class Pass:
    """Finds the slopes of each sentence, and hands them to two methods that a subclass overrides."""

    cdef CrfTable table
    cdef Chain chain
    cdef Chain right_paths     # None if the shard has no gaps
    cdef bint has_gap          # whether the current sentence has
    cdef bint wants_curvature  # whether the slopes are replaced by the second derivatives of single scores
    cdef float* pair_slopes    # [labels, width]
    cdef float* scratch        # [labels, width]
    cdef float* right_pairs    # [labels, width]; only with gaps

    def __init__(self, CrfTable table not None):
        self.table = table
        self.chain = Chain(table)
        self.pair_slopes = <float*>table.allocate(table.pair_size * sizeof(float))
        self.scratch = <float*>table.allocate(table.pair_size * sizeof(float))
        if table.examples.has_gaps:
            self.right_paths = Chain(table)
            self.right_pairs = <float*>table.allocate(table.pair_size * sizeof(float))

    cdef void take_token(self, size_t token, const float* slopes) noexcept nogil:
        """`slopes` is [width]."""

    cdef void take_pairs(self, Slot slot, const float* slopes) noexcept nogil:
        """`slopes` is [labels, width]. The slot of the transitions starts at 0."""

    cdef double visit(self, size_t sentence) except? -1 nogil:
        """Returns the loss. Unless the table has pair features, the chain must have the current transitions."""
        cdef size_t i, token, example, width = self.table.width, pair_size = self.table.pair_size
        self.table.take_sentence(sentence)
        self.chain.run()
        cdef float weight = self.table.examples.weight(self.table.first)
        cdef double loss = weight * (self.chain.log_total - self.right_score())
        cdef float* slopes = self.chain.marginals
        self.to_slopes(slopes, self.table.length * width, weight)
        if self.has_gap:
            self.subtract(slopes, self.right_paths.marginals, self.table.length * width, weight)
        for token in range(self.table.length):
            if not (self.wants_curvature or self.has_gap):
                slopes[token * width + self.table.gold(token)] -= weight
            self.take_token(token, slopes + token * width)

        if self.table.has_pair_features:
            self.visit_pair_features(weight)
        else:
            self.sum_pairs(self.chain, self.pair_slopes, weight)
            if self.has_gap:
                self.sum_pairs(self.right_paths, self.right_pairs, weight)
                for i in range(pair_size):
                    self.pair_slopes[i] -= self.right_pairs[i]
            else:
                for token in range(1, self.table.length):
                    self.pair_slopes[self.table.gold_pair(token)] -= weight
            if self.wants_curvature:  # about the same, since most probabilities are near 0 or 1
                for i in range(pair_size):
                    self.pair_slopes[i] = fabsf(self.pair_slopes[i])
        self.take_pairs(Slot(start=0, end=pair_size), self.pair_slopes)
        return loss

    cdef double right_score(self) except? -1 nogil:
        """Returns the logarithm of the sum of exp(score) over the right paths. A gap spoils the table's scores."""
        cdef size_t first = self.table.first, length = self.table.length
        self.has_gap = has_gap(self.table.examples, first, length)
        if not self.has_gap:
            return self.table.gold_score()
        keep_to_known_labels(
            self.table.scores, self.table.width, self.table.label_count, self.table.examples, first, length,
            self.table.allowed,
        )
        if not self.table.has_pair_features:
            self.right_paths.load_transitions(0)
        self.right_paths.run()
        return self.right_paths.log_total

    cdef inline void sum_pairs(self, Chain chain, float* total, float weight) noexcept nogil:
        cdef size_t i
        chain.summed_pair_marginals(total, self.scratch)
        for i in range(self.table.pair_size):
            total[i] = weight * total[i] if total[i] > LEAST_PROBABILITY else 0

    cdef void subtract(self, float* slopes, float* right_marginals, size_t count, float weight) noexcept nogil:
        cdef size_t i
        self.to_slopes(right_marginals, count, weight)
        for i in range(count):
            slopes[i] -= right_marginals[i]
        if self.wants_curvature:  # with gaps the loss is not convex
            for i in range(count):
                slopes[i] = fabsf(slopes[i])

    cdef void visit_pair_features(self, float weight) noexcept nogil:
        """Leaves the sum of the tokens' slopes in `pair_slopes`."""
        cdef size_t i, token, example, pair_size = self.table.pair_size
        cdef const uint32_t* offsets = self.table.examples.pair_offsets
        memset(self.pair_slopes, 0, pair_size * sizeof(float))
        for token in range(1, self.table.length):
            self.chain.pair_marginals(token, self.scratch)
            self.to_slopes(self.scratch, pair_size, weight)
            if self.has_gap:
                self.right_paths.pair_marginals(token, self.right_pairs)
                self.subtract(self.scratch, self.right_pairs, pair_size, weight)
            elif not self.wants_curvature:
                self.scratch[self.table.gold_pair(token)] -= weight
            example = self.table.first + token
            for i in range(offsets[example], offsets[example + 1]):
                self.take_pairs(self.table.pair_slots[self.table.examples.pairs[i]], self.scratch)
            for i in range(pair_size):
                self.pair_slopes[i] += self.scratch[i]

    cdef inline void to_slopes(self, float* probabilities, size_t count, float weight) noexcept nogil:
        """The right label has still to be subtracted."""
        cdef size_t i
        for i in range(count):
            probabilities[i] = probabilities[i] if probabilities[i] > LEAST_PROBABILITY else 0
        if self.wants_curvature:
            for i in range(count):
                probabilities[i] *= fabsf(1 - probabilities[i])
        for i in range(count):
            probabilities[i] *= weight


@cython.final
cdef class SentencePasses(Pass):
    """Passes over the sentences `first` to `end`. Each leaves its result here, for `add_result` to collect.

    Every vector is [cells]. The loss is multiplied by `cost`, and the penalty is not included.
    """

    cdef size_t first, end
    cdef double cost
    cdef float* result  # by place

    def __init__(self, CrfTable table not None, size_t first, size_t end, double cost):
        super().__init__(table)
        if not first <= end <= table.examples.record_count:
            raise ValueError("the shard lacks some of these sentences")
        self.first = first
        self.end = end
        self.cost = cost
        table.companion = self.result = <float*>table.allocate(table.size * sizeof(float))

    def gradient(self, const double[::1] weights):
        """Computes the gradient, and returns the loss."""
        cdef Home home
        with nogil:
            for home in self.table.homes[: self.table.home_count]:
                self.table.weights[home.place] = weights[home.position]
        self.wants_curvature = False
        return self.cost * self.run()

    def hessian_diagonal(self):
        """Computes about the diagonal of the Hessian, at the last weights. It takes the tokens to be independent."""
        self.wants_curvature = True
        self.run()

    cdef double run(self) except? -1:
        cdef double loss = 0
        cdef size_t sentence
        with nogil:
            memset(self.result, 0, self.table.size * sizeof(float))
            if not self.table.has_pair_features:
                self.chain.load_transitions(0)
            for sentence in range(self.first, self.end):
                loss += self.visit(sentence)
        return loss

    def add_result(self, double[::1] total):
        """Adds the result of the last pass to `total`."""
        cdef Home home
        with nogil:
            for home in self.table.homes[: self.table.home_count]:
                total[home.position] += self.cost * self.result[home.place]

    cdef void take_token(self, size_t token, const float* slopes) noexcept nogil:
        cdef Use* blocks = self.table.blocks + self.table.block_ends[token]
        cdef Use* lists = self.table.lists + self.table.list_ends[token]
        cdef size_t i, at, block_count = self.table.block_ends[token + 1] - self.table.block_ends[token]
        cdef size_t list_count = self.table.list_ends[token + 1] - self.table.list_ends[token]
        cdef const uint32_t* columns = self.table.columns
        cdef float* result = self.result
        if self.wants_curvature:
            for i in range(block_count):
                blocks[i].value *= blocks[i].value
            for i in range(list_count):
                lists[i].value *= lists[i].value
        self.table.loops.spread(result, slopes, blocks, block_count, self.table.width)
        for i in range(list_count):
            for at in range(lists[i].start, lists[i].end, 2):
                result[at] += lists[i].value * slopes[columns[at]]
                result[at + 1] += lists[i].value * slopes[columns[at + 1]]

    cdef void take_pairs(self, Slot slot, const float* slopes) noexcept nogil:
        cdef float* result = self.result
        cdef size_t at
        if slot.start == 0:
            for at in range(slot.end):
                result[at] += slopes[at]
        else:
            for at in range(slot.start, slot.end):
                result[at] += slopes[self.table.columns[at]]


@cython.final
cdef class TokenSums(Pass):
    """What `Fit.row_sums` is to rows, with the tokens taken to be independent. Its arrays are [cells]."""

    cdef float* variances  # by place
    cdef float* spreads    # [width]: the variances of the current token's scores
    cdef double squared_slopes, bend, spare_bend

    def __init__(self, CrfTable table not None, const float[::1] weights, const float[::1] variances):
        super().__init__(table)
        table.companion = self.variances = <float*>table.allocate(table.size * sizeof(float))
        self.spreads = <float*>table.allocate(table.width * sizeof(float))
        cdef Home home
        with nogil:
            for home in table.homes[: table.home_count]:
                table.weights[home.place] = weights[home.position]
                self.variances[home.place] = variances[home.position]

    def run(self, size_t stride):
        """Returns the sums of the squared slopes, the second derivatives and what is left of those, each times `stride`."""
        cdef size_t i
        with nogil:
            if not self.table.has_pair_features:
                self.chain.load_transitions(0)
            for i in range((self.table.examples.record_count + stride - 1) // stride):
                self.visit(i * stride)
        return stride * self.squared_slopes, stride * self.bend, stride * self.spare_bend

    cdef void take_token(self, size_t token, const float* slopes) noexcept nogil:
        cdef size_t k, at, width = self.table.width
        cdef Use use
        if self.table.gold(token) == NONE:
            return
        memset(self.spreads, 0, width * sizeof(float))
        for use in self.table.blocks[self.table.block_ends[token] : self.table.block_ends[token + 1]]:
            for k in range(width):
                self.spreads[k] += use.value * use.value * self.variances[use.start + k]
        for use in self.table.lists[self.table.list_ends[token] : self.table.list_ends[token + 1]]:
            for at in range(use.start, use.end):
                self.spreads[self.table.columns[at]] += use.value * use.value * self.variances[at]
        cdef double weight = self.table.examples.weight(self.table.first)
        cdef double copies = self.table.examples.copies(self.table.first)
        cdef double bend, spare, total = 0, squares = 0, spare_total = 0, spare_squares = 0
        for k in range(width):
            self.squared_slopes += slopes[k] * slopes[k] / copies
            bend = max(slopes[k] + weight * (k == self.table.gold(token)), 0)
            spare = bend / (1 + bend * self.spreads[k] / copies)
            total += bend
            squares += bend * bend
            spare_total += spare
            spare_squares += spare * spare
        if spare_total:
            self.bend += total - squares / total
            self.spare_bend += spare_total - spare_squares / spare_total


@cython.final
cdef class Epoch(Pass):
    """One pass of AdaGrad, which can be run once. `weights` and `squares` are [cells], and the rest [features].

    The objective is the loss plus `penalty` * strength * |w|^2 / 2. Each use of a feature takes an even share of its
    penalty, by how often all the data has the feature. `transition_decay` is a token's share of the transitions'.
    """

    cdef Learning learning
    cdef const float[::1] start_weights, start_squares
    cdef float* decays           # [features + 1]: the last is for the transitions
    cdef float transition_decay  # for each token
    cdef float least_squares
    cdef float* pair_gradients   # by place. They wait for the sentence's end, since the chain reads those weights

    def __init__(
        self, CrfTable table not None, const float[::1] weights, const float[::1] squares, const float[::1] counts,
        const float[::1] strengths, double penalty, double transition_decay, float rate, float least_squares,
    ):
        super().__init__(table)
        if len(strengths) != len(counts):
            raise ValueError("the counts and the strengths differ in length")
        self.start_weights = weights
        self.start_squares = squares
        self.least_squares = least_squares
        self.transition_decay = transition_decay
        cdef float* rates = <float*>table.allocate(table.size * sizeof(float))
        self.decays = <float*>table.allocate((table.examples.feature_count + 1) * sizeof(float))
        self.learning = Learning(table.weights, <float*>table.allocate(table.size * sizeof(float)), rates, self.decays)
        table.companion = self.learning.squares
        if table.has_pair_features:
            self.pair_gradients = <float*>table.allocate(table.size * sizeof(float))
        cdef float[::1] feature_rates = zeros("f", table.examples.feature_count)
        cdef size_t i, feature, row
        cdef Home home
        with nogil:
            # A step moves a weight about as far whatever its feature's values, so large values need shorter steps.
            for i in range(table.examples.offsets[table.examples.count] if table.examples.values else 0):
                feature = table.examples.features[i]
                feature_rates[feature] = max(feature_rates[feature], fabsf(table.examples.values[i]))
            for i in range(table.examples.feature_count):
                feature, row = table.examples.ids[i], table.examples.rows[i]
                if row == NONE or not counts[row]:  # too rare in this data, so it keeps the weights that it came with
                    feature_rates[feature] = 0
                    continue
                feature_rates[feature] = rate / max(feature_rates[feature], 1)
                self.decays[feature] = penalty * strengths[row] / counts[row]
            for i in range(table.size):
                self.learning.squares[i] = least_squares
            for home in table.homes[: table.home_count]:
                table.weights[home.place] = weights[home.position]
                self.learning.squares[home.place] = self.squares_at_start(home.position)
                rates[home.place] = rate if home.place < table.pair_size else feature_rates[home.feature]

    def run(self, const uint32_t[::1] order, const uint64_t[::1] cells):
        """Trains on the sentences in this order. Returns the shard's own `cells`, their changes, and the loss."""
        cdef size_t i, count = self.table.home_count if len(order) else 0
        cdef Buffer own_cells = Buffer(count * sizeof(uint64_t)), changes = Buffer(count * sizeof(Change))
        cdef double loss = 0
        cdef Home home
        cdef Change* change
        with nogil:
            for i in range(<size_t>len(order)):
                if not self.table.has_pair_features:
                    self.chain.load_transitions(0)
                loss += self.visit(order[i])
            for home in self.table.homes[:count]:
                own_cells.append64(cells[home.position])
                change = <Change*>changes.extend(sizeof(Change))
                change.moved = self.learning.weights[home.place] - self.start_weights[home.position]
                change.squares = self.learning.squares[home.place] - self.squares_at_start(home.position)
                change.distance = fabsf(change.moved)
                change.distance_squared = change.moved * change.moved if change.distance > LEAST_DISTANCE else 0
        return own_cells.view("Q"), changes.view("f"), loss

    cdef inline float squares_at_start(self, size_t position) noexcept nogil:
        return self.least_squares + fabsf(self.start_squares[position])

    cdef void take_token(self, size_t token, const float* slopes) noexcept nogil:
        cdef size_t at, first_block = self.table.block_ends[token]
        cdef Use use
        self.table.loops.descend(
            self.learning, slopes, self.table.blocks + first_block, self.table.block_ends[token + 1] - first_block,
            self.table.width,
        )
        for use in self.table.lists[self.table.list_ends[token] : self.table.list_ends[token + 1]]:
            for at in range(use.start, use.end):
                self.descend_at(at, use.value * slopes[self.table.columns[at]], self.decays[use.feature])

    cdef void take_pairs(self, Slot slot, const float* slopes) noexcept nogil:
        cdef Use transitions = Use(0, slot.end, 1, self.table.examples.feature_count)
        cdef size_t at
        if slot.start:
            for at in range(slot.start, slot.end):
                self.pair_gradients[at] += slopes[self.table.columns[at]]
        elif slot.end:  # they come last
            self.decays[transitions.feature] = self.transition_decay * self.table.length
            self.table.loops.descend(self.learning, slopes, &transitions, 1, slot.end)
            if self.table.has_pair_features:
                self.descend_pair_features()

    cdef void descend_pair_features(self) noexcept nogil:
        cdef const uint32_t* offsets = self.table.examples.pair_offsets + self.table.first
        cdef size_t i, at
        cdef Slot slot
        for i in range(offsets[0], offsets[self.table.length]):
            slot = self.table.pair_slots[self.table.examples.pairs[i]]
            for at in range(slot.start, slot.end):
                self.descend_at(at, self.pair_gradients[at], self.decays[self.table.examples.pairs[i]])
                self.pair_gradients[at] = 0

    cdef inline void descend_at(self, size_t at, float gradient, float decay) noexcept nogil:
        descend(self.learning.weights + at, self.learning.squares + at, self.learning.rates[at], gradient, decay)


def mix(
    const float[::1] weight, const float[::1] current, const float[::1] velocity, const float[::1] squares,
    const uint32_t[::1] positions, const float[::1] changes, float shards, float momentum, float round_share,
    float squares_kept,
):
    """Returns the next round's four columns, from the sum of the shards' changes to the weights at these positions.

    A change is divided by `shards`. If that is 0, it goes by how many shards made it, of which those that hardly moved
    the weight hardly count. `weight` is the average of `current` over the rounds.
    """
    cdef size_t at, changed = 0, count = len(weight), changed_count = len(positions)
    if not count == <size_t>len(current) == <size_t>len(velocity) == <size_t>len(squares):
        raise ValueError("the columns differ in length")
    if len(changes) * sizeof(float) != changed_count * sizeof(Change):
        raise ValueError("the positions and their changes differ in length")
    columns = [zeros("f", count) for _ in range(4)]
    cdef float[::1] new_weight = columns[0], new_current = columns[1]
    cdef float[::1] new_velocity = columns[2], new_squares = columns[3]
    cdef Change change
    cdef float movers, divisor
    with nogil:
        for at in range(count):
            change = Change(moved=0, squares=0, distance=0, distance_squared=0)
            if changed < changed_count and positions[changed] == at:
                change = (<const Change*>&changes[0])[changed]
                changed += 1
            movers = change.distance * change.distance / change.distance_squared if change.distance_squared else 1
            divisor = shards if shards else 1 + DIVISOR_PER_SHARD * max(movers - 1, <float>0)
            new_velocity[at] = momentum * velocity[at] + change.moved / divisor
            new_current[at] = current[at] + new_velocity[at]
            new_weight[at] = weight[at] + round_share * (new_current[at] - weight[at])
            new_squares[at] = squares_kept * squares[at] + change.squares / divisor
    return columns
