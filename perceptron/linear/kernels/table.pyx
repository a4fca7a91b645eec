"""The weights of a linear model that one shard uses, laid out so that its examples are quick to score."""

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memset

from perceptron.core.kernels.buffers cimport NONE
from perceptron.core.kernels.search cimport seek
from perceptron.data.kernels.examples cimport BIAS_ID
from perceptron.linear.kernels.addresses cimport (
    column_of, fits_labels, is_pair, label_of, make_cell, pair_column, previous_label_of, row_of,
)
from perceptron.linear.kernels.sparse_list cimport Entry, add_list, copy_entries, count_before, entries_of, insert_entry
from perceptron.linear.kernels.sparse_row cimport SparseRow, sparse_row

from perceptron.core.kernels.buffers import zeros

cdef extern from "table.h" nogil:
    enum: LANES
    int usable_instruction_sets()
    const char* instruction_set_name(int number)
    AddRows add_rows_for(int instruction_set)

INSTRUCTION_SETS = [instruction_set_name(number).decode() for number in range(usable_instruction_sets())]

cdef enum:
    # How far ahead of their use weights are prefetched.
    WEIGHTS_AHEAD = 32
    SLOTS_AHEAD = 2 * WEIGHTS_AHEAD  # a weight's address comes from its slot
    EXAMPLES_AHEAD = 2

cdef enum:
    # Up to this many floats a block is always used: it is small, and a loop over blocks alone has no branch to miss.
    LARGEST_SMALL_BLOCK = 256
    # A block is added a vector at a time, and a list an entry at a time. So a list stops at one entry for this many.
    FLOATS_PER_ENTRY = 16
    SHORTEST_LIST = 3  # an update moves two weights, and with its header this list is half a cache line
    MOST_RESERVED_BYTES = 1 << 28

# A weight of the model that belongs to one of the shard's features.
cdef struct LocalWeight:
    uint32_t feature  # the local id
    uint32_t column
    float value


@cython.final
cdef class WeightTable:
    """A copy of the weights of the shard's features. `bias` is the value of the constant feature."""

    def __init__(
        self, shard, const uint64_t[::1] cells, const float[::1] weights, size_t label_count, float bias,
        str instructions=None,
    ):
        if len(cells) != len(weights):
            raise ValueError("the cells and their weights differ in length")
        self.lay_out(Examples(shard), label_count, bias, instructions)
        cdef size_t most = (self.examples.feature_count + pair_id_limit(self.examples) * label_count) * label_count
        most = min(most + 1, <size_t>len(cells))  # one more, so that a cell of no label is found and refused
        cdef Buffer memory = Buffer(sizeof(LocalWeight) * most)
        cdef LocalWeight* selected = <LocalWeight*>memory.data
        cdef size_t count
        with nogil:
            count = select_weights(self, &cells[0], &weights[0], len(cells), selected, most)
            self.allocate()
            store_weights(self, selected, count)

    cdef int lay_out(self, Examples examples, size_t label_count, float bias, str instructions) except -1:
        """After this, tell the slots which weights to expect, call `allocate`, and store those."""
        self.examples = examples
        self.label_count = label_count
        self.width = (label_count + LANES - 1) // LANES * LANES
        self.bias = bias
        self.instruction_set = INSTRUCTION_SETS.index(instructions) if instructions else usable_instruction_sets() - 1
        self.label_weights = WeightSlots(examples.feature_count, self.width, self.instruction_set)
        self.label_weights.reserve_blocks()
        self.pair_weights = WeightSlots(pair_id_limit(examples), self.pair_size(), self.instruction_set)
        return 0

    cdef int allocate(self) except -1 nogil:
        self.label_weights.allocate()
        self.pair_weights.allocate()
        if self.examples.bounds:
            self.pair_weights.make_dense(TRANSITIONS_ID)  # Viterbi reads them in place
        return 0

    @property
    def weight_bytes(self):
        """How much memory the weights fill."""
        return self.label_weights.byte_count() + self.pair_weights.byte_count()

    def label_scores(self):
        """Returns [examples, labels]: the score of each label from the example's own features, without transitions."""
        cdef Buffer result = Buffer(4 * self.label_count * self.examples.count)
        cdef float[::1] scores = zeros("f", self.width)
        cdef size_t example
        with nogil:
            for example in range(self.examples.count):
                self.score_examples(example, 1, &scores[0])
                result.append(&scores[0], 4 * self.label_count)
        return result.view("f")

    cdef float* weight(self, uint32_t feature, uint32_t column) except NULL nogil:
        """Returns the address of a weight, which is good until the next call. A new weight is 0.

        Only the transitions, and the features that the shard lists among its `pairs`, may have the column of a pair.
        """
        if not fits_labels(column, self.label_count):
            with gil:
                raise ValueError("a weight belongs to a label that the model lacks")
        if is_pair(column):
            return self.pair_weights.weight(feature, previous_label_of(column) * self.width + label_of(column))
        return self.label_weights.weight(feature, column)

    cdef void score_examples(self, size_t first, size_t count, float* scores) noexcept nogil:
        """Fills `scores`, which is [count, width], for the examples from `first` on."""
        cdef uint32_t bias_id = BIAS_ID
        cdef size_t i, width = self.width
        cdef SparseRow row
        memset(scores, 0, 4 * count * width)
        for i in range(count):
            if i + EXAMPLES_AHEAD < count:
                row = sparse_row(self.examples, first + i + EXAMPLES_AHEAD)
                self.label_weights.prefetch_features(row.features, row.length)
            if self.bias:
                self.label_weights.add_to(scores + i * width, &bias_id, &self.bias, 1)
            row = sparse_row(self.examples, first + i)
            self.label_weights.add_to(scores + i * width, row.features, row.values, row.length)
            if self.examples.base_scores and 0 < self.label_count <= 2:
                scores[i * width + self.label_count - 1] += <float>self.examples.base_scores[first + i]


