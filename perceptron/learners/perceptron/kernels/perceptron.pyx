"""One epoch of the averaged perceptron on a shard, and the mixing of the shards' results.

A record is a sentence, or a row, which is treated as a sentence of one token.
"""

cimport cython
from libc.float cimport FLT_MAX
from libc.math cimport fabsf
from libc.stdint cimport UINT64_MAX, uint32_t, uint64_t
from libc.string cimport memcpy

from perceptron.core.kernels.buffers cimport NONE, Buffer, prefetch
from perceptron.core.kernels.keytable cimport KeyTable
from perceptron.data.kernels.examples cimport BIAS_ID, TRANSITIONS_ID, Examples
from perceptron.learners.perceptron.kernels.changes cimport Change, record_move
from perceptron.linear.kernels.addresses cimport make_cell, pair_column
from perceptron.linear.kernels.sparse_row cimport SparseRow, sparse_row, value_at
from perceptron.linear.kernels.table cimport WeightTable
from perceptron.sequence.kernels.known_labels cimport certain_label, has_gap, keep_to_known_labels, start_of
from perceptron.sequence.kernels.lattice cimport Lattice

from perceptron.core.kernels.buffers import zeros

cdef enum:
    RECORDS_AHEAD = 8  # the furthest that prefetching looks
    IDS_PER_CACHE_LINE = 16

# Where the label of a gap is only a guess, it may even lose by a little. This was chosen on held-out data.
cdef float MARGIN_OF_GUESS = -0.5

CHANGE_WIDTH = sizeof(Change) // sizeof(float)


