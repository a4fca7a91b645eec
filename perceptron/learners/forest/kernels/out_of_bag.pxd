cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.learners.forest.kernels.trees cimport Trees
from perceptron.learners.forest.kernels.variables cimport Columns

cdef extern from *:
    """
    /* Sums over trees are integers in which this stands for 1, so that the order of the trees cannot change them. */
    #define FIXED_POINT_ONE 0x1p40
    """
    const double FIXED_POINT_ONE


@cython.final
cdef class OutOfBag:
    cdef Columns columns
    cdef Trees tree
    cdef const uint32_t[::1] labels     # [rows]
    cdef const float[::1] weights       # [rows]
    cdef const float[::1] targets       # [rows], or empty
    cdef size_t vote_width              # how many entries of `votes` a row has
    # Sums over the trees, in fixed point.
    cdef int64_t[::1] votes             # [rows, labels]
    cdef int64_t[::1] importance        # [variables]
    # These are for the current tree.
    cdef uint64_t seed, tree_number
    cdef const uint32_t* rows           # [row_count]: those that are out of its bag
    cdef size_t row_count
    cdef uint32_t[::1] positions        # [row_count]: positions in `rows`, with those of each node together
    cdef Buffer visits                  # Visit: a stack of the nodes that are still to be visited
    cdef Buffer copies                  # PermutedCopy: a stack, with those of the next node to be visited on top
    cdef Buffer outcomes                # Outcome: of the copies that have come to a leaf
    cdef float[::1] errors              # [rows]: the current tree's
    cdef uint64_t[::1] has_copy         # [variables, words]: a bit for each position, set once it has been copied
    cdef uint64_t[::1] has_copy_tree    # [variables]: the number of the tree that those bits are for
    # Scratch space.
    cdef uint32_t[::1] right_positions  # [row_count]
    cdef Buffer left_copies             # PermutedCopy

    cdef int evaluate(self, const uint32_t* rows, size_t count, uint64_t seed) except -1 nogil
