"""Grows the trees of a random forest, and tests each on the rows that it did not draw.

Votes and importances are summed as whole multiples of 1 / UNIT, so the order of the trees leaves no trace.
"""

cimport cython
from libc.math cimport llrint
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from perceptron.kernels.buffers cimport Buffer, prefetch
from perceptron.kernels.hashing cimport random_below
from perceptron.kernels.splits cimport Sample, Splitter
from perceptron.kernels.trees cimport LEAF, Node, Trees
from perceptron.kernels.variables cimport Cell, Columns

from perceptron.kernels.buffers import zeros
from perceptron.kernels.trees import ARRAYS

cdef double ONE = 1ULL << 40
UNIT = ONE

cdef enum:
    LOOK_AHEAD = 4  # candidates whose columns are on their way from memory

cdef struct Branch:
    size_t start, size, depth


@cython.final
cdef class Grower:
    """`costs` has a weight for each label. `votes` is [rows, labels], and the importances have one sum a variable."""

    cdef Columns columns
    cdef Splitter splitter
    cdef Trees tree
    cdef size_t label_count, mtry, max_depth
    cdef const double[::1] costs
    cdef const uint32_t[::1] labels, varying
    cdef const float[::1] weights
    cdef int64_t[::1] votes, impurity, permutation
    cdef list grown
    # Of the tree in hand.
    cdef uint64_t seed, draws
    cdef uint32_t[::1] times_drawn, candidates
    cdef Buffer samples, branches, out_of_bag, path
    cdef uint64_t[::1] last_visit  # by variable
    cdef uint64_t visit

    def __init__(self, Columns columns, const double[::1] costs, size_t mtry, size_t min_leaf, size_t max_depth):
        self.columns, self.costs, self.label_count = columns, costs, len(costs)
        self.labels, self.weights, self.varying = columns.labels, columns.weights, columns.varying
        self.mtry, self.max_depth = min(mtry, <size_t>len(self.varying)), max_depth
        self.splitter, self.tree = Splitter(columns, len(costs), min_leaf), Trees(columns.variable_count, len(costs))
        self.votes = zeros("q", columns.row_count * len(costs))
        self.impurity, self.permutation = zeros("q", columns.variable_count), zeros("q", columns.variable_count)
        self.times_drawn, self.candidates = zeros("I", columns.row_count), zeros("I", len(self.varying))
        self.samples, self.branches, self.out_of_bag, self.path = Buffer(), Buffer(), Buffer(), Buffer()
        self.last_visit, self.grown = zeros("Q", columns.variable_count), [Buffer() for _ in ARRAYS]

    def grow(self, uint64_t seed):
        """Adds a tree, which depends on the seed and on no other tree."""
        self.seed, self.draws = seed, 0
        with nogil:
            self.draw_rows()
            self.build()
            self.tree.link()
            self.test()
        cdef Buffer whole, part
        for whole, part in zip(self.grown, self.tree.buffers()):
            whole.append(part.data, part.size)

    def finish(self):
        """The arrays of the trees, and the sums. No tree may be added after this."""
        arrays = {name: (<Buffer>buffer).view(ARRAYS[name]) for name, buffer in zip(ARRAYS, self.grown)}
        return arrays | {"votes": self.votes.base, "impurity": self.impurity.base, "permutation": self.permutation.base}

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

    cdef int test(self) except -1 nogil:
        cdef const uint32_t* rows = <uint32_t*>self.out_of_bag.data
        cdef size_t i, at, count = self.out_of_bag.size // 4
        cdef const Node* node
        cdef double weight = 0
        if self.samples.size == 0:
            return 0  # its one leaf has no label
        for i in range(count):
            weight += self.weights[rows[i]]
        for i in range(count):
            node, self.path.size = <Node*>self.tree.nodes.data, 0
            while node.kind != LEAF:
                self.path.append(&node, sizeof(node))
                node = self.tree.child(node, self.columns.cell(node.variable, rows[i]))
            self.path.append(&node, sizeof(node))
            for at in range(self.tree.span_of(node)[0], self.tree.span_of(node)[1]):
                self.votes[rows[i] * self.label_count + self.tree.label(at)] += <int64_t>(ONE * self.tree.share(at))
            self.permute(rows[i], <int64_t>(ONE * self.weights[rows[i]] / weight))
        return 0

    cdef void permute(self, size_t row, int64_t worth) noexcept nogil:
        """Gives the row, for each variable on its path in turn, the cell of a random row that is out of the bag.

        No other variable can change its leaf, so the cost follows the depth of the tree and not the width of the data.
        """
        cdef const Node** path = <const Node**>self.path.data
        cdef size_t depth = self.path.size // sizeof(Node*) - 1, step, later
        cdef bint was_right = self.is_right(path[depth], row)
        cdef const Node* node
        cdef uint32_t variable, donor
        cdef Cell cell
        self.visit += 1
        for step in range(depth):
            variable = path[step].variable
            if self.last_visit[variable] == self.visit:
                continue
            self.last_visit[variable] = self.visit
            donor = (<uint32_t*>self.out_of_bag.data)[self.random(self.out_of_bag.size // 4)]
            cell = self.columns.cell(variable, donor)
            for later in range(step, depth):
                if path[later].variable == variable:
                    node = self.tree.child(path[later], cell)
                    if node != path[later + 1]:
                        while node.kind != LEAF:
                            node = self.tree.child(node, self.columns.cell(node.variable, donor if node.variable == variable else row))
                        self.permutation[variable] += worth * (was_right - self.is_right(node, row))
                        break

    cdef inline bint is_right(self, const Node* leaf, size_t row) noexcept nogil:
        return self.tree.label(self.tree.span_of(leaf)[0]) == self.labels[row]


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


def share_wrong(const int64_t[::1] votes, const uint32_t[::1] labels, const float[::1] weights):
    """By weight, among the rows that have any votes; None if there are none."""
    cdef size_t row, label, best, label_count = len(votes) // len(labels)
    cdef const int64_t* cast
    cdef double wrong = 0, total = 0
    with nogil:
        for row in range(<size_t>len(labels)):
            cast, best = &votes[row * label_count], 0
            for label in range(label_count):
                if cast[label] > cast[best]:
                    best = label
            if cast[best]:
                total += weights[row]
                wrong += weights[row] * (best != labels[row])
    return wrong / total if total else None
