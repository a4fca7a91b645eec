"""Scores a shard's examples with a linear model, and finds the best labels by first-order Viterbi.

A model's weights are sparse cells. A cell is `row << 32 | column`, where the column is a label, or
`(previous label + 1) << 16 | label` for a feature that has a weight for each pair of labels.
"""

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from perceptron.core.kernels.buffers cimport NONE, prefetch
from perceptron.data.kernels.builder cimport BIAS_ID, TRANSITIONS_ID
from perceptron.core.kernels.search cimport seek

from perceptron.core.kernels.buffers import zeros

cdef InstructionSet usable[3]
cdef int usable_count = usable_instruction_sets(usable)
INSTRUCTION_SETS = [usable[i].name.decode() for i in range(usable_count)]

cdef float FORBIDDEN = -1e30

cdef enum:
    AHEAD = 32


@cython.final
cdef class Decoder:
    """Holds only the weights that the shard touches."""

    def __init__(
        self, shard, const uint64_t[::1] cells, const float[::1] weights, size_t label_count, float bias,
        str instructions=INSTRUCTION_SETS[usable_count - 1],
    ):
        self.examples = Examples(shard)
        self.vectors = usable[<int>INSTRUCTION_SETS.index(instructions)]
        self.label_count, self.bias = label_count, bias
        self.width = (label_count + LANES - 1) // LANES * LANES
        self.slots, self.pair_slots = zeros("I", self.examples.feature_count), zeros("I", self.examples.feature_count)
        self.table, self.pair_table, self.pair_sum = Buffer(), Buffer(), Buffer()
        self.scores, self.arrivals = Buffer(), Buffer()
        # Room that is never touched costs nothing, and saves copying the table as it grows.
        self.table.reserve(min(4 * self.width * (self.examples.feature_count + 1), <size_t>1 << 28))
        self.table.append_zeros(4 * self.width)
        if self.examples.bounds:
            self.pair_table.append_zeros(4 * self.width * label_count)
            self.pair_sum.append_zeros(4 * self.width * label_count)
        cdef Buffer found = Buffer(sizeof(Found) * len(cells))
        with nogil:
            self.load(<Found*>found.data, self.find(&cells[0], &weights[0], len(cells), <Found*>found.data))

    cdef size_t find(self, const uint64_t* cells, const float* weights, size_t count, Found* found) noexcept nogil:
        """Lists the weights of the shard's features, and returns how many there are."""
        cdef size_t i, at = 0, listed = 0
        cdef uint64_t row
        for i in range(self.examples.feature_count):
            row = self.examples.rows[i]
            if row != NONE:
                if at < count and cells[at] >> 32 < row:
                    at = seek(cells, at, count, row << 32)
                while at < count and cells[at] >> 32 == row:
                    found[listed] = Found(self.examples.ids[i], <uint32_t>cells[at], weights[at])
                    listed += 1
                    at += 1
        return listed

    cdef int load(self, const Found* found, size_t count) except -1 nogil:
        """Rows are laid out in order of first sight, so that the rare features of a sentence lie together."""
        cdef size_t i, used = 0, width = self.width
        cdef uint32_t* slots = &self.slots[0]
        for i in range(count):
            if found[i].column < self.label_count:
                slots[found[i].feature] = 1
        for i in range(self.examples.feature_count):
            used += slots[i]
            slots[i] *= used
        self.table.append_zeros(4 * width * used)
        cdef float* table = <float*>self.table.data
        for i in range(count):
            if i + AHEAD < count:
                prefetch(table + slots[found[i + AHEAD].feature] * width + (found[i + AHEAD].column & 0xFFFF))
            if found[i].column < self.label_count:
                table[slots[found[i].feature] * width + found[i].column] = found[i].weight
            else:
                self.weight(found[i].feature, found[i].column)[0] = found[i].weight
        return 0

    cdef float* weight(self, uint32_t feature, uint32_t column) except NULL nogil:
        cdef size_t label = column & 0xFFFF, previous = column >> 16, size = self.width
        if label >= self.label_count or previous > self.label_count:
            with gil:
                raise ValueError("a weight belongs to a label that the model lacks")
        if previous == 0:
            if self.slots[feature] == 0:
                self.slots[feature] = self.table.size // (4 * size)
                self.table.append_zeros(4 * size)
            return <float*>self.table.data + self.slots[feature] * size + label
        size *= self.label_count
        if self.pair_slots[feature] == 0:
            self.pair_slots[feature] = self.pair_table.size // (4 * size)
            self.pair_table.append_zeros(4 * size)
        return <float*>self.pair_table.data + self.pair_slots[feature] * size + (previous - 1) * self.width + label

    cdef float* score_tokens(self, size_t first, size_t length) except NULL nogil:
        """Fills `scores` with what each example's own features say of each label."""
        cdef const uint32_t* offsets = self.examples.offsets + first
        cdef const float* values = self.examples.values
        cdef const float* table = <float*>self.table.data
        cdef uint32_t bias_id = BIAS_ID
        cdef size_t token
        self.scores.size = 0
        cdef float* scores = <float*>self.scores.append_zeros(4 * self.width * length)
        for token in range(length):
            if token + 2 < length:
                self.expect(first + token + 2)
            if self.bias:
                self.vectors.add_rows(scores + token * self.width, table, &self.slots[0], &bias_id, &self.bias, 1, self.width)
            self.vectors.add_rows(
                scores + token * self.width, table, &self.slots[0], self.examples.features + offsets[token],
                values + offsets[token] if values else NULL, offsets[token + 1] - offsets[token], self.width,
            )
        return scores

    cdef void expect(self, size_t example) noexcept nogil:
        cdef const float* row
        cdef size_t i
        for i in range(self.examples.offsets[example], self.examples.offsets[example + 1]):
            row = <float*>self.table.data + self.slots[self.examples.features[i]] * self.width
            prefetch(row)
            prefetch(row + self.width - 1)

    cdef const float* transitions_into(self, size_t example) noexcept nogil:
        cdef size_t size = self.width * self.label_count
        cdef const float* table = <float*>self.pair_table.data
        cdef const float* constant = table + self.pair_slots[<size_t>TRANSITIONS_ID] * size
        cdef const uint32_t* offsets = self.examples.pair_offsets
        if offsets == NULL:
            return constant
        cdef float* total = <float*>memcpy(self.pair_sum.data, constant, 4 * size)
        self.vectors.add_rows(
            total, table, &self.pair_slots[0], self.examples.pairs + offsets[example], NULL,
            offsets[example + 1] - offsets[example], size,
        )
        return total

    cdef int best_path(self, size_t first, size_t length, uint32_t* path) except -1 nogil:
        """Viterbi over `scores`, which it uses up. Ties go to the lower label."""
        cdef size_t token, label, best = 0, width = self.width
        self.arrivals.size = 0
        cdef float* arrivals = <float*>self.arrivals.extend(4 * width * length)
        cdef float* scores = <float*>self.scores.data
        for token in range(1, length):
            self.vectors.relax(arrivals + token * width, scores, self.transitions_into(first + token), self.label_count, width)
            scores += width
            for label in range(width):
                scores[label] += arrivals[token * width + label]
        for label in range(1, self.label_count):
            if scores[label] > scores[best]:
                best = label
        path[length - 1] = best
        # Finding again where each step of one path came from is cheaper than storing it for every label.
        cdef const float* column
        cdef float arrival
        for token in range(length - 1, 0, -1):
            scores -= width
            column, arrival = self.transitions_into(first + token) + best, arrivals[token * width + best]
            best = 0
            while best + 1 < self.label_count and scores[best] + column[best * width] != arrival:
                best += 1
            path[token - 1] = best
        return 0

    def label_scores(self):
        """[examples, labels], without transitions."""
        cdef Buffer out = Buffer(4 * self.label_count * self.examples.count)
        cdef size_t example
        with nogil:
            for example in range(self.examples.count):
                out.append(self.score_tokens(example, 1), 4 * self.label_count)
        return out.view("f")

    def tag(self, const unsigned char[:, ::1] allowed=None):
        """The best label of every token. `allowed[a, b]` lets b follow a; the last index is the sentence's edge."""
        result = zeros("I", self.examples.count)
        cdef uint32_t[::1] path = result
        cdef size_t sentence, first, length, previous, label, edge = self.label_count
        cdef float* scores
        cdef bint constrained = allowed is not None
        with nogil:
            for previous in range(edge if constrained else 0):
                for label in range(edge):
                    if not allowed[previous, label]:
                        self.weight(TRANSITIONS_ID, pair_column(previous, label))[0] = FORBIDDEN
            for sentence in range(self.examples.record_count):
                first = self.examples.bounds[sentence]
                length = self.examples.bounds[sentence + 1] - first
                scores = self.score_tokens(first, length)
                for label in range(edge if constrained else 0):
                    if not allowed[edge, label]:
                        scores[label] = FORBIDDEN
                    if not allowed[label, edge]:
                        scores[(length - 1) * self.width + label] = FORBIDDEN
                self.best_path(first, length, &path[first])
        return result
