cimport cython
from libc.stdint cimport uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.data.kernels.examples cimport Examples
from perceptron.sequence.kernels.lattice cimport ScoredSentence

cdef extern from "crf_table.h" nogil:
    enum: LANES
    ctypedef struct Use:
        uint32_t start
        uint32_t end
        float value
        uint32_t feature
    ctypedef struct Learning:
        float* weights
        float* squares
        const float* rates
        const float* decays
    ctypedef struct BlockLoops:
        void (*score)(float*, const float*, const Use*, size_t, size_t) noexcept nogil
        void (*spread)(float*, const float*, const Use*, size_t, size_t) noexcept nogil
        void (*descend)(Learning, const float*, const Use*, size_t, size_t) noexcept nogil
    BlockLoops block_loops_for(int instruction_set)
    void descend(float* weight, float* squares, float rate, float gradient, float decay)
    int usable_instruction_sets()

cdef struct Slot:  # where a feature's weights are in the table
    uint32_t start
    uint32_t end

cdef struct Home:  # of one weight
    uint32_t position  # among the model's cells
    uint32_t place     # in the table
    uint32_t feature   # its local id


@cython.final
cdef class CrfTable(ScoredSentence):
    cdef Examples examples
    cdef BlockLoops loops
    # The table has the transitions, then the blocks, and then the lists.
    cdef size_t size, pair_size, lists_start
    cdef float* weights         # [size]
    cdef const float* companion # [size]: an array that is used with the weights, and is prefetched with them
    cdef uint32_t* columns      # [size]: in a list, the place of the weight's label or pair among the scores
    cdef Slot* slots            # [features], by local id
    cdef Slot* pair_slots       # the same for `B` templates; NULL without any
    cdef const Home* homes      # [home_count], in the order of the cells
    cdef size_t home_count
    cdef const float[::1] gold_shifts  # [labels]: what is added to the score of a token's right label
    cdef const unsigned char* allowed  # as for `keep_to_known_labels`
    cdef list memory

    # The current sentence.
    cdef size_t first
    cdef Use* blocks            # the uses of blocks, a token after another
    cdef Use* lists
    cdef uint32_t* block_ends   # [length + 1]: where each token's are in `blocks`
    cdef uint32_t* list_ends
    cdef Buffer sentence_memory
    cdef float* transition_sum  # [labels, width]

    cdef void* allocate(self, size_t size) except NULL
    cdef int lay_out(self, const uint64_t[::1] cells) except -1
    cdef int take_sentence(self, size_t sentence) except -1 nogil
    cdef void sort_uses(self) noexcept nogil
    cdef double gold_score(self) noexcept nogil

    cdef inline uint32_t gold(self, size_t token) noexcept nogil:
        """Returns NONE for a token without a label."""
        return self.examples.known_label(self.first + token)

    cdef inline size_t gold_pair(self, size_t token) noexcept nogil:
        """Returns the place of the right step into the token, among the transitions."""
        return self.gold(token - 1) * self.width + self.gold(token)
