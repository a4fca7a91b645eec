"""Choosing the edit that makes a word's lemma, given its tag, among those that fit the word and the tag's class."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport NONE
from perceptron.data.kernels.examples cimport Examples
from perceptron.learners.perceptron.hashed.kernels.table cimport HashedTable, joined

from perceptron.core.kernels.buffers import zeros

cdef float VALUE_OF_TAG = 2  # a word has many features, and its tag few


@cython.final
cdef class EditChooser:
    """Its arguments are as for a TagLattice. `tags` has one for each word."""

    cdef HashedTable table
    cdef Examples examples
    cdef const uint64_t[::1] keys, part_keys, tag_keys, edit_keys, class_keys
    cdef const uint32_t[::1] parts, part_starts, tag_classes, tags
    cdef const uint32_t[::1] spellings, choice_starts, choices  # see `Inventory.choices`

    def __init__(self, HashedTable table not None, shard, const uint64_t[::1] keys, inventory, list words, const uint32_t[::1] tags):
        self.table, self.examples, self.keys, self.tags = table, Examples(shard), keys, tags
        self.parts, self.part_starts, self.tag_classes = inventory.parts, inventory.part_starts, inventory.tag_classes
        self.part_keys, self.tag_keys = inventory.part_keys, inventory.tag_keys
        self.edit_keys, self.class_keys = inventory.edit_keys, inventory.class_keys
        self.spellings, self.choice_starts, self.choices = inventory.choices(words)
        if not <size_t>len(words) == <size_t>len(tags) == self.examples.count or max(tags, default=0) >= len(self.tag_keys):
            raise ValueError("the tags do not fit the words")

    def choose(self):
        """Returns each word's edit, or NONE if none fits."""
        cdef uint32_t[::1] edits = zeros("I", self.examples.count)
        cdef size_t word
        with nogil:
            for word in range(self.examples.count):
                edits[word] = self.best_edit(word, NONE, 0)
        return edits.base

    def train(self, const uint32_t[::1] order, const uint32_t[::1] gold, float margin):
        """Makes one pass over these sentences. Returns how many words needed an update."""
        cdef size_t done, word, updates = 0
        cdef uint32_t best
        if <size_t>len(gold) != self.examples.count:
            raise ValueError("the edits do not fit the words")
        with nogil:
            for done in range(<size_t>len(order)):
                self.table.remaining_share = 1 - <double>done / len(order)
                for word in range(self.examples.bounds[order[done]], self.examples.bounds[order[done] + 1]):
                    if gold[word] < <size_t>len(self.edit_keys):
                        best = self.best_edit(word, gold[word], margin * (self.examples.offsets[word + 1] - self.examples.offsets[word]))
                        if best != gold[word] and best != NONE:
                            self.score(word, gold[word], 1)
                            self.score(word, best, -1)
                            updates += 1
        return updates

    cdef uint32_t best_edit(self, size_t word, uint32_t handicapped, float handicap) except? 0xFFFFFFFFU nogil:
        cdef uint32_t edit, best = NONE, own_class = self.tag_classes[self.tags[word]]
        cdef float score, best_score = -INFINITY
        cdef size_t at, count = 0, first = self.choice_starts[self.spellings[word]], end = self.choice_starts[self.spellings[word] + 1]
        for at in range(first, end, 2):
            if self.choices[at] == own_class:
                best, count = self.choices[at + 1], count + 1
        for at in range(first, end if count > 1 else first, 2):
            if self.choices[at] == own_class:
                edit = self.choices[at + 1]
                score = self.score(word, edit, 0) - handicap * (edit == handicapped)
                if score > best_score:
                    best, best_score = edit, score
        return best

    cdef inline float score(self, size_t word, uint32_t edit, float amount) except? -1 nogil:
        """Returns the edit's score, and moves its weights by the amount."""
        cdef uint32_t tag = self.tags[word]
        cdef uint64_t alone = self.edit_keys[edit]
        cdef uint64_t with_tag = joined(alone, self.tag_keys[tag]), with_class = joined(alone, self.class_keys[self.tag_classes[tag]])
        cdef float score = self.term(with_tag, VALUE_OF_TAG, amount)
        cdef size_t at
        for at in range(self.part_starts[tag], self.part_starts[tag + 1]):
            score += self.term(joined(alone, self.part_keys[self.parts[at]]), VALUE_OF_TAG, amount)
        for at in range(self.examples.offsets[word], self.examples.offsets[word + 1]):
            if self.keys[at]:
                score += self.term(joined(self.keys[at], with_class), self.examples.value(at), amount)
        return score

    cdef inline float term(self, uint64_t feature, float value, float amount) except? -1 nogil:
        cdef const float* weight = self.table.cell(feature)
        if amount:
            self.table.move(weight, amount * value)
        return weight[0] * value
