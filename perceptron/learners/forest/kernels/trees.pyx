"""Decision trees as models hold them, and their votes.

Trees follow one another, each in preorder: a split, then its left subtree, then its right one. Nothing refers to a
position, so forests join by concatenation. Each array has entries for just the nodes that need them, in that order:

    kinds          uint8, for every node. 0 is a leaf. 1 and 2 are splits on a number, which send a missing value left
                   and right respectively. 3 is a split on the levels of a category.
    variables      uint32, for every split: the variable that it tests, as variables.pyx numbers them.
    thresholds     float, for kinds 1 and 2: numbers up to this one go left.
    level_counts   uint32, for kind 3: how many entries of `levels` it has.
    levels         uint32: the levels that go left, ascending within a split. Every other level goes right.
    leaf_sizes     uint32, for every leaf: how many entries of `leaf_labels` and `leaf_shares` it has.
    leaf_labels    uint32: the labels in a leaf. The one with the largest share comes first.
    leaf_shares    float: each label's share of the leaf's weight.

A forest of numbers has one label, whose share is the leaf's mean, scaled to lie from -1 to 1.
"""

cimport cython
from libc.stdint cimport UINT32_MAX

from perceptron.learners.forest.kernels.variables cimport Rows

from perceptron.core.kernels.buffers import zeros

cdef enum:
    # Rows go through one tree after another in batches of this many values, so that both stay in the cache.
    BATCH_VALUES = 1 << 16
    # This many rows descend a tree together, so that their loads from memory overlap.
    GROUP_SIZE = 8

# The entries of an array of 32-bit numbers that are still to be read.
cdef struct Cursor:
    const uint32_t* next
    const uint32_t* end


