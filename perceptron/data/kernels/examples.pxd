cimport cython
from libc.math cimport fabs, floor
from libc.stdint cimport uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport NONE

cdef enum:
    # The ids of our own features, which no example lists. Only a shard of sequences has the second.
    BIAS_ID = 0
    TRANSITIONS_ID = 1


@cython.final
cdef class Examples:
    cdef list arrays  # keeps the memory below alive
    cdef readonly size_t count, record_count, feature_count
    cdef bint has_gaps, holds_labels  # as in the Shard
    # Example i has features[offsets[i]:offsets[i + 1]], which are ids local to the shard.
    cdef const uint32_t* offsets       # [count + 1]
    cdef const uint32_t* features      # [offsets[count]]
    cdef const float* values           # like features; NULL when all are 1
    cdef const uint32_t* pair_offsets  # [count + 1]; NULL without label-pair features
    cdef const uint32_t* pairs         # [pair_offsets[count]]
    cdef const uint32_t* labels        # [count], local
    cdef const uint32_t* further_offsets  # [count + 1]; NULL unless some row has several labels
    cdef const uint32_t* further_labels   # [further_offsets[count]], local
    cdef const double* targets         # [count]; NULL unless the labels are a quantity
    cdef const float* weights          # [count]; NULL when all are 1
    cdef const double* class_weights   # by local label: the factors of `weights` that are those of the class, or NULL
    cdef const double* base_scores     # [count]; NULL when all are 0
    cdef const uint32_t* bounds        # [record_count + 1]: the examples of each sentence; NULL for rows
    # In order of key, the local id of each feature, and its row in the model (ascending) or NONE.
    cdef const uint32_t* ids           # [feature_count]
    cdef const uint32_t* rows          # [feature_count]
    cdef const uint32_t* label_map     # local label -> the model's

    cdef const void* address_of(self, array) except? NULL
    cdef rows_by_id(self)

    cdef inline uint32_t label(self, size_t example) noexcept nogil:
        return self.label_map[self.labels[example]]

    cdef inline uint32_t known_label(self, size_t example) noexcept nogil:
        """Returns NONE if the example has no label, or one that the model lacks."""
        return NONE if self.labels[example] == NONE else self.label(example)

    cdef inline size_t label_count(self, size_t example) noexcept nogil:
        cdef size_t further = self.further_offsets[example + 1] - self.further_offsets[example] if self.further_offsets else 0
        return (self.labels[example] != NONE) + further

    cdef inline uint32_t local_label(self, size_t example, size_t number) noexcept nogil:
        """Returns one of its `label_count` labels."""
        return self.further_labels[self.further_offsets[example] + number - 1] if number else self.labels[example]

    cdef inline float weight(self, size_t example) noexcept nogil:
        return self.weights[example] if self.weights else 1

    cdef inline double copies(self, size_t example) noexcept nogil:
        """Returns how many examples it stands for. A fractional weight, or that of a class, says only how much it matters."""
        if not self.weights:
            return 1
        cdef double own = self.weights[example] / (self.class_weights[self.labels[example]] if self.class_weights else 1)
        return own if own > 1 and fabs(own - floor(own + 0.5)) < 2e-7 * own else 1  # whole, in single precision

    cdef inline double base_score(self, size_t example) noexcept nogil:
        return self.base_scores[example] if self.base_scores else 0

    cdef inline float value(self, size_t position) noexcept nogil:
        return self.values[position] if self.values else 1
