"""Tagging with thousands of tags, on a pruned lattice (after Müller, Schmid and Schütze 2013).

A word's features first score the parts of tags, which are few. Only the best tags by those scores enter the lattice,
where they also have weights as wholes, and for following one another.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from perceptron.core.kernels.buffers cimport Buffer, prefetch
from perceptron.data.kernels.examples cimport Examples
from perceptron.learners.perceptron.hashed.kernels.table cimport HashedTable, joined

from perceptron.core.kernels.buffers import zeros
from perceptron.learners.perceptron.hashed.kernels.table import WIDEST_ROW

# These were chosen on development data.
cdef size_t KEPT = 6  # tags for each word
cdef float MARGIN_OF_PART = 0.3  # as a share of that of a tag

cdef struct Node:
    uint32_t tag
    uint32_t previous  # among the nodes of the word before, on the best path
    float score        # of the word alone, and then of that path


@cython.final
cdef class TagLattice:
    """It tags the sentences of an indexed shard. `keys` has the key of each entry, and tags.py makes the inventory."""

    cdef HashedTable table
    cdef Examples examples
    cdef const uint64_t[::1] keys, part_keys, tag_keys
    cdef const uint32_t[::1] parts, part_starts, part_groups
    cdef size_t kept, part_count, tag_count
    cdef bint has_transitions
    cdef float[::1] part_scores
    cdef Buffer nodes  # [words, kept]
    cdef uint32_t[::1] path  # [examples]

    def __init__(self, HashedTable table not None, shard, const uint64_t[::1] keys, inventory, bint has_transitions):
        self.table, self.examples, self.keys, self.has_transitions = table, Examples(shard), keys, has_transitions
        self.parts, self.part_starts, self.part_groups = inventory.parts, inventory.part_starts, inventory.part_groups
        self.part_keys, self.tag_keys = inventory.part_keys, inventory.tag_keys
        self.part_count, self.tag_count = len(self.part_keys), len(self.tag_keys)
        if self.part_count > WIDEST_ROW or not self.tag_count:
            raise ValueError("the tags are none, or have too many parts")
        self.kept, self.nodes = min(self.tag_count, KEPT), Buffer()
        self.part_scores, self.path = zeros("f", self.part_count + 1), zeros("I", self.examples.count)

    def tag(self):
        """Returns each word's tag."""
        cdef size_t sentence
        with nogil:
            for sentence in range(self.examples.record_count):
                self.find_path(self.examples.bounds[sentence], self.examples.bounds[sentence + 1], NULL, 0)
        return self.path.base

    def train(self, const uint32_t[::1] order, const uint32_t[::1] gold, float margin):
        """Makes one pass over these sentences. Returns how many words needed an update."""
        cdef size_t done, first, end, word, updates = 0
        if <size_t>len(gold) != self.examples.count or max(gold) >= self.tag_count:
            raise ValueError("the tags do not fit the words")
        with nogil:
            for done in range(<size_t>len(order)):
                self.table.remaining_share = 1 - <double>done / len(order)
                first, end = self.examples.bounds[order[done]], self.examples.bounds[order[done] + 1]
                self.find_path(first, end, &gold[0], margin)
                for word in range(first, end):
                    if self.path[word] != gold[word]:
                        updates += 1
                        self.move_parts(word, gold[word], self.path[word])
                        self.move_whole(word, gold[word], 1)
                        self.move_whole(word, self.path[word], -1)
                    if word > first and (self.path[word] != gold[word] or self.path[word - 1] != gold[word - 1]):
                        self.transition(gold[word - 1], gold[word], 1)
                        self.transition(self.path[word - 1], self.path[word], -1)
        return updates

    cdef int find_path(self, size_t first, size_t end, const uint32_t* gold, float margin) except -1 nogil:
        self.nodes.size = 0
        cdef Node* nodes = <Node*>self.nodes.extend((end - first) * self.kept * sizeof(Node))
        cdef Node* before
        cdef size_t word, at, other
        cdef float best, score
        for word in range(first, end):
            before, nodes = nodes, nodes + self.kept * (word > first)
            self.choose_tags(word, nodes)
            if gold:
                self.admit(word, nodes, gold[word], margin)
            for at in range(self.kept):
                for other in range(self.examples.offsets[word], self.examples.offsets[word + 1]):
                    prefetch(self.table.cell(joined(self.keys[other], self.tag_keys[nodes[at].tag])))
            for at in range(self.kept):
                nodes[at].score += self.whole_score(word, nodes[at].tag)
                best = -INFINITY
                for other in range(self.kept if word > first else 0):
                    score = before[other].score + self.transition(before[other].tag, nodes[at].tag, 0)
                    if score > best:
                        best, nodes[at].previous = score, other
                nodes[at].score += best if word > first else 0
        at = 0
        for other in range(self.kept):
            at = other if nodes[other].score > nodes[at].score else at
        for word in range(end, first, -1):
            self.path[word - 1], at = nodes[at].tag, nodes[at].previous
            nodes -= self.kept * (word - 1 > first)
        return 0

    cdef void choose_tags(self, size_t word, Node* nodes) noexcept nogil:
        """Fills in the best by their parts' scores, in order."""
        cdef float* scores = &self.part_scores[0]
        cdef const float* row
        cdef size_t entry, part, tag, place, count = self.part_count
        cdef float value, score
        memset(scores, 0, count * sizeof(float))
        for entry in range(self.examples.offsets[word], self.examples.offsets[word + 1]):
            prefetch(self.table.row(self.keys[entry]))
        for entry in range(self.examples.offsets[word], self.examples.offsets[word + 1]):
            row, value = self.table.row(self.keys[entry]), self.examples.value(entry)
            for part in range(count if self.keys[entry] else 0):
                scores[part] += value * row[part]
        for tag in range(self.tag_count):
            score, place = self.score_of_parts(tag), min(tag, self.kept)
            while place and score > nodes[place - 1].score:
                if place < self.kept:
                    nodes[place] = nodes[place - 1]
                place -= 1
            if place < self.kept:
                nodes[place] = Node(tag=tag, previous=0, score=score)

    cdef inline float score_of_parts(self, size_t tag) noexcept nogil:
        cdef float score = 0
        cdef size_t at
        for at in range(self.part_starts[tag], self.part_starts[tag + 1]):
            score += self.part_scores[self.parts[at]]
        return score

    cdef int admit(self, size_t word, Node* nodes, uint32_t right, float margin) except -1 nogil:
        """Gives the right tag a node, less the margin. If it was last or had none, the parts learn to rank it higher."""
        cdef size_t at = 0
        while at < self.kept - 1 and nodes[at].tag != right:
            at += 1
        if at and at == self.kept - 1 and self.kept < self.tag_count:
            self.move_parts(word, right, nodes[0].tag)
        margin *= self.examples.offsets[word + 1] - self.examples.offsets[word]
        nodes[at] = Node(tag=right, previous=0, score=self.score_of_parts(right) - margin)
        for at in range(self.part_starts[right], self.part_starts[right + 1]):
            self.train_alone(word, self.parts[at], margin * MARGIN_OF_PART)
        return 0

    cdef int train_alone(self, size_t word, uint32_t right, float margin) except -1 nogil:
        """A right part must also beat the rest of its group, so that a mistake in one column hides none in another."""
        cdef size_t part, rival = right
        cdef float best = self.part_scores[right] - margin
        for part in range(self.part_count):
            if self.part_scores[part] > best and part != right and self.part_groups[part] == self.part_groups[right]:
                rival, best = part, self.part_scores[part]
        if rival != right:
            self.move_part(word, right, 1)
            self.move_part(word, rival, -1)
        return 0

    cdef int move_part(self, size_t word, uint32_t part, float amount) except -1 nogil:
        cdef size_t entry
        for entry in range(self.examples.offsets[word], self.examples.offsets[word + 1]):
            if self.keys[entry]:
                self.table.move(self.table.row(self.keys[entry]) + part, amount * self.examples.value(entry))
        return 0

    cdef inline bint has_part(self, uint32_t tag, uint32_t part) noexcept nogil:
        cdef size_t at
        for at in range(self.part_starts[tag], self.part_starts[tag + 1]):
            if self.parts[at] == part:
                return True
        return False

    cdef inline float whole_score(self, size_t word, uint32_t tag) noexcept nogil:
        cdef float score = 0
        cdef size_t entry
        for entry in range(self.examples.offsets[word], self.examples.offsets[word + 1]):
            if self.keys[entry]:
                score += self.examples.value(entry) * self.table.cell(joined(self.keys[entry], self.tag_keys[tag]))[0]
        return score

    cdef int move_whole(self, size_t word, uint32_t tag, float amount) except -1 nogil:
        cdef size_t entry
        for entry in range(self.examples.offsets[word], self.examples.offsets[word + 1]):
            if self.keys[entry]:
                self.table.move(self.table.cell(joined(self.keys[entry], self.tag_keys[tag])), amount * self.examples.value(entry))
        return 0

    cdef int move_parts(self, size_t word, uint32_t right, uint32_t wrong) except -1 nogil:
        """Those that the two tags share stay as they are."""
        self.move_own_parts(word, right, wrong, 1)
        return self.move_own_parts(word, wrong, right, -1)

    cdef int move_own_parts(self, size_t word, uint32_t tag, uint32_t other, float amount) except -1 nogil:
        cdef size_t at
        for at in range(self.part_starts[tag], self.part_starts[tag + 1]):
            if not self.has_part(other, self.parts[at]):
                self.move_part(word, self.parts[at], amount)
        return 0

    cdef inline float transition(self, uint32_t before, uint32_t after, float amount) except? -1 nogil:
        """Returns the score of two tags in a row, and moves its weights by the amount.

        There is one for the whole pair, and one for each pair of parts of one group, such as two cases.
        """
        if not self.has_transitions:
            return 0
        cdef float score = self.pair(self.tag_keys[before], self.tag_keys[after], amount)
        cdef size_t left = self.part_starts[before], right = self.part_starts[after]
        cdef uint32_t left_group, right_group
        while left < self.part_starts[before + 1] and right < self.part_starts[after + 1]:
            left_group, right_group = self.part_groups[self.parts[left]], self.part_groups[self.parts[right]]
            if left_group == right_group:
                score += self.pair(self.part_keys[self.parts[left]], self.part_keys[self.parts[right]], amount)
            left += left_group <= right_group
            right += right_group <= left_group
        return score

    cdef inline float pair(self, uint64_t before, uint64_t after, float amount) except? -1 nogil:
        cdef const float* weight = self.table.cell(joined(3 * before, after))  # so that their order counts
        if amount:
            self.table.move(weight, amount)
        return weight[0]
