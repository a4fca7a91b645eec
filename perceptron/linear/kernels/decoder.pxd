cimport cython
from libc.stdint cimport uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.data.kernels.examples cimport Examples

cdef extern from "vectors.h" nogil:
    enum: LANES
    ctypedef struct InstructionSet:
        const char* name
        void (*add_rows)(float*, const float*, const uint32_t*, const uint32_t*, const float*, size_t, size_t) noexcept nogil
        void (*relax)(float*, const float*, const float*, size_t, size_t) noexcept nogil
    int usable_instruction_sets(InstructionSet* sets)

cdef struct Found:
    uint32_t feature
    uint32_t column
    float weight


cdef inline uint32_t pair_column(uint32_t previous, uint32_t label) noexcept nogil:
    return (previous + 1) << 16 | label


@cython.final
cdef class Decoder:
    cdef Examples examples
    cdef InstructionSet vectors
    cdef size_t label_count, width
    cdef float bias
    # A feature gets a dense row only once it has a weight; until then its slot is 0, a shared row of zeros.
    cdef uint32_t[::1] slots, pair_slots  # [features]
    cdef Buffer table                     # [slots, width]
    cdef Buffer pair_table                # [pair slots, labels, width]
    cdef Buffer scores, arrivals          # [tokens, width], of the sentence in hand
    cdef Buffer pair_sum                  # [labels, width]

    cdef size_t find(self, const uint64_t* cells, const float* weights, size_t count, Found* found) noexcept nogil
    cdef int load(self, const Found* found, size_t count) except -1 nogil
    cdef void expect(self, size_t example) noexcept nogil
    cdef float* weight(self, uint32_t feature, uint32_t column) except NULL nogil
    cdef float* score_tokens(self, size_t first, size_t length) except NULL nogil
    cdef const float* transitions_into(self, size_t example) noexcept nogil
    cdef int best_path(self, size_t first, size_t length, uint32_t* path) except -1 nogil
