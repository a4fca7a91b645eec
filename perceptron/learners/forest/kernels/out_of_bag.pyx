"""Evaluates a tree on the rows that it did not draw: their votes, and the error that permuting each variable adds.

The rows go down the tree together. Permuting a variable matters to a row only from the first split at which the
permuted value would send it the other way. At that split, a copy of the row with the permuted value goes the other way.
So the work grows with the depth of the tree, and not with the number of variables.

The rows are in order of their digests, which is random, so a permutation is just a rotation by a random distance.
"""

cimport cython
from libc.math cimport llrint
from libc.string cimport memcpy, memset

from perceptron.core.kernels.hashing cimport random_below
from perceptron.learners.forest.kernels.trees cimport LEAF, LeafEntries, Node
from perceptron.learners.forest.kernels.variables cimport Value

from perceptron.core.kernels.buffers import zeros

# A row that has, for one variable, the value of another row.
cdef struct PermutedCopy:
    uint32_t row, variable, other_row

# The tree's error on such a copy.
cdef struct Outcome:
    uint32_t row, variable
    float error

# A node that is still to be visited, and the rows and copies that come to it.
cdef struct Visit:
    const Node* node
    uint32_t* positions  # [count]: of its rows in `OutOfBag.rows`
    size_t count
    size_t first_copy    # when its turn comes, its copies run from here to the top of the stack

# The copies that go each way at a split.
cdef struct Sides:
    PermutedCopy* left
    PermutedCopy* right
    size_t left_count, right_count


@cython.final
cdef class OutOfBag:
    """Sums the votes and the importances over trees. `tree` holds one tree at a time."""

    def __init__(self, Columns columns, Trees tree):
        self.columns = columns
        self.tree = tree
        self.labels = columns.labels
        self.weights = columns.weights
        self.targets = columns.targets
        self.vote_width = 2 if len(self.targets) else tree.label_count
        self.votes = zeros("q", columns.row_count * self.vote_width)
        self.importance = zeros("q", columns.variable_count)
        self.positions = zeros("I", columns.row_count)
        self.visits = Buffer()
        self.copies = Buffer()
        self.outcomes = Buffer()
        self.errors = zeros("f", columns.row_count)
        self.has_copy = zeros("Q", columns.variable_count * words_for(columns.row_count))
        self.has_copy_tree = zeros("Q", columns.variable_count)
        self.right_positions = zeros("I", columns.row_count)
        self.left_copies = Buffer()

    cdef int evaluate(self, const uint32_t* rows, size_t count, uint64_t seed) except -1 nogil:
        """Adds the current tree's results on these rows to the sums. Each of its leaves must have a label."""
        self.rows = rows
        self.row_count = count
        self.seed = seed
        self.tree_number += 1
        self.outcomes.size = 0
        cdef double total_weight = 0
        cdef size_t i
        for i in range(count):
            self.positions[i] = i
            total_weight += self.weights[rows[i]]
        cdef Visit visit = Visit(<Node*>self.tree.nodes.data, &self.positions[0], count, 0)
        self.visits.append(&visit, sizeof(Visit))
        while self.visits.size:
            self.visits.size -= sizeof(Visit)
            visit = (<Visit*>(self.visits.data + self.visits.size))[0]
            if visit.node.kind == LEAF:
                visit_leaf(self, visit)
            elif visit.count or copies_at(self, visit):
                visit_split(self, visit)
        add_importance(self, total_weight)
        return 0


cdef inline size_t words_for(size_t bits) noexcept nogil:
    return bits // 64 + 1


cdef inline size_t copies_at(OutOfBag self, Visit visit) noexcept nogil:
    return self.copies.size // sizeof(PermutedCopy) - visit.first_copy


