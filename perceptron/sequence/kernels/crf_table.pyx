"""The weights of a CRF that one shard uses, laid out for training.

A CRF has weights only in some cells. A feature with weights for many labels gets a block, with a place for every
label, which is added a vector at a time. Any other gets a list.
"""

cimport cython
from libc.string cimport memcpy

from perceptron.core.kernels.buffers cimport NONE, prefetch
from perceptron.core.kernels.keytable cimport KeyTable
from perceptron.core.kernels.search cimport seek
from perceptron.data.kernels.examples cimport TRANSITIONS_ID
from perceptron.linear.kernels.addresses cimport (
    column_of, fits_labels, is_pair, label_of, make_cell, pair_column, previous_label_of, row_of,
)
from perceptron.sequence.kernels.known_labels cimport certain_label, start_of

from perceptron.core.errors import UserError
from perceptron.core.kernels.buffers import zeros
from perceptron.linear.kernels.table import INSTRUCTION_SETS

cdef enum:
    PLACES_PER_WEIGHT = 8  # a feature gets a block if that has at most so many places for each of its weights
    SLOTS_AHEAD = 40

cdef struct Cells:  # those of one feature, by their positions among the model's
    size_t first
    size_t first_pair
    size_t end


def seen_cells(shard, size_t label_count, bint transitions, bint every_label, bint ignores_feature_b, allowed=None):
    """Returns the ascending cells whose feature and labels the shard has together, and all those of the transitions.

    With `every_label`, a feature has a cell for each label. The last two arguments are as for the perceptron.
    """
    cdef Examples examples = Examples(shard)
    cdef KeyTable cells = KeyTable()
    cdef uint32_t[::1] rows = zeros("I", examples.feature_count)
    # Most cells are seen again and again, and a bit tells that sooner than the table does.
    cdef uint64_t[::1] labels_seen = zeros("Q", examples.feature_count)
    cdef size_t i, other, sentence, example, first, length
    cdef const unsigned char* steps = start_of(allowed, label_count)
    cdef uint32_t feature, label, pair
    cdef uint64_t bit
    with nogil:
        for i in range(examples.feature_count):
            rows[examples.ids[i]] = examples.rows[i]
        for i in range(label_count * label_count if transitions else 0):
            cells.intern(make_cell(rows[TRANSITIONS_ID], pair_column(i // label_count, i % label_count)))
        if ignores_feature_b:
            rows[TRANSITIONS_ID] = NONE
        for sentence in range(examples.record_count):
            first = examples.bounds[sentence]
            length = examples.bounds[sentence + 1] - first
            for example in range(first, first + length):
                label = certain_label(examples, first, length, example - first, steps, label_count)
                if label == NONE and not every_label:
                    continue
                bit = 1 if every_label else 1ULL << label if label < 64 else 0
                for i in range(examples.offsets[example], examples.offsets[example + 1]):
                    feature = examples.features[i]
                    if labels_seen[feature] & bit or rows[feature] == NONE:
                        continue
                    labels_seen[feature] |= bit
                    for other in range(0 if every_label else label, label_count if every_label else label + 1):
                        cells.intern(make_cell(rows[feature], other))
                if examples.pair_offsets and example > first and NONE not in (label, examples.labels[example - 1]):
                    pair = pair_column(examples.label(example - 1), label)
                    for i in range(examples.pair_offsets[example], examples.pair_offsets[example + 1]):
                        if rows[examples.pairs[i]] != NONE:
                            cells.intern(make_cell(rows[examples.pairs[i]], pair))
    return cells.in_order()[0]


@cython.final
cdef class CrfTable(ScoredSentence):
    """Its weights start at 0. `gold_shifts` is [labels], and also gives their number."""

    def __init__(
        self, shard, const uint64_t[::1] cells, const float[::1] gold_shifts, str instructions=None, allowed=None
    ):
        self.examples = Examples(shard)
        if self.examples.bounds == NULL:
            raise ValueError("the shard has rows, not sentences")
        self.gold_shifts = gold_shifts
        self.label_count = len(gold_shifts)
        self.width = (self.label_count + LANES - 1) // LANES * LANES
        self.pair_size = self.label_count * self.width
        self.instruction_set = INSTRUCTION_SETS.index(instructions) if instructions else usable_instruction_sets() - 1
        self.loops = block_loops_for(self.instruction_set)
        self.has_pair_features = self.examples.pair_offsets != NULL
        self.allowed = start_of(allowed, self.label_count)
        self.memory = [allowed]
        self.sentence_memory = Buffer()
        self.slots = <Slot*>self.allocate(self.examples.feature_count * sizeof(Slot))
        if self.has_pair_features:
            self.pair_slots = <Slot*>self.allocate(self.examples.feature_count * sizeof(Slot))
            self.transition_sum = <float*>self.allocate(self.pair_size * sizeof(float))
        self.lay_out(cells)

    cdef void* allocate(self, size_t size) except NULL:
        """Returns zeros that last as long as the table."""
        cdef Buffer buffer = Buffer()
        self.memory.append(buffer)
        return buffer.append_zeros(size + 1)

    cdef int lay_out(self, const uint64_t[::1] cells) except -1:
        cdef size_t i, row, at = 0, size, count = self.examples.feature_count, cell_count = len(cells)
        cdef Buffer found = Buffer()
        cdef Cells* of_feature = <Cells*>found.append_zeros(count * sizeof(Cells))
        cdef Cells* own
        with nogil:
            for i in range(count):
                row, own = self.examples.rows[i], of_feature + self.examples.ids[i]
                if row == NONE:
                    continue
                if at < cell_count and row_of(cells[at]) < row:
                    at = seek(&cells[0], at, cell_count, make_cell(row, 0))
                own.first = own.first_pair = at
                while at < cell_count and row_of(cells[at]) == row:
                    if not fits_labels(column_of(cells[at]), self.label_count):
                        raise ValueError("a weight belongs to a label that the model lacks")
                    own.first_pair += not is_pair(column_of(cells[at]))
                    at += 1
                own.end = at if self.has_pair_features or self.examples.ids[i] == TRANSITIONS_ID else own.first_pair
                self.home_count += own.end - own.first

            # In order of local id, the rare features of a sentence lie together in memory.
            self.size = self.pair_size
            for i in range(count):
                if (of_feature[i].first_pair - of_feature[i].first) * PLACES_PER_WEIGHT >= self.width:
                    self.slots[i] = Slot(start=self.size, end=self.size + self.width)
                    self.size += self.width
            self.lists_start = self.size
            for i in range(count):
                if not self.slots[i].end:
                    size = of_feature[i].first_pair - of_feature[i].first
                    size += size % 2  # a loop that takes two at a time then nearly always has just one turn
                    self.slots[i] = Slot(start=self.size, end=self.size + size)
                    self.size += size
                if self.has_pair_features and i != TRANSITIONS_ID:
                    size = of_feature[i].end - of_feature[i].first_pair
                    self.pair_slots[i] = Slot(start=self.size, end=self.size + size)
                    self.size += size
        if self.size >= NONE or cell_count >= NONE:
            raise UserError("a shard has too many weights for a CRF; raise SHARD or MIN_COUNT")

        self.weights = <float*>self.allocate(self.size * sizeof(float))
        self.companion = self.weights
        self.columns = <uint32_t*>self.allocate(self.size * sizeof(uint32_t))
        cdef Home* home = <Home*>self.allocate(self.home_count * sizeof(Home))
        self.homes = home
        cdef uint32_t feature, column, place
        with nogil:
            for i in range(count):
                feature = self.examples.ids[i]
                own = of_feature + feature
                for at in range(own.first, own.end):
                    column = column_of(cells[at])
                    if at < own.first_pair:
                        place = self.slots[feature].start
                        place += column if place < self.lists_start else at - own.first
                    else:
                        column = previous_label_of(column) * self.width + label_of(column)
                        place = column
                        if feature != TRANSITIONS_ID:
                            place = self.pair_slots[feature].start + (at - own.first_pair)
                    if place >= self.lists_start:
                        self.columns[place] = column
                    home[0] = Home(position=at, place=place, feature=feature)
                    home += 1
        return 0

    cdef int take_sentence(self, size_t sentence) except -1 nogil:
        """Makes it the current sentence, and fills in its `scores`."""
        self.first = self.examples.bounds[sentence]
        self.length = self.examples.bounds[sentence + 1] - self.first
        cdef size_t token, at, width = self.width, length = self.length
        cdef size_t uses = self.examples.offsets[self.first + length] - self.examples.offsets[self.first] + 1
        self.sentence_memory.reserve(
            length * width * sizeof(float) + 2 * uses * sizeof(Use) + 2 * (length + 1) * sizeof(uint32_t)
        )
        self.scores = <float*>self.sentence_memory.data
        self.blocks = <Use*>(self.scores + length * width)
        self.lists = self.blocks + uses
        self.block_ends = <uint32_t*>(self.lists + uses)
        self.list_ends = self.block_ends + length + 1
        self.sort_uses()

        cdef const float* weights = self.weights
        cdef const uint32_t* columns = self.columns
        cdef float* scores
        cdef Use use
        for token in range(length):
            self.loops.score(
                self.scores + token * width, weights, self.blocks + self.block_ends[token],
                self.block_ends[token + 1] - self.block_ends[token], width,
            )
        for token in range(length):
            scores = self.scores + token * width
            for use in self.lists[self.list_ends[token] : self.list_ends[token + 1]]:
                for at in range(use.start, use.end, 2):
                    scores[columns[at]] += use.value * weights[at]
                    scores[columns[at + 1]] += use.value * weights[at + 1]
            if self.gold(token) != NONE:
                scores[self.gold(token)] += self.gold_shifts[self.gold(token)]
        return 0

    cdef void sort_uses(self) noexcept nogil:
        """Sorts the sentence's features into blocks and lists. Each is written to both, so that there is no branch."""
        cdef const uint32_t* offsets = self.examples.offsets + self.first
        cdef const uint32_t* features = self.examples.features
        cdef const float* values = self.examples.values
        cdef const Slot* slots = self.slots
        cdef Use* blocks = self.blocks
        cdef Use* lists = self.lists
        cdef const float* weights = self.weights
        cdef size_t token, i, block_count = 0, list_count = 0, lists_start = self.lists_start
        cdef const float* companion = self.companion
        cdef size_t last = self.examples.offsets[self.examples.count] - 1
        cdef Slot slot
        self.block_ends[0] = self.list_ends[0] = 0
        for token in range(self.length):
            for i in range(offsets[token], offsets[token + 1]):
                prefetch(slots + features[min(i + SLOTS_AHEAD, last)])
                slot = slots[features[i]]
                prefetch(weights + slot.start)
                prefetch(companion + slot.start)
                blocks[block_count] = lists[list_count] = Use(
                    slot.start, slot.end, values[i] if values else 1, features[i]
                )
                block_count += slot.start < lists_start
                list_count += slot.start >= lists_start
            self.block_ends[token + 1] = block_count
            self.list_ends[token + 1] = list_count

    cdef double gold_score(self) noexcept nogil:
        cdef size_t token
        cdef double score = self.scores[self.gold(0)]
        for token in range(1, self.length):
            score += self.scores[token * self.width + self.gold(token)]
            score += self.transitions_into(token)[self.gold_pair(token)]
        return score

    cdef const float* transitions_into(self, size_t token) noexcept nogil:
        if not self.has_pair_features:
            return self.weights
        cdef size_t i, at, example = self.first + token
        cdef Slot slot
        memcpy(self.transition_sum, self.weights, self.pair_size * sizeof(float))
        for i in range(self.examples.pair_offsets[example], self.examples.pair_offsets[example + 1]):
            slot = self.pair_slots[self.examples.pairs[i]]
            for at in range(slot.start, slot.end):
                self.transition_sum[self.columns[at]] += self.weights[at]
        return self.transition_sum
