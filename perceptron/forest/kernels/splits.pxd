cimport cython
from libc.stdint cimport uint16_t, uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.forest.kernels.trees cimport Trees
from perceptron.forest.kernels.variables cimport Columns

# A row that was drawn for a tree.
cdef struct Sample:
    uint32_t row
    uint16_t label
    uint16_t slot  # of its label, among those of the node in hand
    double weight

# Some bins in a given order, of which the first `count` go left.
cdef struct Cut:
    double purity  # over both sides: the sum of each label's squared weight, divided by the side's weight
    size_t count


@cython.final
cdef class Splitter:
    cdef Columns columns
    cdef size_t min_leaf
    cdef list memory
    # The node in hand.
    cdef Sample* samples
    cdef size_t size, slot_count
    cdef uint32_t* slot_labels
    cdef uint32_t* label_slots
    cdef double* totals  # by slot
    cdef double weight
    # The variable in hand. A code's bin has the weight of each slot, and then the number of samples.
    cdef double* bins
    cdef uint32_t* codes  # of the bins that are not empty
    cdef size_t code_count
    # The best split so far: the first `best.count` of `best_codes` go left.
    cdef Cut best
    cdef uint32_t variable
    cdef uint32_t* best_codes
    cdef size_t best_code_count
    cdef bint saw_missing
    # Room to work in.
    cdef double* left
    cdef uint64_t* marks
    cdef uint64_t* marked_words
    cdef uint64_t* words
    cdef unsigned char* goes_left
    cdef Sample* spare

    cdef void* allocate(self, size_t size) except NULL
    cdef void begin(self, Sample* samples, size_t size) noexcept nogil
    cdef void consider(self, uint32_t variable) noexcept nogil
    cdef double gain(self) noexcept nogil
    cdef Py_ssize_t write_split(self, Trees tree) except -1 nogil
    cdef int write_leaf(self, Trees tree) except -1 nogil
