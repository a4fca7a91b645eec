"""Finds the weights of a few sentences in a large model. For so few, making a `Shard` would be most of the work."""

cimport cython
from libc.stdint cimport uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport Buffer, prefetch
from perceptron.core.kernels.keytable cimport KeyTable
from perceptron.core.kernels.search cimport seek
from perceptron.data.kernels.builder cimport Builder
from perceptron.data.kernels.examples cimport Examples
from perceptron.linear.kernels.addresses cimport column_of, is_pair, row_of
from perceptron.linear.kernels.table cimport WeightTable

from perceptron.core.kernels.buffers import zeros

cdef enum:
    KEYS_PER_BUCKET = 4  # at most, on average

cdef struct Wanted:  # a feature of the sentences
    uint64_t key
    size_t first  # at first the first row of its bucket, and then its first cell
    size_t end    # the end of its cells


@cython.final
cdef class Directory:
    """Keys are hashes, so the first bits of one say about where it is. A Directory never changes."""

    cdef const uint64_t[::1] keys
    cdef const uint64_t[::1] cells
    cdef const float[::1] weights
    cdef int shift
    cdef uint32_t[::1] first_rows   # [buckets + 1]
    cdef uint64_t[::1] first_cells  # [rows + 1]

    def __init__(self, const uint64_t[::1] keys, const uint64_t[::1] cells, const float[::1] weights):
        cdef size_t i, bucket_count = 2, row_count = len(keys), cell_count = len(cells)
        if len(weights) != len(cells) or (cell_count and row_of(cells[cell_count - 1]) >= row_count):
            raise ValueError("the cells do not fit the keys or the weights")
        self.keys, self.cells, self.weights = keys, cells, weights
        self.shift = 63
        while bucket_count * KEYS_PER_BUCKET < row_count:
            bucket_count *= 2
            self.shift -= 1
        self.first_rows = zeros("I", bucket_count + 1)
        self.first_cells = zeros("Q", row_count + 1)
        with nogil:
            for i in range(row_count):
                self.first_rows[(keys[i] >> self.shift) + 1] += 1
            for i in range(bucket_count):
                self.first_rows[i + 1] += self.first_rows[i]
            for i in range(cell_count):
                self.first_cells[row_of(cells[i]) + 1] += 1
            for i in range(row_count):
                self.first_cells[i + 1] += self.first_cells[i]

    def table_for(self, Builder builder not None, size_t label_count, float bias):
        """Returns a WeightTable for predicting the builder's sentences. Nothing may be added to it after this."""
        if not builder.sequences:
            raise ValueError("the builder has rows, not sentences")
        cdef Examples examples = examples_in(builder)
        cdef KeyTable features = builder.table
        cdef Buffer memory = Buffer((features.count + 1) * sizeof(Wanted))
        cdef Wanted* wanted = <Wanted*>memory.data
        cdef size_t i
        for i in range(features.mask + 1):  # a free slot goes to the spare place at the end
            wanted[features.slots[i].id + (features.slots[i].count == 0) * features.count].key = features.slots[i].key
        return self.table_of(examples, wanted, label_count, bias)

    def table_for_shard(self, shard, size_t label_count, float bias):
        """Does the same for a shard of sentences, which needs no index unless it holds its labels."""
        cdef Examples examples = Examples(shard)
        cdef const uint64_t[::1] keys = shard.keys
        cdef Buffer memory = Buffer((examples.feature_count + 1) * sizeof(Wanted))
        cdef Wanted* wanted = <Wanted*>memory.data
        cdef size_t i
        for i in range(examples.feature_count):
            wanted[examples.ids[i]].key = keys[i]
        return self.table_of(examples, wanted, label_count, bias)

    cdef WeightTable table_of(self, Examples examples, Wanted* wanted, size_t label_count, float bias):
        """`wanted` has the key of each feature, by id."""
        cdef WeightTable table = WeightTable.__new__(WeightTable)
        table.lay_out(examples, label_count, bias, None)
        cdef size_t feature, count = examples.feature_count
        with nogil:
            self.find(wanted, count)
            for feature in range(count):
                self.expect(table, feature, wanted + feature)
            table.allocate()
            for feature in range(count):
                self.store(table, feature, wanted[feature])
        return table

    cdef inline void expect(self, WeightTable table, size_t feature, Wanted* wanted) noexcept nogil:
        """A row's cells of pairs come last. It leaves them out if the sentences cannot use them."""
        cdef size_t first_pair = wanted.end
        while first_pair > wanted.first and is_pair(column_of(self.cells[first_pair - 1])):
            first_pair -= 1
        table.label_weights.expect_weights(feature, first_pair - wanted.first)
        if feature < <size_t>table.pair_weights.slots.shape[0]:
            table.pair_weights.expect_weights(feature, wanted.end - first_pair)
        else:
            wanted.end = first_pair

    cdef inline int store(self, WeightTable table, size_t feature, Wanted wanted) except -1 nogil:
        cdef size_t at, column, direct_columns = 0 if table.label_weights.longest_list else table.label_count
        cdef float* block = table.label_weights.block_at(table.label_weights.slots[feature] if direct_columns else 0)
        cdef const uint64_t* cells = &self.cells[0]
        cdef const float* weights = &self.weights[0]
        for at in range(wanted.first, wanted.end):
            column = column_of(cells[at])
            if column < direct_columns:
                block[column] = weights[at]
            else:
                table.weight(feature, column)[0] = weights[at]
        return 0

    cdef void find(self, Wanted* wanted, size_t count) noexcept nogil:
        """Finds their cells. Each step is taken for all of them, so that their waits for memory overlap."""
        cdef size_t i, row, row_count = self.keys.shape[0]
        for i in range(count):
            wanted[i].first = self.first_rows[wanted[i].key >> self.shift]
            prefetch(&self.keys[0] + wanted[i].first)
            prefetch(&self.first_cells[wanted[i].first])
        for i in range(count):
            row = seek(&self.keys[0], wanted[i].first, row_count, wanted[i].key)
            wanted[i].first = wanted[i].end = self.first_cells[row]
            if row < row_count and self.keys[row] == wanted[i].key:
                wanted[i].end = self.first_cells[row + 1]
                prefetch(&self.cells[0] + wanted[i].first)
                prefetch(&self.weights[0] + wanted[i].first)


cdef Examples examples_in(Builder builder):
    """They have no labels, and no index."""
    builder.flush()
    cdef Examples examples = Examples.__new__(Examples)
    examples.arrays = [builder]
    examples.count = builder.example_count
    examples.record_count = builder.bounds.size // sizeof(uint32_t) - 1
    examples.feature_count = builder.table.count
    examples.offsets = <uint32_t*>builder.offsets.data
    examples.features = <uint32_t*>builder.features.data
    examples.bounds = <uint32_t*>builder.bounds.data
    if builder.has_values:
        examples.values = <float*>builder.values.data
    if builder.pairs.size:
        builder.fill_pair_offsets()
        examples.pair_offsets = <uint32_t*>builder.pair_offsets.data
        examples.pairs = <uint32_t*>builder.pairs.data
    return examples
