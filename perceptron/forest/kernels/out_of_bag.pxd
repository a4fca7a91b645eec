cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.forest.kernels.trees cimport Node, Trees
from perceptron.forest.kernels.variables cimport Columns

cdef extern from *:
    """
    /* Sums are whole multiples of its inverse, so that the order of the trees leaves no trace. */
    #define FIXED_POINT_ONE 0x1p40
    """
    const double ONE "FIXED_POINT_ONE"

# A subtree that is still to be visited, and who is there.
cdef struct Visit:
    const Node* node
    uint32_t* places  # of rows, in `rows`
    size_t count
    size_t first_stray  # its strays run from here to the top of the stack


@cython.final
cdef class OutOfBag:
    cdef Columns columns
    cdef Trees tree
    cdef const uint32_t[::1] labels
    cdef const float[::1] weights
    cdef int64_t[::1] votes       # [rows, labels]
    cdef int64_t[::1] importance  # [variables]
    # Of the tree in hand.
    cdef uint64_t seed, tree_number
    cdef const uint32_t* rows
    cdef size_t row_count
    cdef Buffer visits, strays, left_strays, landed
    cdef uint32_t[::1] places, right_places
    cdef unsigned char[::1] is_right  # by row
    cdef uint64_t[::1] has_strayed    # a bit for each variable and place
    cdef uint64_t[::1] last_tree      # by variable: the one that those bits are for

    cdef int test(self, const uint32_t* rows, size_t count, uint64_t seed) except -1 nogil
    cdef int divide(self, Visit visit) except -1 nogil
    cdef int land(self, Visit visit) except -1 nogil
