cimport cython
from libc.stdint cimport uint32_t

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.data.kernels.examples cimport Examples

ctypedef void (*AddRows)(
    float* total, const float* table, const uint32_t* slots, const uint32_t* features, const float* values,
    size_t count, size_t width,
) noexcept nogil


@cython.final
cdef class WeightTable:
    cdef Examples examples
    cdef size_t label_count
    cdef size_t width  # the label count, rounded up to whole vectors
    cdef float bias
    cdef int instruction_set
    cdef AddRows add_rows
    # A feature gets a slot of its own only once it has a weight. Until then it has slot 0, which is all zeros.
    cdef uint32_t[::1] slots       # [features], by local id
    cdef uint32_t[::1] pair_slots  # [features], by local id
    cdef Buffer label_weights      # float [slots, width]
    cdef Buffer pair_weights       # float [pair slots, previous labels, width]

    cdef float* weight(self, uint32_t feature, uint32_t column) except NULL nogil
    cdef void score_examples(self, size_t first, size_t count, float* scores) noexcept nogil

    cdef inline size_t pair_size(self) noexcept nogil:
        """Returns how many floats a slot of `pair_weights` has."""
        return self.label_count * self.width

    cdef inline const float* pair_weights_of(self, size_t feature) noexcept nogil:
        """Returns [previous labels, width]. Only a table of sentences has these."""
        return <float*>self.pair_weights.data + self.pair_slots[feature] * self.pair_size()

    cdef inline void add_pair_scores(self, size_t example, float* scores) noexcept nogil:
        """Adds the weights of the example's pair features to `scores`, which is [previous labels, width]."""
        cdef size_t start = self.examples.pair_offsets[example]
        cdef size_t count = self.examples.pair_offsets[example + 1] - start
        cdef const float* weights = <float*>self.pair_weights.data
        self.add_rows(scores, weights, &self.pair_slots[0], self.examples.pairs + start, NULL, count, self.pair_size())
