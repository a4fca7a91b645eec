cimport cython
from libc.stdint cimport uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.learners.forest.kernels.variables cimport Value, is_missing

# The kinds of node. Models hold these numbers, so they can never change.
cdef enum:
    LEAF = 0
    MISSING_LEFT = 1
    MISSING_RIGHT = 2
    LEVELS = 3

cdef union NodeData:
    float threshold  # of a split on a number
    uint32_t number  # of a leaf among the leaves, or of a split on levels among such splits

cdef struct Node:
    uint32_t kind
    uint32_t variable      # 0 for a leaf
    uint32_t right_offset  # how many nodes further on the right child is; 0 for a leaf. The left child is next.
    NodeData data

# Some entries of `leaf_labels` and `leaf_shares`.
cdef struct LeafEntries:
    size_t start, end


@cython.final
cdef class Trees:
    cdef size_t variable_count, label_count
    # The arrays of a model, which trees.pyx describes.
    cdef Buffer kinds, variables, thresholds, level_counts, levels, leaf_sizes, leaf_labels, leaf_shares
    # What `link` works out from those.
    cdef Buffer nodes         # Node [nodes]
    cdef Buffer roots         # uint64 [trees]: positions in `nodes`
    cdef Buffer level_starts  # uint64 [splits on levels + 1]: positions in `levels`
    cdef Buffer leaf_starts   # uint64 [leaves + 1]: positions in `leaf_labels` and `leaf_shares`
    cdef Buffer open_splits   # uint64: while linking, the stack of splits whose right child is still to come

    cdef int link(self) except -1 nogil
    cdef void clear(self) noexcept nogil
    cdef int extend(self, Trees other) except -1
    cdef dict arrays(self)

    cdef inline size_t goes_left(self, const Node* node, Value value) noexcept nogil:
        """Returns 1 or 0, for arithmetic: a branch on it could not be predicted."""
        if node.kind == LEVELS:
            return self.has_level(node.data.number, value.level)
        return (value.number <= node.data.threshold) | (is_missing(value.number) & (node.kind == MISSING_LEFT))

    cdef inline bint has_level(self, size_t split, uint32_t level) noexcept nogil:
        """Says whether the split lists the level, by a binary search without branches."""
        cdef const uint64_t* starts = <uint64_t*>self.level_starts.data
        cdef const uint32_t* levels = <uint32_t*>self.levels.data + starts[split]
        cdef size_t half, count = starts[split + 1] - starts[split]
        while count > 1:
            half = count // 2
            levels += half * (levels[half] <= level)
            count -= half
        return count != 0 and levels[0] == level

    cdef inline LeafEntries entries_of(self, const Node* leaf) noexcept nogil:
        cdef const uint64_t* starts = <uint64_t*>self.leaf_starts.data + leaf.data.number
        return LeafEntries(starts[0], starts[1])

    cdef inline uint32_t label(self, size_t entry) noexcept nogil:
        return (<uint32_t*>self.leaf_labels.data)[entry]

    cdef inline float share(self, size_t entry) noexcept nogil:
        return (<float*>self.leaf_shares.data)[entry]