cdef size_t pair_id_limit(Examples examples) noexcept nogil:
    """Returns a bound on the local ids of the features whose pair weights the shard can use."""
    if examples.pair_offsets:
        return examples.feature_count
    return TRANSITIONS_ID + 1 if examples.bounds else 0


cdef size_t select_weights(
    WeightTable table, const uint64_t* cells, const float* weights, size_t cell_count, LocalWeight* selected,
    size_t most,
) noexcept nogil:
    """Lists the weights that the shard can use in `selected`, has the slots expect them, and returns their number."""
    cdef size_t i, first, at = 0, count = 0, pair_limit = pair_id_limit(table.examples)
    cdef uint32_t row, feature
    for i in range(table.examples.feature_count):
        row = table.examples.rows[i]
        if row == NONE:
            continue
        feature = table.examples.ids[i]
        if at < cell_count and row_of(cells[at]) < row:
            at = seek(cells, at, cell_count, make_cell(row, 0))
        # A row's cells of single labels come before those of pairs.
        first = count
        while at < cell_count and count < most and cells[at] < make_cell(row, pair_column(0, 0)):
            selected[count] = LocalWeight(feature, column_of(cells[at]), weights[at])
            count += 1
            at += 1
        table.label_weights.expect_weights(feature, count - first)
        if feature >= pair_limit:
            continue
        first = count
        while at < cell_count and count < most and row_of(cells[at]) == row:
            selected[count] = LocalWeight(feature, column_of(cells[at]), weights[at])
            count += 1
            at += 1
        table.pair_weights.expect_weights(feature, count - first)
    return count


cdef int store_weights(WeightTable table, const LocalWeight* selected, size_t count) except -1 nogil:
    """With few labels, nearly all weights go to blocks that are already there, so those are written directly."""
    cdef bint has_only_blocks = table.label_weights.longest_list == 0
    cdef float* blocks = table.label_weights.block_at(0)
    cdef const uint32_t* slots = &table.label_weights.slots[0]
    cdef const LocalWeight* later
    cdef size_t i, width = table.width
    for i in range(count):
        if has_only_blocks and i + SLOTS_AHEAD < count:
            prefetch(slots + selected[i + SLOTS_AHEAD].feature)
            later = selected + i + WEIGHTS_AHEAD
            prefetch(blocks + slots[later.feature] * width + label_of(later.column))
        if has_only_blocks and selected[i].column < table.label_count:
            blocks[slots[selected[i].feature] * width + selected[i].column] = selected[i].value
        else:
            table.weight(selected[i].feature, selected[i].column)[0] = selected[i].value
    return 0


