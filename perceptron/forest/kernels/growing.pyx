"""Grows the trees of a random forest."""

cimport cython
from libc.math cimport llrint
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from perceptron.core.kernels.buffers cimport Buffer, prefetch
from perceptron.core.kernels.hashing cimport random_below
from perceptron.forest.kernels.out_of_bag cimport ONE, OutOfBag
from perceptron.forest.kernels.splits cimport Sample, Splitter
from perceptron.forest.kernels.trees cimport Trees
from perceptron.forest.kernels.variables cimport Columns

from perceptron.core.kernels.buffers import zeros
from perceptron.forest.kernels.trees import ARRAYS

UNIT = ONE

cdef enum:
    LOOK_AHEAD = 4  # candidates whose columns are on their way from memory

cdef struct Branch:
    size_t start, size, depth


@cython.final
cdef class Grower:
    """`costs` has a weight for each label."""

    cdef Columns columns
    cdef Splitter splitter
    cdef Trees tree
    cdef OutOfBag tester
    cdef size_t mtry, max_depth
    cdef const double[::1] costs
    cdef const uint32_t[::1] labels, varying
    cdef const float[::1] weights
    cdef int64_t[::1] impurity
    cdef list grown
    # Of the tree in hand.
    cdef uint64_t seed, draws
    cdef uint32_t[::1] times_drawn, candidates
    cdef Buffer samples, branches, out_of_bag

    def __init__(self, Columns columns, const double[::1] costs, size_t mtry, size_t min_leaf, size_t max_depth):
        self.columns, self.costs = columns, costs
        self.labels, self.weights, self.varying = columns.labels, columns.weights, columns.varying
        self.mtry, self.max_depth = min(mtry, <size_t>len(self.varying)), max_depth
        self.splitter, self.tree = Splitter(columns, len(costs), min_leaf), Trees(columns.variable_count, len(costs))
        self.tester, self.impurity = OutOfBag(columns, self.tree), zeros("q", columns.variable_count)
        self.times_drawn, self.candidates = zeros("I", columns.row_count), zeros("I", len(self.varying))
        self.samples, self.branches, self.out_of_bag = Buffer(), Buffer(), Buffer()
        self.grown = [Buffer() for _ in ARRAYS]

    def grow(self, uint64_t seed):
        """Adds a tree, which depends on the seed and on no other tree."""
        self.seed, self.draws = seed, 0
        with nogil:
            self.draw_rows()
            self.build()
            self.tree.link()
            if self.samples.size:  # or else its one leaf has no label
                self.tester.test(<uint32_t*>self.out_of_bag.data, self.out_of_bag.size // 4, ~seed)
        cdef Buffer whole, part
        for whole, part in zip(self.grown, self.tree.buffers()):
            whole.append(part.data, part.size)

    def finish(self):
        """The arrays of the trees, and sums over them, in which UNIT stands for 1. No tree may be added after this."""
        arrays = {name: (<Buffer>buffer).view(ARRAYS[name]) for name, buffer in zip(ARRAYS, self.grown)}
        arrays |= {"votes": self.tester.votes.base, "permutation": self.tester.importance.base}
        return arrays | {"impurity": self.impurity.base}

    cdef inline size_t random(self, size_t bound) noexcept nogil:
        self.draws += 1
        return random_below(self.seed, self.draws - 1, bound)

    cdef int draw_rows(self) except -1 nogil:
        cdef size_t row, count = self.columns.row_count
        cdef Sample sample
        memset(&self.times_drawn[0], 0, 4 * count)
        for row in range(count):
            self.times_drawn[self.random(count)] += 1
        self.samples.size = self.out_of_bag.size = 0
        for row in range(count):
            sample = Sample(row, self.labels[row], 0, self.costs[self.labels[row]] * self.weights[row] * self.times_drawn[row])
            if sample.weight > 0:
                self.samples.append(&sample, sizeof(Sample))
            else:
                self.out_of_bag.append32(row)
        return 0

    cdef int build(self) except -1 nogil:
        cdef Branch branch = Branch(0, self.samples.size // sizeof(Sample), 0)
        cdef double root_weight = 0
        cdef size_t left_size
        self.tree.clear()
        memcpy(&self.candidates[0], &self.varying[0], 4 * self.varying.shape[0])
        self.postpone(branch)
        while self.branches.size:
            self.branches.size -= sizeof(Branch)
            branch = (<Branch*>(self.branches.data + self.branches.size))[0]
            self.splitter.begin(<Sample*>self.samples.data + branch.start, branch.size)
            root_weight = max(root_weight, self.splitter.weight)
            if self.splitter.slot_count > 1 and branch.size >= 2 * self.splitter.min_leaf and branch.depth < self.max_depth:
                self.search()
            if self.splitter.best.count:
                self.impurity[self.splitter.variable] += llrint(ONE * self.splitter.gain() / root_weight)
                left_size = self.splitter.write_split(self.tree)
                self.postpone(Branch(branch.start + left_size, branch.size - left_size, branch.depth + 1))
                self.postpone(Branch(branch.start, left_size, branch.depth + 1))
            else:
                self.splitter.write_leaf(self.tree)
        return 0

    cdef inline int postpone(self, Branch branch) except -1 nogil:
        return self.branches.append(&branch, sizeof(Branch))

    cdef void search(self) noexcept nogil:
        """Tries `mtry` variables, and more while none of them can split the node."""
        cdef size_t i, line, count = self.candidates.shape[0]
        for i in range(self.mtry):
            self.draw_candidate(i)
        for i in range(self.mtry):
            if i + LOOK_AHEAD < self.mtry:
                prefetch(&self.columns.starts[self.candidates[i + LOOK_AHEAD]])
                for line in range(min(self.columns.row_count // 16 + 2, <size_t>8)):
                    prefetch(self.columns.column(self.candidates[i + LOOK_AHEAD]) + 16 * line)
            self.splitter.consider(self.candidates[i])
        for i in range(self.mtry, count):
            if self.splitter.best.count:
                break
            self.draw_candidate(i)
            self.splitter.consider(self.candidates[i])

    cdef inline void draw_candidate(self, size_t place) noexcept nogil:
        cdef size_t other = place + self.random(self.candidates.shape[0] - place)
        self.candidates[place], self.candidates[other] = self.candidates[other], self.candidates[place]


def add_up(arrays):
    """Of 64-bit integers."""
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
