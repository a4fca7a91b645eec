"""The split of a node that most lowers its Gini impurity.

Every threshold is tried, yet nothing is sorted: cells are ranks, so samples are summed into a bin for each rank, and a
bitmap gives the bins in order. A category's bins are ordered by the share of a label. With two labels the best subset of
levels is a cut in that order (Breiman, Friedman, Olshen and Stone, 1984); with more, each label's order is tried.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy

from perceptron.core.kernels.buffers cimport NONE
from perceptron.core.kernels.radix cimport sort_by_high_half
from perceptron.forest.kernels.trees cimport LEAF, LEVELS, MISSING_LEFT, MISSING_RIGHT
from perceptron.forest.kernels.variables cimport Cell

cdef extern from * nogil:
    int lowest_bit "__builtin_ctzll"(uint64_t word)

cdef enum:
    MOST_ORDERS = 16  # of a category's levels, in one node

# A side that has less of the node's weight than this may be nothing but rounding.
cdef double LEAST_SHARE = 1e-12


@cython.final
cdef class Splitter:
    def __init__(self, Columns columns, size_t label_count, size_t min_leaf):
        self.columns, self.min_leaf, self.memory = columns, min_leaf, []
        cdef size_t i, most = 0
        for i in range(columns.variable_count):
            most = max(most, columns.code_count(i))
        self.slot_labels, self.label_slots = <uint32_t*>self.allocate(4 * label_count), <uint32_t*>self.allocate(4 * label_count)
        self.totals, self.left = <double*>self.allocate(8 * label_count), <double*>self.allocate(8 * label_count)
        self.bins = <double*>self.allocate(8 * most * (label_count + 1))
        self.codes, self.best_codes = <uint32_t*>self.allocate(4 * most + 4), <uint32_t*>self.allocate(4 * most)
        self.marks, self.marked_words = <uint64_t*>self.allocate(most // 8 + 8), <uint64_t*>self.allocate(most // 512 + 8)
        self.words, self.goes_left = <uint64_t*>self.allocate(16 * most), <unsigned char*>self.allocate(most)
        self.spare = <Sample*>self.allocate(sizeof(Sample) * columns.row_count)
        for i in range(label_count):
            self.label_slots[i] = NONE

    cdef void* allocate(self, size_t size) except NULL:
        cdef Buffer buffer = Buffer(size)
        self.memory.append(buffer)
        return buffer.append_zeros(size)

    cdef void begin(self, Sample* samples, size_t size) noexcept nogil:
        """Takes a node in hand. Most nodes have few of the labels, so bins have slots for just those."""
        cdef size_t i, count = 0
        cdef uint32_t label
        for i in range(size):
            label = samples[i].label
            if self.label_slots[label] == NONE:
                self.label_slots[label], self.slot_labels[count], self.totals[count] = count, label, 0
                count += 1
            samples[i].slot = self.label_slots[label]
            self.totals[samples[i].slot] += samples[i].weight
        self.samples, self.size, self.slot_count, self.weight, self.best = samples, size, count, 0, Cut(0, 0)
        for i in range(count):
            self.label_slots[self.slot_labels[i]] = NONE
            self.weight += self.totals[i]

    cdef void consider(self, uint32_t variable) noexcept nogil:
        """Keeps the variable's best split if it beats the best so far."""
        cdef size_t i, slot, stride = self.slot_count + 1
        fill_bins(self, variable)
        if self.code_count > 1 and self.columns.is_category(variable):
            for slot in range(1 if self.slot_count == 2 else min(self.slot_count, <size_t>MOST_ORDERS)):
                order_by_share(self, slot)
                try_cuts(self, variable, False)
        elif self.code_count > 1:
            if self.columns.has_missing[variable] and self.codes[0] == 0:  # on the left, and then on the right
                try_cuts(self, variable, True)
                move_first_to_end(self.codes, self.code_count)
                try_cuts(self, variable, True)
            else:
                try_cuts(self, variable, False)
        cdef double* bin
        for i in range(self.code_count):
            bin = self.bins + self.codes[i] * stride
            bin[0] = bin[1] = bin[2] = 0  # as a loop, these would be a call of memset
            for slot in range(3, stride):
                bin[slot] = 0

    cdef double gain(self) noexcept nogil:
        """The fall in impurity times weight that the best split brings."""
        cdef double squares = 0
        cdef size_t slot
        for slot in range(self.slot_count):
            squares += self.totals[slot] * self.totals[slot]
        return max(self.best.purity - squares / self.weight, 0)

    cdef Py_ssize_t write_split(self, Trees tree) except -1 nogil:
        """Adds the best split to the tree, puts the samples that go left first, and says how many they are."""
        cdef const uint32_t* column = self.columns.column(self.variable)
        cdef size_t i, left_size = 0, right_size = 0
        cdef double left_weight = 0
        cdef unsigned char kind, left
        cdef Sample sample
        for i in range(self.best_code_count):
            self.goes_left[self.best_codes[i]] = i < self.best.count
        for i in range(self.size):
            left_weight += self.goes_left[column[self.samples[i].row]] * self.samples[i].weight
        # What the node never saw goes the way of most of its weight.
        cdef bint left_is_heavier = 2 * left_weight > self.weight
        if self.columns.is_category(self.variable):
            kind = LEVELS
            for i in range(self.best_code_count):
                self.goes_left[self.best_codes[i]] ^= left_is_heavier
            write_levels(self, tree)
        else:
            kind = MISSING_LEFT if (<bint>self.goes_left[0] if self.saw_missing else left_is_heavier) else MISSING_RIGHT
            tree.thresholds.append_float(threshold(self))
        tree.kinds.append(&kind, 1)
        tree.variables.append32(self.variable)
        for i in range(self.size):
            sample = self.samples[i]
            left = self.goes_left[column[sample.row]]
            self.samples[left_size] = self.spare[right_size] = sample
            left_size += left
            right_size += 1 - left
        memcpy(self.samples + left_size, self.spare, right_size * sizeof(Sample))
        return left_size

    cdef int write_leaf(self, Trees tree) except -1 nogil:
        cdef unsigned char kind = LEAF
        cdef size_t i, slot, largest = 0
        for slot in range(self.slot_count):
            if self.totals[slot] > self.totals[largest]:
                largest = slot
        tree.kinds.append(&kind, 1)
        tree.leaf_sizes.append32(self.slot_count)
        for i in range(self.slot_count):
            slot = (largest + i) % self.slot_count
            tree.leaf_labels.append32(self.slot_labels[slot])
            tree.leaf_shares.append_float(self.totals[slot] / self.weight)
        return 0


