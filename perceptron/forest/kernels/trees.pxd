cimport cython
from libc.stdint cimport uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.forest.kernels.variables cimport Cell

# Models hold these numbers, so they can never change.
cdef enum:
    LEAF = 0
    MISSING_LEFT = 1
    MISSING_RIGHT = 2
    LEVELS = 3

cdef struct Node:
    uint32_t kind
    uint32_t variable
    uint32_t to_right  # how many nodes on the right child is; the left one is next
    Cell test          # a threshold, or which leaf or list of levels this is


@cython.final
cdef class Trees:
    cdef Buffer kinds, variables, thresholds, level_counts, levels, leaf_sizes, leaf_labels, leaf_shares
    # What `link` works out from those.
    cdef Buffer nodes, roots, level_starts, leaf_starts, waiting
    cdef size_t variable_count, label_count

    cdef int link(self) except -1 nogil
    cdef void clear(self) noexcept nogil
    cdef void vote(self, const Cell* cells, size_t rows, double* votes) noexcept nogil

    cdef inline size_t goes_left(self, const Node* node, Cell cell) noexcept nogil:
        """1 or 0."""
        if node.kind == LEVELS:
            return self.lists(node.test.level, cell.level)
        return (cell.number <= node.test.number) | ((cell.number != cell.number) & (node.kind == MISSING_LEFT))

    cdef inline bint lists(self, size_t list, uint32_t level) noexcept nogil:
        cdef const uint64_t* span = <uint64_t*>self.level_starts.data + list
        cdef const uint32_t* levels = <uint32_t*>self.levels.data + span[0]
        cdef size_t count = span[1] - span[0]
        while count > 1:
            levels += count // 2 * (levels[count // 2] <= level)
            count -= count // 2
        return count != 0 and levels[0] == level

    cdef inline const uint64_t* span_of(self, const Node* leaf) noexcept nogil:
        """Where its labels and shares start, and then where they end."""
        return <uint64_t*>self.leaf_starts.data + leaf.test.level

    cdef inline uint32_t label(self, size_t at) noexcept nogil:
        return (<uint32_t*>self.leaf_labels.data)[at]

    cdef inline float share(self, size_t at) noexcept nogil:
        return (<float*>self.leaf_shares.data)[at]