cdef int visit_split(OutOfBag self, Visit visit) except -1 nogil:
    """Divides the node's rows and copies between its children, and puts those on the stack of visits."""
    cdef size_t copy_count = copies_at(self, visit)
    # Each row may make a copy, and the loops write one entry more than they keep.
    cdef size_t extra = visit.count + 1
    self.copies.extend(extra * sizeof(PermutedCopy))
    self.left_copies.size = 0
    self.left_copies.extend((copy_count + extra) * sizeof(PermutedCopy))
    cdef Sides sides = Sides(
        left=<PermutedCopy*>self.left_copies.data,
        right=<PermutedCopy*>self.copies.data + visit.first_copy,
        left_count=0,
        right_count=0,
    )
    divide_copies(self, visit.node[0], copy_count, &sides)
    cdef size_t left_count = divide_rows(self, visit, &sides)

    # The left child is visited first, so it and its copies go on top.
    cdef size_t first_left_copy = visit.first_copy + sides.right_count
    self.copies.size = first_left_copy * sizeof(PermutedCopy)
    self.copies.append(sides.left, sides.left_count * sizeof(PermutedCopy))
    cdef const Node* right_child = visit.node + visit.node.right_offset
    cdef Visit* children = <Visit*>self.visits.extend(2 * sizeof(Visit))
    children[0] = Visit(right_child, visit.positions + left_count, visit.count - left_count, visit.first_copy)
    children[1] = Visit(visit.node + 1, visit.positions, left_count, first_left_copy)
    return 0


cdef inline void add_copy(Sides* sides, PermutedCopy copy, size_t to_left, size_t to_right) noexcept nogil:
    """Takes flags of 1 or 0. It writes to both sides and advances by those, since a branch could not be predicted."""
    sides.left[sides.left_count] = copy
    sides.right[sides.right_count] = copy
    sides.left_count += to_left
    sides.right_count += to_right


cdef inline void divide_copies(OutOfBag self, Node node, size_t count, Sides* sides) noexcept nogil:
    """Sends each of the node's copies to its side. They begin in the right side's array."""
    cdef const uint32_t* codes = self.columns.column(node.variable)
    cdef const Value* values = self.columns.values(node.variable)
    cdef PermutedCopy copy
    cdef size_t i, row, goes_left
    for i in range(count):
        copy = sides.right[i]
        row = copy.other_row if copy.variable == node.variable else copy.row
        goes_left = self.tree.goes_left(&node, values[codes[row]])
        add_copy(sides, copy, goes_left, 1 - goes_left)


