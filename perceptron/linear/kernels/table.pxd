cimport cython
from libc.stdint cimport uint32_t

from perceptron.core.kernels.buffers cimport Buffer, prefetch
from perceptron.data.kernels.examples cimport TRANSITIONS_ID, Examples
from perceptron.linear.kernels.sparse_list cimport SparseList

ctypedef void (*AddRows)(
    float* total, const float* table, const uint32_t* slots, const uint32_t* features, const float* values,
    size_t count, size_t width,
) noexcept nogil

cdef extern from * nogil:
    # A feature's slot is the number of its dense block, or SPARSE plus the start of its list in units of an Entry.
    const uint32_t SPARSE "0x80000000u"


@cython.final
cdef class WeightSlots:
    cdef size_t size          # how many positions a feature has, in whole vectors
    cdef size_t longest_list  # a feature with more weights is dense; 0 if there are no lists
    cdef AddRows add_rows
    cdef uint32_t[::1] slots  # [features], by local id
    cdef uint32_t empty_slot  # shared by the features without weights: a block of zeros, or a list of none
    cdef size_t block_count
    cdef Buffer blocks        # float [block_count, size]
    cdef Buffer lists         # each a SparseList and its entries

    cdef int reserve_blocks(self) except -1
    cdef int allocate(self) except -1 nogil
    cdef int make_dense(self, uint32_t feature) except -1 nogil
    cdef float* find_or_insert(self, uint32_t feature, uint32_t position) except NULL nogil
    cdef void add_mixed(self, float* total, const uint32_t* features, const float* values, size_t count) noexcept nogil

    cdef inline void expect_weights(self, uint32_t feature, uint32_t count) noexcept nogil:
        """Asks `allocate` for room for this many weights. Until that call, `slots` holds these counts."""
        self.slots[feature] = count

    cdef inline size_t byte_count(self) noexcept nogil:
        return self.blocks.size + self.lists.size

    cdef inline float* block_at(self, uint32_t slot) noexcept nogil:
        return <float*>self.blocks.data + slot * self.size

    cdef inline SparseList* list_at(self, uint32_t slot) noexcept nogil:
        return <SparseList*>self.lists.data + (slot - SPARSE)

    cdef inline float* weight(self, uint32_t feature, uint32_t position) except NULL nogil:
        """Returns the address of a weight, which is good until the next call. A new weight is 0."""
        cdef uint32_t slot = self.slots[feature]
        if slot < SPARSE and slot != self.empty_slot:
            return self.block_at(slot) + position
        return self.find_or_insert(feature, position)

    cdef inline void add_to(
        self, float* total, const uint32_t* features, const float* values, size_t count
    ) noexcept nogil:
        """Adds each feature's weights, times its value, to `total`, which is [size]. `values` is NULL if all are 1."""
        if self.longest_list:
            self.add_mixed(total, features, values, count)
        else:
            self.add_rows(total, <float*>self.blocks.data, &self.slots[0], features, values, count, self.size)

    cdef inline void prefetch_features(self, const uint32_t* features, size_t count) noexcept nogil:
        cdef const float* blocks = <float*>self.blocks.data
        cdef const uint32_t* slots = &self.slots[0]
        cdef const float* block
        cdef size_t i, size = self.size
        if self.longest_list:
            for i in range(count):
                if slots[features[i]] < SPARSE:
                    prefetch(self.block_at(slots[features[i]]))
                else:
                    prefetch(self.list_at(slots[features[i]]))
            return
        for i in range(count):
            block = blocks + slots[features[i]] * size
            prefetch(block)
            prefetch(block + size - 1)


@cython.final
cdef class WeightTable:
    cdef Examples examples
    cdef size_t label_count
    cdef size_t width  # the label count, rounded up to whole vectors
    cdef float bias
    cdef int instruction_set
    cdef WeightSlots label_weights  # [width] for each feature
    cdef WeightSlots pair_weights   # [previous labels, width] for each feature

    cdef int lay_out(self, Examples examples, size_t label_count, float bias, str instructions) except -1
    cdef int allocate(self) except -1 nogil
    cdef float* weight(self, uint32_t feature, uint32_t column) except NULL nogil
    cdef void score_examples(self, size_t first, size_t count, float* scores) noexcept nogil

    cdef inline size_t pair_size(self) noexcept nogil:
        """Returns how many floats [previous labels, width] has."""
        return self.label_count * self.width

    cdef inline const float* transitions(self) noexcept nogil:
        """Returns [previous labels, width], which is good until `weight` is called. Only sentences have these."""
        return self.pair_weights.block_at(self.pair_weights.slots[TRANSITIONS_ID])

    cdef inline void add_pair_scores(self, size_t example, float* scores) noexcept nogil:
        """Adds the weights of the example's pair features to `scores`, which is [previous labels, width]."""
        cdef size_t start = self.examples.pair_offsets[example]
        cdef size_t count = self.examples.pair_offsets[example + 1] - start
        self.pair_weights.add_to(scores, self.examples.pairs + start, NULL, count)
