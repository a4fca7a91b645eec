cimport cython
from libc.stdint cimport uint32_t

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.linear.kernels.table cimport WeightTable

ctypedef void (*ViterbiStep)(
    float* best, float* incoming, const float* previous, const float* scores, const float* transitions,
    size_t labels, size_t width,
) noexcept nogil


cdef class ScoredSentence:
    cdef size_t label_count
    cdef size_t width            # the label count, rounded up to whole vectors
    cdef int instruction_set
    cdef bint has_pair_features  # whether the transitions differ from token to token
    cdef size_t length
    cdef float* scores           # [length, width]: of each label, from the token's own features

    cdef const float* transitions_into(self, size_t token) noexcept nogil


@cython.final
cdef class Lattice(ScoredSentence):
    cdef WeightTable table
    cdef ViterbiStep viterbi_step
    cdef size_t first          # the first example of the current sentence
    # What `find_best_path` works out for it.
    cdef float* best           # [length, width]: the score of the best path that ends in this token and label
    cdef float* incoming       # [length, width]: the same without the token's own score; not set for the first token
    cdef uint32_t* path        # [length]: the best labels
    # `scores` and the three arrays above are in `memory`, which has room for `capacity` tokens.
    cdef Buffer memory
    cdef size_t capacity
    cdef const float* transitions  # [labels, width]: found again for each sentence, since an update may move them
    cdef Buffer transition_sum     # float [labels, width]: those, plus the weights of one token's pair features
    # Constraints on the order of labels.
    cdef bint is_constrained
    cdef const unsigned char[:, ::1] allowed  # [labels + 1, labels + 1]
    cdef Buffer allowed_transitions           # float [labels, width]: the table's, with the rest forbidden

    cdef int constrain(self, const unsigned char[:, ::1] allowed) except -1
    cdef int reserve(self, size_t length) except -1 nogil
    cdef void forbid_at_edges(self) noexcept nogil
    cdef void hold_known_labels(self) noexcept nogil
    cdef void find_best_path(self) noexcept nogil
    cdef void trace_back(self, uint32_t* path, size_t token) noexcept nogil

    cdef inline int score_sentence(self, size_t first, size_t length) except -1 nogil:
        """Makes these examples the current sentence, and fills in `scores`. There must be at least one."""
        if length > self.capacity:
            self.reserve(length)
        self.first = first
        self.length = length
        self.table.score_examples(first, length, self.scores)
        if self.is_constrained:
            self.forbid_at_edges()
            self.transitions = <float*>self.allowed_transitions.data
        elif self.table.examples.bounds:  # a table of rows has none
            self.transitions = self.table.transitions()
        if self.table.examples.holds_labels:
            self.hold_known_labels()
        return 0