cdef inline void move_first_to_end(uint32_t* codes, size_t count) noexcept nogil:
    cdef size_t i
    codes[count] = codes[0]
    for i in range(count):
        codes[i] = codes[i + 1]


cdef inline void fill_bins(Splitter self, uint32_t variable) noexcept nogil:
    """Also lists the `codes` that the node has, ascending."""
    cdef const uint32_t* column = self.columns.column(variable)
    cdef const Sample* samples = self.samples
    cdef double* bins = self.bins
    cdef uint32_t* codes = self.codes
    cdef size_t i, code, slots = self.slot_count, possible = self.columns.code_count(variable), count = 0
    cdef uint64_t marks = 0, marked
    cdef bint sparse = possible > max(self.size, <size_t>64)
    for i in range(self.size):
        code = column[samples[i].row]
        bins[code * (slots + 1) + samples[i].slot] += samples[i].weight
        bins[code * (slots + 1) + slots] += 1
        marks |= 1ULL << (code & 63)
        if sparse:
            self.marks[code >> 6] |= 1ULL << (code & 63)
            self.marked_words[code >> 12] |= 1ULL << (code >> 6 & 63)
    if possible <= 64:
        count = list_bits(marks, 0, codes)
    elif sparse:
        for i in range((possible + 4095) >> 12):
            marked, self.marked_words[i] = self.marked_words[i], 0
            while marked:
                code = 64 * i + lowest_bit(marked)
                count += list_bits(self.marks[code], 64 * code, codes + count)
                self.marks[code] = 0
                marked &= marked - 1
    else:
        for code in range(possible):
            codes[count] = code
            count += bins[code * (slots + 1) + slots] > 0
    self.code_count = count


cdef inline size_t list_bits(uint64_t word, uint32_t first, uint32_t* codes) noexcept nogil:
    cdef size_t count = 0
    while word:
        codes[count] = first + lowest_bit(word)
        count += 1
        word &= word - 1
    return count


