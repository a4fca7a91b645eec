"""Grows the trees of a random forest."""

cimport cython
from libc.math cimport llrint
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from perceptron.core.kernels.buffers cimport Buffer, prefetch
from perceptron.core.kernels.hashing cimport random_below
from perceptron.learners.forest.kernels.out_of_bag cimport FIXED_POINT_ONE, OutOfBag
from perceptron.learners.forest.kernels.splits cimport Sample, Splitter
from perceptron.learners.forest.kernels.trees cimport Trees
from perceptron.learners.forest.kernels.variables cimport Columns

from perceptron.core.kernels.buffers import zeros

# What stands for 1 in a grower's sums.
UNIT = FIXED_POINT_ONE

cdef enum:
    # The start of a candidate's column is prefetched this many candidates before its turn.
    CANDIDATES_AHEAD = 4
    MOST_PREFETCHED_LINES = 8
    CODES_PER_CACHE_LINE = 16

# A heavy row would be drawn for every tree, and so have no out-of-bag votes. So one tree in this many leaves it out.
cdef size_t TREES_FOR_EACH_WITHOUT = 10
cdef double DRAWS_OF_A_HEAVY_ROW = 2.3  # with more expected draws, fewer trees than that would miss it by chance
cdef double FRACTIONS = 2.0 ** 53       # how many random numbers from 0 to 1 there are

# A node that is still to be grown. It has `size` samples from `start` on.
cdef struct PendingNode:
    size_t start, size, depth