cdef inline size_t divide_rows(OutOfBag self, Visit visit, Sides* sides) noexcept nogil:
    """Puts the rows that go left first, and returns how many they are. Makes the copies that begin at this split."""
    cdef Node node = visit.node[0]
    cdef const uint32_t* codes = self.columns.column(node.variable)
    cdef const Value* values = self.columns.values(node.variable)
    cdef uint64_t* has_copy = copy_bits_of(self, node.variable)
    cdef size_t rotation = random_below(self.seed, node.variable, self.row_count)
    cdef size_t i, position, other, goes_left, differs, is_copied, left_count = 0
    cdef PermutedCopy copy
    for i in range(visit.count):
        position = visit.positions[i]
        # This is (position + rotation) % row_count. If the second term would be negative, it wraps and is the larger.
        other = min(position + rotation, position + rotation - self.row_count)
        copy = PermutedCopy(self.rows[position], node.variable, self.rows[other])
        goes_left = self.tree.goes_left(&node, values[codes[copy.row]])
        differs = goes_left ^ self.tree.goes_left(&node, values[codes[copy.other_row]])
        is_copied = differs & ~(has_copy[position // 64] >> (position % 64))
        has_copy[position // 64] |= is_copied << (position % 64)
        add_copy(sides, copy, is_copied & ~goes_left, is_copied & goes_left)
        visit.positions[left_count] = position
        self.right_positions[i - left_count] = position
        left_count += goes_left
    memcpy(visit.positions + left_count, &self.right_positions[0], 4 * (visit.count - left_count))
    return left_count


cdef inline uint64_t* copy_bits_of(OutOfBag self, size_t variable) noexcept nogil:
    """Returns the variable's bits of `has_copy`. They are cleared at a tree's first split on the variable."""
    cdef uint64_t* bits = &self.has_copy[variable * words_for(self.columns.row_count)]
    if self.has_copy_tree[variable] != self.tree_number:
        self.has_copy_tree[variable] = self.tree_number
        memset(bits, 0, 8 * words_for(self.row_count))
    return bits


cdef int visit_leaf(OutOfBag self, Visit visit) except -1 nogil:
    """Adds the leaf's shares to the votes of its rows, and notes its errors on its rows and copies."""
    cdef LeafEntries entries = self.tree.entries_of(visit.node)
    cdef size_t i, entry, row, label
    cdef int64_t share
    for entry in range(entries.start, entries.end):
        label = self.tree.label(entry)
        share = llrint(FIXED_POINT_ONE * self.tree.share(entry))
        for i in range(visit.count):
            row = self.rows[visit.positions[i]]
            self.votes[row * self.vote_width + label] += share

    for i in range(visit.count):
        row = self.rows[visit.positions[i]]
        self.errors[row] = error_of(self, row, entries.start)
        if self.targets.shape[0]:
            self.votes[2 * row + 1] += 1

    cdef size_t copy_count = copies_at(self, visit)
    cdef const PermutedCopy* copies = <PermutedCopy*>self.copies.data + visit.first_copy
    cdef Outcome* outcomes = <Outcome*>self.outcomes.extend(copy_count * sizeof(Outcome))
    for i in range(copy_count):
        outcomes[i] = Outcome(copies[i].row, copies[i].variable, error_of(self, copies[i].row, entries.start))
    self.copies.size -= copy_count * sizeof(PermutedCopy)
    return 0


cdef inline float error_of(OutOfBag self, size_t row, size_t entry) noexcept nogil:
    """Returns the squared error of a number, or 1 for a wrong label. The entry is the first of a leaf."""
    if not self.targets.shape[0]:
        return self.labels[row] != self.tree.label(entry)
    cdef float miss = self.targets[row] - self.tree.share(entry)
    return miss * miss


cdef void add_importance(OutOfBag self, double total_weight) noexcept nogil:
    """Adds to each variable how far permuting it raised the mean error."""
    cdef const Outcome* outcomes = <Outcome*>self.outcomes.data
    cdef double scale = FIXED_POINT_ONE / total_weight
    cdef double rise
    cdef size_t i, row
    for i in range(self.outcomes.size // sizeof(Outcome)):
        row = outcomes[i].row
        rise = outcomes[i].error - self.errors[row]
        self.importance[outcomes[i].variable] += llrint(rise * <int64_t>(scale * self.weights[row]))


def share_wrong(const int64_t[::1] votes, const uint32_t[::1] labels, const float[::1] weights):
    """Returns the share by weight of the rows with votes whose most voted label is wrong, or None if none has votes."""
    if len(labels) == 0 or len(votes) == 0:
        return None
    if len(weights) != len(labels) or len(votes) % len(labels):
        raise ValueError("the votes, labels and weights are not of the same rows")
    cdef size_t row, label, best, label_count = len(votes) // len(labels)
    cdef const int64_t* row_votes
    cdef double wrong = 0, total = 0
    with nogil:
        for row in range(<size_t>len(labels)):
            row_votes = &votes[row * label_count]
            best = 0
            for label in range(label_count):
                if row_votes[label] > row_votes[best]:
                    best = label
            if row_votes[best]:
                total += weights[row]
                wrong += weights[row] * (best != labels[row])
    return wrong / total if total else None


def mean_squared_error(const int64_t[::1] votes, const float[::1] targets, const float[::1] weights):
    """Does the same for numbers."""
    if len(weights) != len(targets) or len(votes) != 2 * len(targets):
        raise ValueError("the votes, targets and weights are not of the same rows")
    cdef double miss, squares = 0, total = 0
    cdef size_t row
    for row in range(<size_t>len(targets)):
        if votes[2 * row + 1]:
            miss = votes[2 * row] / <double>FIXED_POINT_ONE / votes[2 * row + 1] - targets[row]
            squares += weights[row] * miss * miss
            total += weights[row]
    return squares / total if total else None