cdef void order_by_share(Splitter self, size_t chosen) noexcept nogil:
    cdef const double* bin
    cdef double weight
    cdef size_t i, slot
    cdef Cell share
    for i in range(self.code_count):
        bin, weight = self.bins + self.codes[i] * (self.slot_count + 1), 0
        for slot in range(self.slot_count):
            weight += bin[slot]
        share.number = bin[chosen] / weight
        self.words[i] = <uint64_t>share.level << 32 | self.codes[i]  # floats above 0 are ordered as their bits are
    sort_by_high_half(self.words, self.words + self.code_count, self.code_count)
    for i in range(self.code_count):
        self.codes[i] = <uint32_t>self.words[i]


cdef inline void try_cuts(Splitter self, uint32_t variable, bint saw_missing) noexcept nogil:
    cdef Cut cut = best_cut_of_two(self) if self.slot_count == 2 else best_cut(self)
    if cut.count:
        self.best, self.variable, self.saw_missing, self.best_code_count = cut, variable, saw_missing, self.code_count
        memcpy(self.best_codes, self.codes, 4 * self.code_count)


cdef inline bint is_allowed(Splitter self, double left_size, double right_weight) noexcept nogil:
    return self.min_leaf <= left_size <= self.size - self.min_leaf and right_weight > LEAST_SHARE * self.weight


cdef inline Cut best_cut(Splitter self) noexcept nogil:
    """Its count is 0 unless it beats the best so far."""
    cdef Cut cut = Cut(self.best.purity, 0)
    cdef const double* bin
    cdef double* left = self.left
    cdef size_t i, slot, slots = self.slot_count
    cdef double size = 0, weight, left_squares, right_squares, right_weight, purity, part
    for slot in range(slots):
        left[slot] = 0
    for i in range(self.code_count - 1):
        bin = self.bins + self.codes[i] * (slots + 1)
        size += bin[slots]
        weight = left_squares = right_squares = 0
        for slot in range(slots):
            part = left[slot] + bin[slot]
            left[slot] = part
            weight += part
            left_squares += part * part
            right_squares += (self.totals[slot] - part) * (self.totals[slot] - part)
        right_weight = self.weight - weight
        purity = (left_squares * right_weight + right_squares * weight) / (weight * right_weight)
        if purity > cut.purity and is_allowed(self, size, right_weight):
            cut = Cut(purity, i + 1)
    return cut


cdef inline Cut best_cut_of_two(Splitter self) noexcept nogil:
    """The same for two slots, which fit in registers."""
    cdef Cut cut = Cut(self.best.purity, 0)
    cdef const double* bin
    cdef size_t i
    cdef double size = 0, first = 0, second = 0, weight, right_squares, right_weight, purity
    for i in range(self.code_count - 1):
        bin = self.bins + <size_t>self.codes[i] * 3
        first, second, size = first + bin[0], second + bin[1], size + bin[2]
        weight = first + second
        right_weight = self.weight - weight
        right_squares = (self.totals[0] - first) * (self.totals[0] - first) + (self.totals[1] - second) * (self.totals[1] - second)
        purity = ((first * first + second * second) * right_weight + right_squares * weight) / (weight * right_weight)
        if purity > cut.purity and is_allowed(self, size, right_weight):
            cut = Cut(purity, i + 1)
    return cut


cdef float threshold(Splitter self) noexcept nogil:
    """Midway between the two sides, if both have numbers."""
    cdef float below = self.columns.values(self.variable)[self.best_codes[self.best.count - 1]].number
    cdef float above = self.columns.values(self.variable)[self.best_codes[self.best.count]].number
    if below != below or above != above:
        return -INFINITY if below != below else INFINITY
    cdef float middle = (<double>below + above) / 2
    return middle if middle < above else below


cdef int write_levels(Splitter self, Trees tree) except -1 nogil:
    cdef size_t i, count = 0
    for i in range(self.best_code_count):
        self.words[count] = <uint64_t>self.columns.values(self.variable)[self.best_codes[i]].level << 32
        count += self.goes_left[self.best_codes[i]]
    sort_by_high_half(self.words, self.words + count, count)
    tree.level_counts.append32(count)
    for i in range(count):
        tree.levels.append32(self.words[i] >> 32)
    return 0