@cython.final
cdef class Grower:
    """Grows trees one by one, and sums their out-of-bag votes and the importance of each variable.

    `costs` has a weight for each label, and `mtry` is how many variables are tried at each node.
    """

    cdef Columns columns
    cdef const uint32_t[::1] labels   # [rows]
    cdef const uint32_t[::1] varying  # the variables that have more than one value
    cdef double[::1] weight_through   # [rows]: the weight of the rows up to and with each, class weights included
    cdef bint has_equal_weights
    cdef size_t mtry, max_depth
    cdef Splitter splitter
    cdef OutOfBag out_of_bag
    cdef Trees forest                 # the finished trees
    cdef int64_t[::1] gains           # [variables]
    cdef bint is_finished
    # These are for the current tree.
    cdef Trees tree
    cdef uint64_t seed
    cdef uint64_t draws               # how many random numbers it has used
    cdef uint32_t[::1] times_drawn    # [rows]
    cdef uint32_t[::1] candidates     # `varying`, partly shuffled at each node
    cdef Buffer samples               # Sample: the rows that it drew, with those of each node together
    cdef Buffer out_of_bag_rows       # uint32: all the other rows
    cdef Buffer pending               # PendingNode: a stack

    def __init__(
        self, Columns columns not None, const double[::1] costs, size_t mtry, size_t min_leaf, size_t max_depth
    ):
        self.columns = columns
        self.labels = columns.labels
        self.varying = columns.varying
        self.add_up_weights(costs)
        self.mtry = min(mtry, <size_t>len(self.varying))
        self.max_depth = max_depth
        self.tree = Trees(columns.variable_count, len(costs))
        self.forest = Trees(columns.variable_count, len(costs))
        self.splitter = Splitter(columns, len(costs), min_leaf)
        self.out_of_bag = OutOfBag(columns, self.tree)
        self.gains = zeros("q", columns.variable_count)
        self.times_drawn = zeros("I", columns.row_count)
        self.candidates = zeros("I", len(self.varying))
        self.samples = Buffer()
        self.out_of_bag_rows = Buffer()
        self.pending = Buffer()

    cdef int add_up_weights(self, const double[::1] costs) except -1:
        cdef const float[::1] weights = self.columns.weights
        cdef double weight, total = 0
        cdef size_t row
        self.weight_through = zeros("d", self.columns.row_count)
        self.has_equal_weights = True
        for row in range(self.columns.row_count):
            weight = costs[self.labels[row]] * weights[row]
            total += weight
            self.weight_through[row] = total
            self.has_equal_weights &= weight == self.weight_through[0]
        return 0

    def grow(self, uint64_t seed):
        """Adds a tree, which depends on the seed and on no other tree."""
        if self.is_finished:
            raise RuntimeError("no tree can be added after tree_arrays()")
        self.seed = seed
        self.draws = 0
        with nogil:
            self.draw_rows()
            self.build_tree()
            self.tree.link()
            if self.samples.size:  # Otherwise the tree is one leaf without a label.
                self.out_of_bag.evaluate(<uint32_t*>self.out_of_bag_rows.data, self.out_of_bag_rows.size // 4, ~seed)
        self.forest.extend(self.tree)

    def tree_arrays(self):
        """Returns the arrays that trees.pyx describes, by name. No tree can be added after this."""
        self.is_finished = True
        return self.forest.arrays()

    def votes(self):
        """Returns [rows, labels]: the sum of each row's shares over the trees that did not draw it, times UNIT.

        For numbers it is [rows, 2], and the second says how many trees those are.
        """
        return self.out_of_bag.votes.base

    def impurity(self):
        """Returns [variables]: the sum over trees of how far each one's splits lowered the impurity, times UNIT."""
        return self.gains.base

    def permutation(self):
        """Returns [variables]: the sum over trees of how far permuting each raises the out-of-bag error, times UNIT."""
        return self.out_of_bag.importance.base

    cdef inline size_t random(self, size_t bound) noexcept nogil:
        """Returns the tree's next random number, which is below `bound`."""
        cdef size_t number = random_below(self.seed, self.draws, bound)
        self.draws += 1
        return number

    cdef inline size_t random_row(self) noexcept nogil:
        """Returns a row, with a chance in proportion to its weight."""
        cdef size_t half, row = 0, count = self.columns.row_count
        if self.has_equal_weights:
            return self.random(count)
        cdef double point = self.random(<size_t>FRACTIONS) / FRACTIONS * self.weight_through[count - 1]
        while count > 1:
            half = count // 2
            row += half * (self.weight_through[row + half - 1] <= point)
            count -= half
        return row

    cdef inline double weight_in_tree(self, size_t row) noexcept nogil:
        """Returns how often the row was drawn. A heavy row's other trees make up for those that leave it out."""
        cdef size_t count = self.columns.row_count
        cdef double weight = self.weight_through[row] - (self.weight_through[row - 1] if row else 0)
        if weight * count <= DRAWS_OF_A_HEAVY_ROW * self.weight_through[count - 1]:
            return self.times_drawn[row]
        if self.random(TREES_FOR_EACH_WITHOUT) == 0:
            return 0
        return self.times_drawn[row] * <double>TREES_FOR_EACH_WITHOUT / (TREES_FOR_EACH_WITHOUT - 1)

    cdef int draw_rows(self) except -1 nogil:
        """Draws the bootstrap sample, by weight. A row that is drawn several times is one sample with more weight."""
        cdef size_t row, count = self.columns.row_count
        cdef Sample sample
        cdef double weight
        memset(&self.times_drawn[0], 0, 4 * count)
        for row in range(count):
            self.times_drawn[self.random_row()] += 1
        self.samples.size = 0
        self.out_of_bag_rows.size = 0
        for row in range(count):
            weight = self.weight_in_tree(row)
            if weight > 0:
                sample = Sample(row=row, label=self.labels[row], slot=0, weight=weight)
                self.samples.append(&sample, sizeof(Sample))
            else:
                self.out_of_bag_rows.append32(row)
        return 0

    cdef int build_tree(self) except -1 nogil:
        """Writes the nodes to `tree`, in preorder."""
        cdef PendingNode node
        cdef double root_weight = 0
        cdef size_t left_size
        self.tree.clear()
        memcpy(&self.candidates[0], &self.varying[0], 4 * self.varying.shape[0])
        self.push(PendingNode(0, self.samples.size // sizeof(Sample), 0))
        while self.pending.size:
            node = self.pop()
            self.splitter.begin_node(<Sample*>self.samples.data + node.start, node.size)
            root_weight = max(root_weight, self.splitter.weight)
            if node.depth < self.max_depth and self.splitter.can_split():
                self.search_variables()
            if not self.splitter.has_split():
                self.splitter.write_leaf(self.tree)
                continue
            self.gains[self.splitter.best_variable] += llrint(FIXED_POINT_ONE * self.splitter.gain() / root_weight)
            left_size = self.splitter.write_split(self.tree)
            self.push(PendingNode(node.start + left_size, node.size - left_size, node.depth + 1))
            self.push(PendingNode(node.start, left_size, node.depth + 1))
        return 0

    cdef inline int push(self, PendingNode node) except -1 nogil:
        return self.pending.append(&node, sizeof(PendingNode))

    cdef inline PendingNode pop(self) noexcept nogil:
        self.pending.size -= sizeof(PendingNode)
        return (<PendingNode*>(self.pending.data + self.pending.size))[0]

    cdef void search_variables(self) noexcept nogil:
        """Tries `mtry` random variables, and more for as long as none of them can split the node."""
        cdef size_t i
        for i in range(self.mtry):
            self.draw_candidate(i)
        for i in range(self.mtry):
            if i + CANDIDATES_AHEAD < self.mtry:
                self.prefetch_column(self.candidates[i + CANDIDATES_AHEAD])
            self.splitter.try_variable(self.candidates[i])
        for i in range(self.mtry, <size_t>self.candidates.shape[0]):
            if self.splitter.has_split():
                break
            self.draw_candidate(i)
            self.splitter.try_variable(self.candidates[i])

    cdef inline void draw_candidate(self, size_t i) noexcept nogil:
        """Makes one step of a Fisher-Yates shuffle."""
        cdef size_t other = i + self.random(self.candidates.shape[0] - i)
        self.candidates[i], self.candidates[other] = self.candidates[other], self.candidates[i]

    cdef inline void prefetch_column(self, size_t variable) noexcept nogil:
        cdef size_t line, line_count = self.columns.row_count // CODES_PER_CACHE_LINE + 2
        prefetch(&self.columns.starts[variable])
        for line in range(min(line_count, <size_t>MOST_PREFETCHED_LINES)):
            prefetch(self.columns.column(variable) + line * CODES_PER_CACHE_LINE)


def add_up(arrays):
    """Returns the sum of arrays of 64-bit integers, such as those of several growers."""
    result = zeros("q", len(arrays[0]))
    cdef int64_t[::1] total = result
    cdef const int64_t[::1] part
    cdef Py_ssize_t i
    for part in arrays:
        if len(part) != len(total):
            raise ValueError("the arrays differ in length")
        with nogil:
            for i in range(len(total)):
                total[i] += part[i]
    return result
