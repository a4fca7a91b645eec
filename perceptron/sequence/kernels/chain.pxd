cimport cython

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.sequence.kernels.lattice cimport ScoredSentence


@cython.final
cdef class Chain:
    cdef ScoredSentence sentence
    cdef size_t label_count, width
    cdef float scale                 # what every score is multiplied by
    cdef double log_total            # the logarithm of the sum of exp(score) over all paths
    cdef float* marginals            # [length, width]: the probability of each label at each token
    cdef bint is_in_logarithms       # whether the current sentence needed the slow way

    cdef float* alphas               # [length, width], each divided by its sum
    cdef float* factors              # [length, width]: exp(scores); after `run`, times beta and the inverse
    cdef float* inverses             # [length]: of those sums
    cdef Buffer memory               # holds the four arrays above
    cdef Buffer logarithms           # double [2, length, labels]: log alpha and log beta
    cdef float[::1] beta             # [width]
    cdef float[::1] padding          # [labels, width]: 0 for a label, and very negative in the lanes after them
    cdef float[::1] steps            # [labels, width]: exp(transitions - step_shift)
    cdef float[::1] transposed       # [labels, width]
    cdef float step_shift

    cdef void load_transitions(self, size_t token) noexcept nogil
    cdef void exponentiate_transitions(self, size_t token) noexcept nogil
    cdef int run(self) except -1 nogil
    cdef void run_forward(self) noexcept nogil
    cdef bint run_backward(self) noexcept nogil
    cdef int run_in_logarithms(self) except -1 nogil
    cdef void pair_marginals(self, size_t token, float* marginals) noexcept nogil
    cdef void summed_pair_marginals(self, float* total, float* scratch) noexcept nogil
