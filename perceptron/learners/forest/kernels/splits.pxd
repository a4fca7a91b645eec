cimport cython
from libc.stdint cimport uint16_t, uint32_t, uint64_t

from perceptron.learners.forest.kernels.trees cimport Trees
from perceptron.learners.forest.kernels.variables cimport Columns

cdef enum:
    MOST_DRAWS_LEFT_WHOLE = 5  # a node of numbers with no more is not split, as in Breiman's forests

# A row that was drawn for a tree.
cdef struct Sample:
    uint32_t row
    uint16_t label
    uint16_t slot  # the number of its label among the labels of the current node
    double weight

# A division of some bins in a given order.
cdef struct Cut:
    double purity     # summed over both sides: the sum of each label's squared weight, divided by the side's weight
                      # or, of numbers, the side's squared sum, divided likewise
    size_t left_bins  # how many go left; 0 for no cut


@cython.final
cdef class Splitter:
    # In the shapes below, `codes` is the most distinct values that any variable has.
    cdef Columns columns
    cdef size_t min_leaf
    cdef const float* targets  # [rows]; NULL unless the labels are numbers
    cdef list memory  # the buffers of the arrays below
    # The current node.
    cdef Sample* samples        # [size]
    cdef size_t size
    cdef size_t slot_count      # how many labels it has
    cdef uint32_t* slot_labels  # [slots]
    cdef uint32_t* label_slots  # [labels]: all NONE, except while a node is begun
    cdef double* totals         # [slots]: the weight of each
    cdef double weight
    # Numbers take two slots, unless they are all equal: their weight, and the sum of their `deviations`.
    cdef double mean
    cdef double* deviations     # [size]: each sample's weight, times its distance from the mean
    # The current variable.
    cdef double* bins           # [codes, slots + 1]: the weight of each slot, and then the number of samples
    cdef uint32_t* codes        # [code_count]: those whose bins are not empty, in the order to be cut
    cdef size_t code_count
    # The node's best split so far.
    cdef Cut best
    cdef uint32_t best_variable
    cdef uint32_t* best_codes   # [best_code_count]: `codes` as they were cut
    cdef size_t best_code_count
    cdef bint best_has_missing  # whether the variable is missing in any of the node's samples
    # Scratch space.
    cdef double* left_totals       # [slots]
    cdef uint64_t* code_bits       # a bit for each code
    cdef uint64_t* word_bits       # a bit for each word of `code_bits`
    cdef uint64_t* sort_words      # [2 * codes]
    cdef unsigned char* goes_left  # [codes]
    cdef Sample* right_samples     # [rows]

    cdef void* allocate(self, size_t size) except NULL
    cdef void begin_node(self, Sample* samples, size_t size) noexcept nogil
    cdef void try_variable(self, uint32_t variable) noexcept nogil
    cdef double gain(self) noexcept nogil
    cdef Py_ssize_t write_split(self, Trees tree) except -1 nogil
    cdef int write_leaf(self, Trees tree) except -1 nogil

    cdef inline bint can_split(self) noexcept nogil:
        """Says whether the node has more than one label, and enough samples for two leaves."""
        if self.targets and self.weight <= MOST_DRAWS_LEFT_WHOLE:
            return False
        return self.slot_count > 1 and self.size >= 2 * self.min_leaf

    cdef inline bint has_split(self) noexcept nogil:
        return self.best.left_bins > 0