@cython.final
cdef class Trees:
    """Some trees. `arrays` has the eight arrays as attributes; without it there are no trees yet.

    The arrays may come from any file. Those that do not describe trees raise ValueError.
    """

    def __init__(self, size_t variable_count, size_t label_count, arrays=None):
        self.variable_count = variable_count
        self.label_count = label_count
        self.kinds = Buffer()
        self.variables = Buffer()
        self.thresholds = Buffer()
        self.level_counts = Buffer()
        self.levels = Buffer()
        self.leaf_sizes = Buffer()
        self.leaf_labels = Buffer()
        self.leaf_shares = Buffer()
        self.nodes = Buffer()
        self.roots = Buffer()
        self.level_starts = Buffer()
        self.leaf_starts = Buffer()
        self.open_splits = Buffer()
        if arrays is not None:
            append_bytes(self.kinds, arrays.kinds)
            append_integers(self.variables, arrays.variables)
            append_floats(self.thresholds, arrays.thresholds)
            append_integers(self.level_counts, arrays.level_counts)
            append_integers(self.levels, arrays.levels)
            append_integers(self.leaf_sizes, arrays.leaf_sizes)
            append_integers(self.leaf_labels, arrays.leaf_labels)
            append_floats(self.leaf_shares, arrays.leaf_shares)
        with nogil:
            self.link()
            check_leaves(self)

    @property
    def count(self):
        return self.roots.size // 8

    def votes(self, Rows rows not None):
        """Returns [rows, labels]: the sum of the shares in the leaves that each row ends in."""
        rows.check_variables(self.variable_count)
        cdef size_t count = rows.examples.count, width = self.variable_count
        cdef size_t batch_size = max(BATCH_VALUES // max(width, 1), <size_t>GROUP_SIZE)
        result = zeros("d", count * self.label_count)
        cdef double[::1] votes = result
        cdef Buffer memory = Buffer()
        cdef Value* values = <Value*>memory.append_zeros(min(batch_size, count) * width * sizeof(Value))
        cdef size_t i, size, first = 0
        with nogil:
            while first < count:
                size = min(batch_size, count - first)
                for i in range(size):
                    rows.write(first + i, values + i * width, 1)
                add_votes(self, values, size, &votes[first * self.label_count])
                for i in range(size):
                    rows.erase(first + i, values + i * width)
                first += size
        return result

    cdef void clear(self) noexcept nogil:
        self.kinds.size = self.variables.size = self.thresholds.size = 0
        self.level_counts.size = self.levels.size = 0
        self.leaf_sizes.size = self.leaf_labels.size = self.leaf_shares.size = 0

    cdef int extend(self, Trees other) except -1:
        """Appends the other's arrays to these, without linking them."""
        append_buffer(self.kinds, other.kinds)
        append_buffer(self.variables, other.variables)
        append_buffer(self.thresholds, other.thresholds)
        append_buffer(self.level_counts, other.level_counts)
        append_buffer(self.levels, other.levels)
        append_buffer(self.leaf_sizes, other.leaf_sizes)
        append_buffer(self.leaf_labels, other.leaf_labels)
        append_buffer(self.leaf_shares, other.leaf_shares)
        return 0

    cdef dict arrays(self):
        """Returns the eight arrays by name. They are not copied, so no tree may be added after this."""
        return {
            "kinds": self.kinds.view("B"),
            "variables": self.variables.view("I"),
            "thresholds": self.thresholds.view("f"),
            "level_counts": self.level_counts.view("I"),
            "levels": self.levels.view("I"),
            "leaf_sizes": self.leaf_sizes.view("I"),
            "leaf_labels": self.leaf_labels.view("I"),
            "leaf_shares": self.leaf_shares.view("f"),
        }

    cdef int link(self) except -1 nogil:
        """Builds the nodes from the arrays, and checks that every walk stays within them.

        A child always comes after its parent, so no walk can loop.
        """
        cdef const unsigned char* kinds = <unsigned char*>self.kinds.data
        cdef size_t i, count = self.kinds.size
        require(count <= UINT32_MAX)
        # A walk that has come to a leaf still reads variable 0, to save a branch.
        require(count == 0 or self.variable_count > 0)
        self.nodes.size = self.roots.size = self.level_starts.size = self.leaf_starts.size = 0
        self.level_starts.append64(0)
        self.leaf_starts.append64(0)
        cdef Node* nodes = <Node*>self.nodes.append_zeros(count * sizeof(Node))
        cdef Cursor variables = cursor_over(self.variables)
        cdef Cursor thresholds = cursor_over(self.thresholds)
        cdef Cursor level_counts = cursor_over(self.level_counts)
        cdef Cursor leaf_sizes = cursor_over(self.leaf_sizes)
        cdef size_t parent
        for i in range(count):
            # The node after a leaf is the right child of the latest open split, or else it begins a new tree.
            if i == 0 or kinds[i - 1] == LEAF:
                if self.open_splits.size:
                    parent = pop(self.open_splits)
                    nodes[parent].right_offset = i - parent
                else:
                    self.roots.append64(i)
            nodes[i].kind = kinds[i]
            if kinds[i] == LEAF:
                nodes[i].data.number = add_range(self.leaf_starts, take(&leaf_sizes))
                continue
            nodes[i].variable = take(&variables)
            require(kinds[i] <= LEVELS and nodes[i].variable < self.variable_count)
            self.open_splits.append64(i)
            if kinds[i] == LEVELS:
                nodes[i].data.number = add_range(self.level_starts, take(&level_counts))
            else:
                nodes[i].data.number = take(&thresholds)  # This copies the bits of the float.
        require(self.open_splits.size == 0)
        require(is_used_up(variables) and is_used_up(thresholds))
        require(is_used_up(level_counts) and is_used_up(leaf_sizes))
        require(last(self.level_starts) == self.levels.size // 4)
        require(last(self.leaf_starts) == self.leaf_labels.size // 4 == self.leaf_shares.size // 4)
        return 0


# Each of these three raises ValueError for an array of another type.
cdef int append_bytes(Buffer buffer, const unsigned char[::1] array) except -1:
    require(array is not None)
    return buffer.append(&array[0], len(array))


cdef int append_integers(Buffer buffer, const uint32_t[::1] array) except -1:
    require(array is not None)
    return buffer.append(&array[0], 4 * len(array))


cdef int append_floats(Buffer buffer, const float[::1] array) except -1:
    require(array is not None)
    return buffer.append(&array[0], 4 * len(array))


cdef int append_buffer(Buffer buffer, Buffer other) except -1:
    return buffer.append(other.data, other.size)


cdef int check_leaves(Trees trees) except -1 nogil:
    cdef size_t entry
    cdef float least = -1 if trees.label_count == 1 else 0
    for entry in range(trees.leaf_labels.size // 4):
        require(trees.label(entry) < trees.label_count and least <= trees.share(entry) <= 1)
    return 0


cdef inline int require(bint condition) except -1 nogil:
    return 0 if condition else refuse()


cdef int refuse() except -1 with gil:
    raise ValueError("the arrays do not describe trees")


cdef inline Cursor cursor_over(Buffer buffer) noexcept nogil:
    return Cursor(<uint32_t*>buffer.data, <uint32_t*>(buffer.data + buffer.size))


cdef inline bint is_used_up(Cursor cursor) noexcept nogil:
    return cursor.next == cursor.end


cdef inline uint32_t take(Cursor* cursor) except? 0xFFFFFFFFU nogil:
    require(not is_used_up(cursor[0]))
    cdef uint32_t entry = cursor.next[0]
    cursor.next += 1
    return entry


cdef inline uint64_t last(Buffer numbers) noexcept nogil:
    return (<uint64_t*>(numbers.data + numbers.size - 8))[0]


cdef inline uint64_t pop(Buffer numbers) noexcept nogil:
    cdef uint64_t number = last(numbers)
    numbers.size -= 8
    return number


cdef inline Py_ssize_t add_range(Buffer starts, size_t size) except -1 nogil:
    """Adds a range of this size after those whose starts are listed, and returns its number."""
    cdef Py_ssize_t number = starts.size // 8 - 1
    starts.append64(last(starts) + size)
    return number


cdef void add_votes(Trees trees, const Value* values, size_t row_count, double* votes) noexcept nogil:
    """Adds every tree's shares to `votes`, which is [rows, labels]. `values` is [rows, variables]."""
    cdef const uint64_t* roots = <uint64_t*>trees.roots.data
    cdef const Node* leaves[GROUP_SIZE]
    cdef LeafEntries entries
    cdef size_t tree, first, size, i, entry
    for tree in range(trees.roots.size // 8):
        first = 0
        while first < row_count:
            size = min(<size_t>GROUP_SIZE, row_count - first)
            for i in range(size):
                leaves[i] = <Node*>trees.nodes.data + roots[tree]
            descend(trees, leaves, size, values + first * trees.variable_count)
            for i in range(size):
                entries = trees.entries_of(leaves[i])
                for entry in range(entries.start, entries.end):
                    votes[(first + i) * trees.label_count + trees.label(entry)] += trees.share(entry)
            first += size


cdef inline void descend(Trees trees, const Node** nodes, size_t row_count, const Value* values) noexcept nogil:
    """Moves each row's node down to its leaf. All rows take a step in turn, and one at a leaf steps by 0."""
    cdef const Node* node
    cdef size_t i, goes_left, left_offset, offset, any_moved = True
    while any_moved:
        any_moved = False
        for i in range(row_count):
            node = nodes[i]
            goes_left = trees.goes_left(node, values[i * trees.variable_count + node.variable])
            left_offset = node.kind != LEAF
            offset = node.right_offset - goes_left * (node.right_offset - left_offset)
            nodes[i] = node + offset
            any_moved |= offset