@cython.final
cdef class WeightSlots:
    """A feature's slot is a sparse list while it has few weights, and then a dense block. Both give the same sums.

    Call `expect_weights` for the weights that are known, and then `allocate`, before any other use.
    """

    def __init__(self, size_t feature_count, size_t size, int instruction_set):
        self.size = size
        self.longest_list = size // FLOATS_PER_ENTRY if size > LARGEST_SMALL_BLOCK else 0
        self.add_rows = add_rows_for(instruction_set)
        self.slots = zeros("I", feature_count)
        self.blocks = Buffer()
        self.lists = Buffer()
        self.empty_slot = new_list(self, 0) if self.longest_list else new_blocks(self, 1)

    cdef int reserve_blocks(self) except -1:
        """Saves copying the blocks as they grow, if every feature may get one. Untouched memory costs nothing."""
        if not self.longest_list:
            self.blocks.reserve(min(4 * self.size * (len(self.slots) + 1), <size_t>MOST_RESERVED_BYTES))
        return 0

    cdef int allocate(self) except -1 nogil:
        """Gives out slots in order of local id, so that the rare features of a sentence lie together in memory."""
        cdef uint32_t* slots = &self.slots[0]
        cdef size_t i, has_weights, block_count = 0, feature_count = self.slots.shape[0]
        if self.longest_list:
            for i in range(feature_count):
                if slots[i] == 0:
                    slots[i] = self.empty_slot
                elif slots[i] <= self.longest_list:
                    slots[i] = new_list(self, slots[i])
                else:
                    slots[i] = block_count
                    block_count += 1
        else:
            for i in range(feature_count):
                # A branch on this could not be predicted.
                has_weights = slots[i] != 0
                block_count += has_weights
                slots[i] = has_weights * block_count
        new_blocks(self, block_count)
        return 0

    cdef int make_dense(self, uint32_t feature) except -1 nogil:
        """Gives the feature a block of its own, unless it has one."""
        cdef uint32_t old_slot = self.slots[feature]
        if old_slot >= SPARSE or old_slot == self.empty_slot:
            self.slots[feature] = new_blocks(self, 1)
        if old_slot >= SPARSE:
            add_list(self.block_at(self.slots[feature]), self.list_at(old_slot), 1)
        return 0

    cdef float* find_or_insert(self, uint32_t feature, uint32_t position) except NULL nogil:
        """Does the work of `weight` for a feature that has no block of its own."""
        cdef SparseList* weights
        cdef size_t at
        if self.longest_list:
            weights = self.list_at(self.slots[feature])
            at = count_before(weights, position)
            if at < weights.length and entries_of(weights)[at].position == position:
                return &entries_of(weights)[at].weight
            if weights.length < self.longest_list:
                if weights.length == weights.capacity:
                    weights = enlarge_list(self, feature)
                return insert_entry(weights, at, position)
        self.make_dense(feature)
        return self.block_at(self.slots[feature]) + position

    cdef void add_mixed(self, float* total, const uint32_t* features, const float* values, size_t count) noexcept nogil:
        """Does the work of `add_to` for lists and blocks. It keeps the features' order, on which rounding depends."""
        cdef const uint32_t* slots = &self.slots[0]
        cdef size_t start, i = 0
        while i < count:
            start = i
            while i < count and slots[features[i]] < SPARSE:
                i += 1
            if i > start:
                self.add_rows(
                    total, <float*>self.blocks.data, slots, features + start, values + start if values else NULL,
                    i - start, self.size,
                )
            if i < count:
                add_list(total, self.list_at(slots[features[i]]), values[i] if values else 1)
                i += 1


cdef Py_ssize_t new_blocks(WeightSlots owner, size_t count) except -1 nogil:
    """Adds this many blocks of zeros, and returns the slot of the first."""
    cdef size_t first = owner.block_count
    check_slot_number(first + count)
    owner.blocks.append_zeros(4 * owner.size * count)
    owner.block_count += count
    return first


cdef inline Py_ssize_t new_list(WeightSlots owner, size_t capacity) except -1 nogil:
    """Adds an empty list, and returns its slot."""
    cdef size_t start = owner.lists.size // sizeof(Entry)
    check_slot_number(start)
    (<SparseList*>owner.lists.extend(sizeof(SparseList) + capacity * sizeof(Entry)))[0] = SparseList(0, capacity)
    return SPARSE + start


cdef inline int check_slot_number(size_t number) except -1 nogil:
    if number >= SPARSE:
        with gil:
            raise MemoryError()
    return 0


cdef SparseList* enlarge_list(WeightSlots owner, uint32_t feature) except NULL nogil:
    """Moves a full list to twice the room. The old room is not reused, but doubling keeps that waste in proportion."""
    cdef uint32_t old_slot = owner.slots[feature]
    cdef size_t length = owner.list_at(old_slot).length
    owner.slots[feature] = new_list(owner, min(max(2 * length + 1, <size_t>SHORTEST_LIST), owner.longest_list))
    cdef SparseList* weights = owner.list_at(owner.slots[feature])
    copy_entries(weights, owner.list_at(old_slot))
    return weights
