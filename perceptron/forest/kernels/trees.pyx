"""Decision trees as models hold them, and their votes.

Trees follow one another, each in preorder: a split, its left subtree, its right one. Nothing refers to a position, so
forests join by concatenation. Each array has entries for just the nodes that need them, in that order:

    kinds          every node: 0 a leaf; 1, 2 a split on a number, missing cells going left, right; 3 one on levels
    variables      every split: what it tests, as `variables.pyx` numbers them
    thresholds     kinds 1 and 2: numbers up to this go left
    level_counts   kind 3: how many of `levels` it has. They ascend, and go left; every other level goes right
    leaf_sizes     leaves: how many of `leaf_labels` and `leaf_shares` it has. The largest share comes first
"""

cimport cython

from perceptron.forest.kernels.variables cimport Rows

from perceptron.core.kernels.buffers import zeros

ARRAYS = {
    "kinds": "B", "variables": "I", "thresholds": "f", "level_counts": "I", "levels": "I",
    "leaf_sizes": "I", "leaf_labels": "I", "leaf_shares": "f",
}

cdef enum:
    # Rows go through one tree after another in batches, so that both stay in the cache.
    BATCH_CELLS = 1 << 16
    # This many descend a tree together, so that their loads overlap.
    ABREAST = 8


cdef struct Cursor:
    const uint32_t* at
    const uint32_t* end


cdef inline Cursor cursor(Buffer buffer) noexcept nogil:
    return Cursor(<uint32_t*>buffer.data, <uint32_t*>(buffer.data + buffer.size))


cdef int require(bint condition) except -1 nogil:
    if not condition:
        with gil:
            raise ValueError("the arrays do not describe trees")
    return 0


cdef inline uint32_t take(Cursor* source) except? 0 nogil:
    require(source.at < source.end)
    source.at += 1
    return (source.at - 1)[0]


cdef inline uint64_t last(Buffer words) noexcept nogil:
    return (<uint64_t*>(words.data + words.size - 8))[0]


@cython.final
cdef class Trees:
    """Without `arrays` there are none yet."""

    def __init__(self, size_t variable_count, size_t label_count, arrays=None):
        self.variable_count, self.label_count = variable_count, label_count
        self.kinds, self.variables, self.thresholds, self.level_counts, self.levels = [Buffer() for _ in range(5)]
        self.leaf_sizes, self.leaf_labels, self.leaf_shares = [Buffer() for _ in range(3)]
        self.nodes, self.roots, self.level_starts, self.leaf_starts, self.waiting = [Buffer() for _ in range(5)]
        cdef const unsigned char[::1] content
        if arrays is not None:
            for name, buffer in zip(ARRAYS, self.buffers()):
                content = arrays[name].cast("B")
                (<Buffer>buffer).append(&content[0], len(content))
        with nogil:
            self.link()

    def buffers(self):
        """In the order of ARRAYS."""
        return (
            self.kinds, self.variables, self.thresholds, self.level_counts, self.levels,
            self.leaf_sizes, self.leaf_labels, self.leaf_shares,
        )

    cdef void clear(self) noexcept nogil:
        self.kinds.size = self.variables.size = self.thresholds.size = self.level_counts.size = self.levels.size = 0
        self.leaf_sizes.size = self.leaf_labels.size = self.leaf_shares.size = 0

    cdef int link(self) except -1 nogil:
        """Readies the trees for use, and checks that no walk can leave their arrays."""
        self.nodes.size = self.roots.size = self.level_starts.size = self.leaf_starts.size = 0
        self.level_starts.append64(0)
        self.leaf_starts.append64(0)
        cdef Node* nodes = <Node*>self.nodes.append_zeros(self.kinds.size * sizeof(Node))
        cdef Cursor variables = cursor(self.variables), thresholds = cursor(self.thresholds)
        cdef Cursor level_counts = cursor(self.level_counts), leaf_sizes = cursor(self.leaf_sizes)
        cdef size_t i
        for i in range(self.kinds.size):
            if i == 0 or nodes[i - 1].kind == LEAF:
                if self.waiting.size:  # splits that lack a right child
                    nodes[last(self.waiting)].to_right = i - last(self.waiting)
                    self.waiting.size -= 8
                else:
                    self.roots.append64(i)
            nodes[i].kind = self.kinds.data[i]
            if nodes[i].kind == LEAF:
                nodes[i].test.level = self.leaf_starts.size // 8 - 1
                self.leaf_starts.append64(last(self.leaf_starts) + take(&leaf_sizes))
                continue
            nodes[i].variable = take(&variables)
            require(nodes[i].kind <= LEVELS and nodes[i].variable < self.variable_count)
            self.waiting.append64(i)
            if nodes[i].kind == LEVELS:
                nodes[i].test.level = self.level_starts.size // 8 - 1
                self.level_starts.append64(last(self.level_starts) + take(&level_counts))
            else:
                nodes[i].test.level = take(&thresholds)
        require(self.waiting.size == 0 and 4 * last(self.level_starts) == self.levels.size)
        require(4 * last(self.leaf_starts) == self.leaf_labels.size == self.leaf_shares.size)
        for i in range(self.leaf_labels.size // 4):
            require(self.label(i) < self.label_count)
        return 0

    def votes(self, Rows rows):
        """[rows, labels]: the sum of the shares in the leaves that each row reaches."""
        cdef size_t count = rows.examples.count, width = self.variable_count, first = 0, i, size
        cdef size_t batch = max(BATCH_CELLS // max(width, 1), <size_t>ABREAST)
        result = zeros("d", count * self.label_count)
        cdef double[::1] votes = result
        cdef Buffer memory = Buffer()
        cdef Cell* cells = <Cell*>memory.append_zeros(min(batch, count) * width * sizeof(Cell))
        with nogil:
            while first < count:
                size = min(batch, count - first)
                for i in range(size):
                    rows.write(first + i, cells + i * width, 1)
                self.vote(cells, size, &votes[first * self.label_count])
                for i in range(size):
                    rows.erase(first + i, cells + i * width)
                first += size
        return result

    cdef void vote(self, const Cell* cells, size_t rows, double* votes) noexcept nogil:
        cdef const Node* reached[ABREAST]
        cdef const Node* node
        cdef const uint64_t* span
        cdef size_t tree, group, first, size, i, at, left, moving
        for tree in range(self.roots.size // 8):
            for group in range((rows + ABREAST - 1) // ABREAST):
                first = group * ABREAST
                moving = size = min(<size_t>ABREAST, rows - first)
                for i in range(size):
                    reached[i] = <Node*>self.nodes.data + (<uint64_t*>self.roots.data)[tree]
                while moving:
                    moving = 0
                    for i in range(size):
                        node = reached[i]
                        left = self.goes_left(node, cells[(first + i) * self.variable_count + node.variable])
                        at = node.to_right - left * (node.to_right - (node.kind != LEAF))  # no branch; 0 at a leaf
                        reached[i] = node + at
                        moving |= at
                for i in range(size):
                    span = self.span_of(reached[i])
                    for at in range(span[0], span[1]):
                        votes[(first + i) * self.label_count + self.label(at)] += self.share(at)