@cython.final
cdef class Epoch:
    """One pass over a table's shard, which moves the weights in the table and can be run once.

    `transitions` says whether the model learns a weight for each pair of labels. In a shard of sentences those weights
    belong to the feature "B", which a token may also list as its own. If that use of it is too rare to be kept,
    `ignores_feature_b` leaves it untrained. With `scales_values`, a feature of large values learns as if they had been
    divided by their root mean square in the shard.

    A token without a label is taken to have that of the best path through the labels that its sentence does have.
    `allowed` is as for `keep_to_known_labels`.
    """

    cdef WeightTable table
    cdef Examples examples
    cdef Lattice lattice
    cdef const float[::1] class_weights  # [labels]
    cdef bint transitions
    cdef uint32_t ignored_feature  # a local id, or NONE
    cdef uint32_t[::1] model_rows  # [features], by local id; NONE if the model lacks the feature
    cdef bint scales_values
    cdef double[::1] step_sizes    # [features], by local id; only with `scales_values`
    cdef object allowed_array      # keeps `allowed` alive
    cdef const unsigned char* allowed
    cdef uint32_t* right           # [length]: the right labels of the current record
    cdef Buffer record_memory      # holds those, and then a copy of the record's scores if it has a gap
    cdef KeyTable changed_cells    # numbers the cells in the order of `changes`
    cdef Buffer changes            # Change [changed cells]
    cdef float remaining_share     # of the epoch's steps, which is how much an update made now counts in the mean

    def __init__(
        self, WeightTable table not None, const float[::1] class_weights, bint transitions,
        bint ignores_feature_b=False, bint scales_values=False, allowed=None,
    ):
        if <size_t>len(class_weights) != table.label_count:
            raise ValueError("there must be a class weight for each label")
        self.table = table
        self.examples = table.examples
        self.lattice = Lattice(table)
        self.class_weights = class_weights
        self.transitions = transitions
        self.ignored_feature = NONE
        if ignores_feature_b and self.examples.bounds:
            self.ignored_feature = TRANSITIONS_ID
        self.allowed_array = allowed
        self.allowed = start_of(allowed, table.label_count)
        self.record_memory = Buffer()
        self.changed_cells = KeyTable()
        self.changes = Buffer()
        self.model_rows = zeros("I", self.examples.feature_count)
        cdef size_t i
        for i in range(self.examples.feature_count):
            self.model_rows[self.examples.ids[i]] = self.examples.rows[i]
        self.scales_values = scales_values and self.examples.values != NULL
        if self.scales_values:
            self.step_sizes = step_sizes_of(self.examples)

    def run(self, const uint32_t[::1] order, float margin):
        """Trains on the records in this order. Returns (cells, their changes, how many examples needed an update).

        The right label must win each example by `margin` times the example's squared length. Raises OverflowError if a
        score is not finite.
        """
        cdef size_t step, updates = 0, count = len(order)
        with nogil:
            for step in range(count):
                if step + RECORDS_AHEAD < count:
                    self.prefetch_records(&order[step])
                self.predict(order[step], margin)
                self.remaining_share = <double>(count - step) / count
                updates += self.correct_mistakes()
        cells, changes = self.sorted_changes()
        return cells, changes, updates

    cdef inline int predict(self, size_t record, float margin) except -1 nogil:
        """Leaves the record, and its best path, in the lattice."""
        cdef const uint32_t* bounds = self.examples.bounds
        cdef size_t first = bounds[record] if bounds else record
        cdef size_t length = bounds[record + 1] - first if bounds else 1
        cdef size_t token, width = self.table.width, label_count = self.table.label_count
        self.lattice.score_sentence(first, length)
        self.find_right_labels()
        cdef float* scores = self.lattice.scores
        cdef float share
        cdef bint is_guess
        if margin:
            for token in range(length):
                is_guess = certain_label(self.examples, first, length, token, self.allowed, label_count) == NONE
                share = MARGIN_OF_GUESS if is_guess else 1
                scores[token * width + self.right[token]] -= share * margin * self.squared_length(first + token)
        self.lattice.find_best_path()
        # Each token's own score is a term of its best path's score, so this checks both.
        if not all_finite(self.lattice.best, (length - 1) * width + self.table.label_count):
            with gil:
                raise OverflowError("a score is not finite")
        return 0

    cdef inline int find_right_labels(self) except -1 nogil:
        cdef size_t token, first = self.lattice.first, length = self.lattice.length, width = self.table.width
        cdef size_t score_bytes = length * width * sizeof(float) if has_gap(self.examples, first, length) else 0
        self.record_memory.reserve(length * sizeof(uint32_t) + score_bytes)
        self.right = <uint32_t*>self.record_memory.data
        if not score_bytes:
            for token in range(length):
                self.right[token] = self.examples.label(first + token)
            return 0
        memcpy(self.right + length, self.lattice.scores, score_bytes)
        keep_to_known_labels(
            self.lattice.scores, width, self.table.label_count, self.examples, first, length, self.allowed
        )
        self.lattice.find_best_path()
        memcpy(self.right, self.lattice.path, length * sizeof(uint32_t))
        memcpy(self.lattice.scores, self.right + length, score_bytes)
        return 0

    cdef inline float squared_length(self, size_t example) noexcept nogil:
        cdef SparseRow row = sparse_row(self.examples, example)
        cdef float total = self.table.bias * self.table.bias
        cdef size_t i
        if row.values == NULL:
            return total + row.length
        # A scaled value is about 1. Counting it as just that lets prediction find this length without the scales.
        cdef float most = 1 if self.scales_values else FLT_MAX
        for i in range(row.length):
            total += min(row.values[i] * row.values[i], most)
        return total

    cdef inline Py_ssize_t correct_mistakes(self) except -1 nogil:
        """Moves the weights toward the right labels and away from the lattice's path. Returns how many differ."""
        cdef const uint32_t* path = self.lattice.path
        cdef size_t token, example, mistakes = 0
        cdef uint32_t label, previous = 0
        for token in range(self.lattice.length):
            example = self.lattice.first + token
            label = self.right[token]
            if path[token] != label:
                mistakes += 1
                self.correct_label(example, label, path[token])
            if token > 0 and (path[token] != label or path[token - 1] != previous):
                self.correct_pair(example, pair_column(previous, label), pair_column(path[token - 1], path[token]))
            previous = label
        return mistakes

    cdef int correct_label(self, size_t example, uint32_t right, uint32_t predicted) except -1 nogil:
        cdef SparseRow row = sparse_row(self.examples, example)
        cdef float value, rate = self.rate(example)
        cdef size_t i
        self.update(BIAS_ID, right, predicted, rate * self.table.bias)
        for i in range(row.length):
            self.changed_cells.prefetch_slot(make_cell(self.model_rows[row.features[i]], right))
            self.changed_cells.prefetch_slot(make_cell(self.model_rows[row.features[i]], predicted))
        for i in range(row.length):
            if row.features[i] != self.ignored_feature:
                value = value_at(row, i)
                if self.scales_values:
                    value *= self.step_sizes[row.features[i]]
                self.update(row.features[i], right, predicted, rate * value)
        return 0

    cdef int correct_pair(self, size_t example, uint32_t right, uint32_t predicted) except -1 nogil:
        cdef const uint32_t* offsets = self.examples.pair_offsets
        cdef float rate = self.rate(example)
        cdef size_t i
        if self.transitions:
            self.update(TRANSITIONS_ID, right, predicted, rate)
        if offsets:
            for i in range(offsets[example], offsets[example + 1]):
                self.update(self.examples.pairs[i], right, predicted, rate)
        return 0

    cdef inline float rate(self, size_t example) noexcept nogil:
        return self.examples.weight(example) * self.class_weights[self.right[example - self.lattice.first]]

    cdef inline int update(self, uint32_t feature, uint32_t right, uint32_t predicted, float amount) except -1 nogil:
        """Raises the feature's weight in the `right` column, and lowers it in the `predicted` one."""
        if amount != 0 and self.model_rows[feature] != NONE:
            self.move(feature, right, amount)
            self.move(feature, predicted, -amount)
        return 0

    cdef inline int move(self, uint32_t feature, uint32_t column, float amount) except -1 nogil:
        cdef float* weight = self.table.weight(feature, column)
        weight[0] += amount
        cdef uint64_t cell = make_cell(self.model_rows[feature], column)
        return record_move(self.changed_cells, self.changes, cell, amount, self.remaining_share)

    cdef tuple sorted_changes(self):
        cells, ids, _ = self.changed_cells.in_order()
        cdef const uint32_t[::1] order = ids
        cdef Buffer changes = Buffer(self.changes.size)
        cdef Py_ssize_t i
        with nogil:
            for i in range(len(order)):
                changes.append(<Change*>self.changes.data + order[i], sizeof(Change))
        return cells, changes.view("f")

    cdef inline void prefetch_records(self, const uint32_t* upcoming) noexcept nogil:
        """Prefetches for the records that come next. `upcoming` must have more than RECORDS_AHEAD of them.

        A sentence's bounds lead to its offsets, and those to its features, so each is fetched earlier than the next.
        """
        cdef const uint32_t* bounds = self.examples.bounds
        cdef const uint32_t* offsets = self.examples.offsets
        if bounds == NULL:
            prefetch(offsets + upcoming[RECORDS_AHEAD])
            prefetch(self.examples.labels + upcoming[RECORDS_AHEAD])
            prefetch(self.examples.features + offsets[upcoming[RECORDS_AHEAD // 2]])
            return
        prefetch(bounds + upcoming[3])
        cdef size_t first = bounds[upcoming[2]]
        cdef size_t end = bounds[upcoming[2] + 1]
        prefetch_range(offsets, first, end + IDS_PER_CACHE_LINE)
        prefetch_range(self.examples.labels, first, end + IDS_PER_CACHE_LINE)
        first = bounds[upcoming[1]]
        end = bounds[upcoming[1] + 1]
        prefetch_range(self.examples.features, offsets[first], offsets[end])


cdef double[::1] step_sizes_of(Examples examples):
    """Returns for each local id one over the weighted mean square of its values other than 0, but at most 1.

    Small values are not scaled up, since a rare feature that happened to be tiny would get a huge weight.
    """
    cdef double[::1] sizes = zeros("d", examples.feature_count)
    cdef double[::1] squares = zeros("d", examples.feature_count)
    cdef size_t example, i
    cdef double weight, value
    cdef SparseRow row
    with nogil:
        for example in range(examples.count):
            row, weight = sparse_row(examples, example), examples.weight(example)
            for i in range(row.length):
                value = row.values[i]
                sizes[row.features[i]] += weight * (value != 0)
                squares[row.features[i]] += weight * value * value
        for i in range(examples.feature_count):
            sizes[i] = sizes[i] / squares[i] if squares[i] > sizes[i] else 1
    return sizes


cdef inline void prefetch_range(const uint32_t* ids, size_t start, size_t end) noexcept nogil:
    while start < end:
        prefetch(ids + start)
        start += IDS_PER_CACHE_LINE


def mix(
    const uint64_t[::1] cells, const float[::1] weight, const float[::1] current, const float[::1] velocity,
    const uint64_t[::1] changed_cells, const float[::1] changes,
    const float[::1] divisors, const float[::1] extrapolations, float momentum, float round_share,
):
    """Returns the next round's (cells, weight, current, velocity), from the sum of the shards' changes.

    Training moves the `current` weights, and `weight` is their average over all steps. The round's mean weights make
    up `round_share` of the new average. Raises OverflowError if a weight is not finite.

    `divisors` and `extrapolations` are [shards]. Of a weight that n shards changed, the nth of each applies: the change
    is continued by that many times its distance from its own mean, and is then divided.
    """
    cdef size_t old_count = len(cells)
    cdef size_t changed_count = len(changed_cells)
    if not len(cells) == len(weight) == len(current) == len(velocity):
        raise ValueError("the cells and their weights differ in length")
    if len(changes) * sizeof(float) != changed_count * sizeof(Change):
        raise ValueError("the cells and their changes differ in length")
    if not 0 < len(divisors) == len(extrapolations):
        raise ValueError("there must be a divisor and an extrapolation for each number of shards")
    cdef size_t most = old_count + changed_count
    cdef Buffer new_cells = Buffer(8 * most)
    cdef Buffer new_weight = Buffer(4 * most)
    cdef Buffer new_current = Buffer(4 * most)
    cdef Buffer new_velocity = Buffer(4 * most)
    cdef uint64_t* cells_out = <uint64_t*>new_cells.data
    cdef float* weight_out = <float*>new_weight.data
    cdef float* current_out = <float*>new_current.data
    cdef float* velocity_out = <float*>new_velocity.data

    cdef size_t old = 0, changed = 0, count = 0, other_shards
    cdef uint64_t old_cell, changed_cell
    cdef float old_weight, old_current, moved, round_mean
    cdef Change change
    with nogil:
        # Merge the two ascending lists. A cell that one of them lacks has zeros there.
        while old < old_count or changed < changed_count:
            old_cell = cells[old] if old < old_count else UINT64_MAX
            changed_cell = changed_cells[changed] if changed < changed_count else UINT64_MAX
            old_weight = old_current = moved = 0
            if old < old_count and old_cell <= changed_cell:
                old_weight = weight[old]
                old_current = current[old]
                moved = momentum * velocity[old]
                old += 1
            change = Change(final=0, mean=0, shards=1)
            if changed < changed_count and changed_cell <= old_cell:
                change = (<const Change*>&changes[0])[changed]
                changed += 1
            other_shards = min(<size_t>change.shards - 1, <size_t>divisors.shape[0] - 1)
            change.final += extrapolations[other_shards] * (change.final - change.mean)
            moved += change.final / divisors[other_shards]
            round_mean = old_current + change.mean / divisors[other_shards]
            cells_out[count] = min(old_cell, changed_cell)
            weight_out[count] = old_weight + round_share * (round_mean - old_weight)
            current_out[count] = old_current + moved
            velocity_out[count] = moved
            count += 1
        # The velocity is a term of the current weight, so it needs no check of its own.
        if not (all_finite(weight_out, count) and all_finite(current_out, count)):
            raise OverflowError("a weight is not finite")
    new_cells.size = 8 * count
    new_weight.size = new_current.size = new_velocity.size = 4 * count
    return new_cells.view("Q"), new_weight.view("f"), new_current.view("f"), new_velocity.view("f")


cdef inline bint all_finite(const float* numbers, size_t count) noexcept nogil:
    """Says whether none is infinite or NaN. The loop has no early exit, so that the compiler can vectorise it."""
    cdef uint32_t finite_count = 0
    cdef size_t i
    for i in range(count):
        finite_count += fabsf(numbers[i]) <= FLT_MAX
    return finite_count == <uint32_t>count
