"""Tests a tree on the rows that it did not draw: their votes, and what permuting each variable costs in accuracy.

The rows go down the tree together. At a split, a row that would go the other way with the variable permuted sends a
stray that way. So the work follows the depth of the tree, and not the number of variables.

Rows are in order of their digests, which is random, so a permutation is just a shift by a random distance.
"""

cimport cython
from libc.math cimport llrint
from libc.string cimport memcpy, memset

from perceptron.core.kernels.hashing cimport random_below
from perceptron.forest.kernels.trees cimport LEAF
from perceptron.forest.kernels.variables cimport Cell

from perceptron.core.kernels.buffers import zeros

# A row that has the donor's cell for one variable.
cdef struct Stray:
    uint32_t row, variable, donor

cdef struct Landed:
    uint32_t row, variable, is_right


cdef inline size_t words_for(size_t bits) noexcept nogil:
    return bits // 64 + 1


@cython.final
cdef class OutOfBag:
    """`tree` holds one tree at a time."""

    def __init__(self, Columns columns, Trees tree):
        cdef size_t rows = columns.row_count, variables = columns.variable_count
        self.columns, self.tree, self.labels, self.weights = columns, tree, columns.labels, columns.weights
        self.votes, self.importance = zeros("q", rows * tree.label_count), zeros("q", variables)
        self.visits, self.strays, self.left_strays, self.landed = Buffer(), Buffer(), Buffer(), Buffer()
        self.places, self.right_places, self.is_right = zeros("I", rows), zeros("I", rows), zeros("B", rows)
        self.has_strayed, self.last_tree = zeros("Q", variables * words_for(rows)), zeros("Q", variables)

    cdef int test(self, const uint32_t* rows, size_t count, uint64_t seed) except -1 nogil:
        cdef Visit visit = Visit(<Node*>self.tree.nodes.data, &self.places[0], count, 0)
        cdef double weight = 0
        cdef size_t i
        self.rows, self.row_count, self.seed, self.landed.size = rows, count, seed, 0
        self.tree_number += 1
        for i in range(count):
            self.places[i] = i
            weight += self.weights[rows[i]]
        self.visits.append(&visit, sizeof(Visit))
        while self.visits.size:
            self.visits.size -= sizeof(Visit)
            visit = (<Visit*>(self.visits.data + self.visits.size))[0]
            if visit.node.kind == LEAF:
                self.land(visit)
            elif visit.count or self.strays.size > visit.first_stray * sizeof(Stray):
                self.divide(visit)
        cdef const Landed* landed = <Landed*>self.landed.data
        cdef int64_t lost
        cdef double unit = ONE / weight
        for i in range(self.landed.size // sizeof(Landed)):
            lost = <int64_t>self.is_right[landed[i].row] - landed[i].is_right
            self.importance[landed[i].variable] += lost * <int64_t>(unit * self.weights[landed[i].row])
        return 0

    cdef int divide(self, Visit visit) except -1 nogil:
        """Each loop writes to both sides and moves on in one, since a branch here could not be predicted."""
        cdef Node node = visit.node[0]
        cdef const uint32_t* codes = self.columns.column(node.variable)
        cdef const Cell* values = self.columns.values(node.variable)
        cdef size_t i, stray_count = self.strays.size // sizeof(Stray) - visit.first_stray
        self.strays.extend((visit.count + 1) * sizeof(Stray))
        self.left_strays.size = 0
        cdef Stray* lefts = <Stray*>self.left_strays.extend((stray_count + visit.count + 1) * sizeof(Stray))
        cdef Stray* rights = <Stray*>self.strays.data + visit.first_stray
        cdef size_t left, left_strays = 0, right_strays = 0
        cdef Stray stray
        for i in range(stray_count):
            stray = rights[i]
            left = self.tree.goes_left(&node, values[codes[stray.donor if stray.variable == node.variable else stray.row]])
            lefts[left_strays] = rights[right_strays] = stray
            left_strays += left
            right_strays += 1 - left

        cdef uint64_t* has_strayed = &self.has_strayed[node.variable * words_for(self.columns.row_count)]
        if self.last_tree[node.variable] != self.tree_number:
            self.last_tree[node.variable] = self.tree_number
            memset(has_strayed, 0, 8 * words_for(self.row_count))
        cdef size_t shift = random_below(self.seed, node.variable, self.row_count), left_count = 0, place, donor, strays
        for i in range(visit.count):
            place = visit.places[i]
            donor = min(place + shift, place + shift - self.row_count)  # which wraps around when it is not wanted
            stray = Stray(self.rows[place], node.variable, self.rows[donor])
            left = self.tree.goes_left(&node, values[codes[stray.row]])
            strays = (left ^ self.tree.goes_left(&node, values[codes[stray.donor]])) & ~(has_strayed[place >> 6] >> (place & 63))
            has_strayed[place >> 6] |= strays << (place & 63)
            lefts[left_strays] = rights[right_strays] = stray
            left_strays += strays & ~left
            right_strays += strays & left
            visit.places[left_count] = self.right_places[i - left_count] = place
            left_count += left
        memcpy(visit.places + left_count, &self.right_places[0], 4 * (visit.count - left_count))
        self.strays.size = (visit.first_stray + right_strays) * sizeof(Stray)
        self.strays.append(lefts, left_strays * sizeof(Stray))
        cdef Visit* children = <Visit*>self.visits.extend(2 * sizeof(Visit))
        children[0] = Visit(visit.node + node.to_right, visit.places + left_count, visit.count - left_count, visit.first_stray)
        children[1] = Visit(visit.node + 1, visit.places, left_count, visit.first_stray + right_strays)
        return 0

    cdef int land(self, Visit visit) except -1 nogil:
        cdef const uint64_t* span = self.tree.span_of(visit.node)
        cdef uint32_t row, label = self.tree.label(span[0])
        cdef size_t i, at, count = self.strays.size // sizeof(Stray) - visit.first_stray
        cdef int64_t share
        for at in range(span[0], span[1]):
            share = llrint(ONE * self.tree.share(at))
            for i in range(visit.count):
                self.votes[self.rows[visit.places[i]] * self.tree.label_count + self.tree.label(at)] += share
        for i in range(visit.count):
            row = self.rows[visit.places[i]]
            self.is_right[row] = self.labels[row] == label
        cdef const Stray* strays = <Stray*>self.strays.data + visit.first_stray
        cdef Landed* landed = <Landed*>self.landed.extend(count * sizeof(Landed))
        for i in range(count):
            landed[i] = Landed(strays[i].row, strays[i].variable, self.labels[strays[i].row] == label)
        self.strays.size -= count * sizeof(Stray)
        return 0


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
