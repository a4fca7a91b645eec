"""The weights of a linear model that one shard uses, laid out so that its examples are quick to score."""

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memset

from perceptron.core.kernels.buffers cimport NONE, prefetch
from perceptron.core.kernels.search cimport seek
from perceptron.data.kernels.examples cimport BIAS_ID
from perceptron.linear.kernels.layout cimport (
    column_of, fits_labels, is_pair, label_of, make_cell, previous_label_of, row_of,
)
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
    EXAMPLES_AHEAD = 2
    MOST_RESERVED_BYTES = 1 << 28

# A weight of the model that belongs to one of the shard's features.
cdef struct LocalWeight:
    uint32_t feature  # the local id
    uint32_t column
    float value


@cython.final
cdef class WeightTable:
    """A dense copy of the weights of the shard's features. `bias` is the value of the constant feature."""

    def __init__(
        self, shard, const uint64_t[::1] cells, const float[::1] weights, size_t label_count, float bias,
        str instructions=None,
    ):
        if len(cells) != len(weights):
            raise ValueError("the cells and their weights differ in length")
        self.examples = Examples(shard)
        self.label_count = label_count
        self.width = (label_count + LANES - 1) // LANES * LANES
        self.bias = bias
        self.instruction_set = INSTRUCTION_SETS.index(instructions) if instructions else usable_instruction_sets() - 1
        self.add_rows = add_rows_for(self.instruction_set)

        cdef size_t feature_count = self.examples.feature_count
        self.slots = zeros("I", feature_count)
        self.pair_slots = zeros("I", feature_count)
        # Memory that is never touched costs nothing, and reserving it saves copying the table as it grows.
        self.label_weights = Buffer(min(4 * self.width * (feature_count + 1), <size_t>MOST_RESERVED_BYTES))
        self.label_weights.append_zeros(4 * self.width)
        self.pair_weights = Buffer()
        if self.examples.bounds:
            self.pair_weights.append_zeros(4 * self.pair_size())

        cdef Buffer memory = Buffer(sizeof(LocalWeight) * len(cells))
        cdef LocalWeight* selected = <LocalWeight*>memory.data
        cdef size_t count
        with nogil:
            count = select_weights(self.examples, &cells[0], &weights[0], len(cells), selected)
            assign_slots(self, selected, count)
            store_weights(self, selected, count)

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
        """Returns the address of a weight, which is good until the next call. The feature gets a slot if need be."""
        if not fits_labels(column, self.label_count):
            with gil:
                raise ValueError("a weight belongs to a label that the model lacks")
        cdef float* weights
        if is_pair(column):
            weights = own_slot(self.pair_weights, &self.pair_slots[feature], self.pair_size())
            return weights + previous_label_of(column) * self.width + label_of(column)
        weights = own_slot(self.label_weights, &self.slots[feature], self.width)
        return weights + label_of(column)

    cdef void score_examples(self, size_t first, size_t count, float* scores) noexcept nogil:
        """Fills `scores`, which is [count, width], for the examples from `first` on."""
        cdef const float* weights = <float*>self.label_weights.data
        cdef const uint32_t* slots = &self.slots[0]
        cdef uint32_t bias_id = BIAS_ID
        cdef size_t i, width = self.width
        cdef SparseRow row
        memset(scores, 0, 4 * count * width)
        for i in range(count):
            if i + EXAMPLES_AHEAD < count:
                prefetch_weights(self, first + i + EXAMPLES_AHEAD)
            if self.bias:
                self.add_rows(scores + i * width, weights, slots, &bias_id, &self.bias, 1, width)
            row = sparse_row(self.examples, first + i)
            self.add_rows(scores + i * width, weights, slots, row.features, row.values, row.length, width)


cdef size_t select_weights(
    Examples examples, const uint64_t* cells, const float* weights, size_t cell_count, LocalWeight* selected
) noexcept nogil:
    """Lists the weights of the shard's features in `selected`, and returns how many there are."""
    cdef size_t i, at = 0, count = 0
    cdef uint32_t row
    for i in range(examples.feature_count):
        row = examples.rows[i]
        if row == NONE:
            continue
        if at < cell_count and row_of(cells[at]) < row:
            at = seek(cells, at, cell_count, make_cell(row, 0))
        while at < cell_count and row_of(cells[at]) == row:
            selected[count] = LocalWeight(examples.ids[i], column_of(cells[at]), weights[at])
            count += 1
            at += 1
    return count


cdef int assign_slots(WeightTable table, const LocalWeight* selected, size_t count) except -1 nogil:
    """Numbers the slots in order of local id, so that the rare features of a sentence lie together in memory."""
    cdef uint32_t* slots = &table.slots[0]
    cdef size_t i, used = 0
    for i in range(count):
        if selected[i].column < table.label_count:
            slots[selected[i].feature] = 1
    for i in range(table.examples.feature_count):
        # Each is 0 or 1 so far. A branch on that could not be predicted.
        used += slots[i]
        slots[i] *= used
    table.label_weights.append_zeros(4 * table.width * used)
    return 0


cdef int store_weights(WeightTable table, const LocalWeight* selected, size_t count) except -1 nogil:
    cdef float* weights = <float*>table.label_weights.data
    cdef const uint32_t* slots = &table.slots[0]
    cdef const LocalWeight* later
    cdef size_t i, width = table.width
    for i in range(count):
        if i + WEIGHTS_AHEAD < count:
            later = selected + i + WEIGHTS_AHEAD
            prefetch(weights + slots[later.feature] * width + label_of(later.column))
        if selected[i].column < table.label_count:
            weights[slots[selected[i].feature] * width + selected[i].column] = selected[i].value
        else:
            table.weight(selected[i].feature, selected[i].column)[0] = selected[i].value
    return 0


cdef inline float* own_slot(Buffer weights, uint32_t* slot, size_t size) except NULL nogil:
    """Returns the `size` weights in a feature's slot, after giving it a new one if it had slot 0."""
    if slot[0] == 0:
        slot[0] = weights.size // (4 * size)
        weights.append_zeros(4 * size)
    return <float*>weights.data + slot[0] * size


cdef inline void prefetch_weights(WeightTable table, size_t example) noexcept nogil:
    cdef SparseRow row = sparse_row(table.examples, example)
    cdef const float* all_weights = <float*>table.label_weights.data
    cdef const uint32_t* slots = &table.slots[0]
    cdef const float* weights
    cdef size_t i, width = table.width
    for i in range(row.length):
        weights = all_weights + slots[row.features[i]] * width
        prefetch(weights)
        prefetch(weights + width - 1)
