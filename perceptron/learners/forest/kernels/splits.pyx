"""Finds the split of a node that most lowers its impurity: that of Gini, or the variance of numbers.

Every threshold is tried, yet no samples are sorted. A value's code is its rank, so the samples are summed into a bin
for each code, and a bitmap gives the bins in order.

A category's bins are ordered by the share of one label. With two labels the best subset of levels is a cut in that
order (Breiman, Friedman, Olshen and Stone, 1984). With more labels, the order of each is tried. Numbers go by
their mean.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy

from perceptron.core.kernels.buffers cimport NONE, Buffer
from perceptron.core.kernels.radix cimport sort_by_high_half
from perceptron.learners.forest.kernels.trees cimport LEAF, LEVELS, MISSING_LEFT, MISSING_RIGHT
from perceptron.learners.forest.kernels.variables cimport Value, is_missing, sort_key

cdef extern from * nogil:
    int lowest_bit "__builtin_ctzll"(uint64_t word)

cdef enum:
    MOST_ORDERS = 16  # how many orders of a category's levels are tried in one node
    WORD_BITS = 64

# A side with less of the node's weight than this may be nothing but rounding error.
cdef double LEAST_SHARE = 1e-12


@cython.final
cdef class Splitter:
    """Works on one node at a time: `begin_node`, `try_variable` for some, then `write_split` or `write_leaf`."""

    def __init__(self, Columns columns, size_t label_count, size_t min_leaf):
        self.columns = columns
        self.min_leaf = min_leaf
        cdef const float[::1] targets = columns.targets
        self.targets = &targets[0] if len(targets) else NULL
        label_count = 2 if self.targets else label_count
        cdef size_t i, most_codes = 0
        for i in range(columns.variable_count):
            most_codes = max(most_codes, columns.code_count(i))
        cdef size_t code_words = most_codes // WORD_BITS + 1
        self.memory = []
        self.slot_labels = <uint32_t*>self.allocate(4 * label_count)
        self.label_slots = <uint32_t*>self.allocate(4 * label_count)
        self.totals = <double*>self.allocate(8 * label_count)
        self.bins = <double*>self.allocate(8 * most_codes * (label_count + 1))
        self.codes = <uint32_t*>self.allocate(4 * most_codes)
        self.best_codes = <uint32_t*>self.allocate(4 * most_codes)
        self.left_totals = <double*>self.allocate(8 * label_count)
        self.code_bits = <uint64_t*>self.allocate(8 * code_words)
        self.word_bits = <uint64_t*>self.allocate(8 * (code_words // WORD_BITS + 1))
        self.sort_words = <uint64_t*>self.allocate(16 * most_codes)
        self.goes_left = <unsigned char*>self.allocate(most_codes)
        self.right_samples = <Sample*>self.allocate(sizeof(Sample) * columns.row_count)
        self.deviations = <double*>self.allocate(8 * len(targets) + 8)
        for i in range(label_count):
            self.label_slots[i] = NONE

    cdef void* allocate(self, size_t size) except NULL:
        """Returns this many bytes of zeros, which last as long as the splitter."""
        cdef Buffer buffer = Buffer(size)
        self.memory.append(buffer)
        return buffer.append_zeros(size)

    cdef void begin_node(self, Sample* samples, size_t size) noexcept nogil:
        """Makes these samples the current node. Most nodes have few of the labels, so only those get slots."""
        cdef size_t i, slot_count = 0
        cdef uint32_t label
        self.samples = samples
        self.size = size
        self.best = Cut(0, 0)
        if self.targets:
            centre_targets(self)
            return
        for i in range(size):
            label = samples[i].label
            if self.label_slots[label] == NONE:
                self.label_slots[label] = slot_count
                self.slot_labels[slot_count] = label
                self.totals[slot_count] = 0
                slot_count += 1
            samples[i].slot = self.label_slots[label]
            self.totals[samples[i].slot] += samples[i].weight
        self.slot_count = slot_count
        self.weight = 0
        for i in range(slot_count):
            self.label_slots[self.slot_labels[i]] = NONE
            self.weight += self.totals[i]

    cdef void try_variable(self, uint32_t variable) noexcept nogil:
        """Keeps the variable's best split if it beats the best so far. The node must have two labels or more."""
        fill_bins(self, variable)
        if self.code_count > 1:
            if self.columns.is_category(variable):
                try_category(self, variable)
            else:
                try_number(self, variable)
        clear_bins(self)

    cdef double gain(self) noexcept nogil:
        """Returns how far the best split lowers the impurity times the weight."""
        cdef double squares = 0
        cdef size_t slot
        if self.targets:
            return self.best.purity
        for slot in range(self.slot_count):
            squares += square(self.totals[slot])
        return max(self.best.purity - squares / self.weight, 0)

    cdef Py_ssize_t write_split(self, Trees tree) except -1 nogil:
        """Adds the best split to the tree. Puts the samples that go left first, and returns how many they are."""
        cdef const uint32_t* column = self.columns.column(self.best_variable)
        cdef size_t i
        cdef double left_weight = 0
        for i in range(self.best_code_count):
            self.goes_left[self.best_codes[i]] = i < self.best.left_bins
        for i in range(self.size):
            left_weight += self.goes_left[column[self.samples[i].row]] * self.samples[i].weight

        # A level that the node lacks, or a missing value if it has none, is to go with most of the weight.
        cdef bint left_is_heavier = 2 * left_weight > self.weight
        cdef bint missing_goes_left
        cdef unsigned char kind
        if self.columns.is_category(self.best_variable):
            kind = LEVELS
            # Levels that a split does not list go right, so swap the sides if the left is heavier.
            for i in range(self.best_code_count):
                self.goes_left[self.best_codes[i]] ^= left_is_heavier
            write_levels(self, tree)
        else:
            missing_goes_left = self.goes_left[0] if self.best_has_missing else left_is_heavier
            kind = MISSING_LEFT if missing_goes_left else MISSING_RIGHT
            tree.thresholds.append_float(best_threshold(self))
        tree.kinds.append(&kind, 1)
        tree.variables.append32(self.best_variable)
        return partition_samples(self, column)

    cdef int write_leaf(self, Trees tree) except -1 nogil:
        """Adds the node to the tree as a leaf, with its heaviest label first."""
        cdef unsigned char kind = LEAF
        cdef size_t i, slot, heaviest = 0
        tree.kinds.append(&kind, 1)
        if self.targets:
            tree.leaf_sizes.append32(1)
            tree.leaf_labels.append32(0)
            return tree.leaf_shares.append_float(self.mean)
        for slot in range(self.slot_count):
            if self.totals[slot] > self.totals[heaviest]:
                heaviest = slot
        tree.leaf_sizes.append32(self.slot_count)
        for i in range(self.slot_count):
            slot = (heaviest + i) % self.slot_count
            tree.leaf_labels.append32(self.slot_labels[slot])
            tree.leaf_shares.append_float(self.totals[slot] / self.weight)
        return 0


cdef inline void centre_targets(Splitter self) noexcept nogil:
    cdef const Sample* samples = self.samples
    cdef double weight = 0, total = 0
    cdef bint varies = False
    cdef size_t i
    for i in range(self.size):
        self.deviations[i] = self.targets[samples[i].row]
        varies |= self.deviations[i] != self.deviations[0]
        weight += samples[i].weight
        total += samples[i].weight * self.deviations[i]
    self.weight = weight
    self.mean = total / weight if weight else 0
    self.slot_count = 1 + varies
    for i in range(self.size):
        self.deviations[i] = samples[i].weight * (self.deviations[i] - self.mean)


cdef inline double square(double number) noexcept nogil:
    return number * number


cdef inline uint64_t bit_for(size_t position) noexcept nogil:
    """Returns the bit that stands for a position within its word of a bitmap."""
    return 1ULL << (position % WORD_BITS)


cdef inline void fill_bins(Splitter self, uint32_t variable) noexcept nogil:
    """Sums the node's samples into `bins`, and lists in `codes`, ascending, those that have any."""
    cdef const uint32_t* column = self.columns.column(variable)
    cdef const Sample* samples = self.samples
    cdef const double* deviations = self.deviations if self.targets else NULL
    cdef double* bins = self.bins
    cdef size_t i, code, slots = self.slot_count
    cdef size_t possible_codes = self.columns.code_count(variable)
    # A few codes fit in one word. Of many, most bins are empty in a small node, and a bitmap finds the others.
    cdef uint64_t one_word = 0
    cdef bint uses_bitmap = possible_codes > max(self.size, <size_t>WORD_BITS)
    for i in range(self.size):
        code = column[samples[i].row]
        bins[code * (slots + 1) + samples[i].slot] += samples[i].weight
        if deviations:
            bins[code * (slots + 1) + 1] += deviations[i]
        bins[code * (slots + 1) + slots] += 1
        one_word |= bit_for(code)
        if uses_bitmap:
            self.code_bits[code // WORD_BITS] |= bit_for(code)
            self.word_bits[code // WORD_BITS // WORD_BITS] |= bit_for(code // WORD_BITS)
    if possible_codes <= WORD_BITS:
        self.code_count = list_bits(one_word, 0, self.codes)
    elif uses_bitmap:
        self.code_count = list_marked_codes(self, possible_codes)
    else:
        self.code_count = list_filled_bins(self, possible_codes)


cdef inline size_t list_bits(uint64_t word, uint32_t first, uint32_t* codes) noexcept nogil:
    """Lists the position of each set bit, plus `first`, and returns how many there are."""
    cdef size_t count = 0
    while word:
        codes[count] = first + lowest_bit(word)
        count += 1
        word &= word - 1
    return count


cdef inline size_t list_marked_codes(Splitter self, size_t possible_codes) noexcept nogil:
    """Lists the codes in the bitmap, clears it, and returns how many there are."""
    cdef uint32_t* codes = self.codes
    cdef size_t i, word, count = 0
    cdef uint64_t marked_words
    for i in range((possible_codes - 1) // (WORD_BITS * WORD_BITS) + 1):
        marked_words = self.word_bits[i]
        self.word_bits[i] = 0
        while marked_words:
            word = WORD_BITS * i + lowest_bit(marked_words)
            count += list_bits(self.code_bits[word], WORD_BITS * word, codes + count)
            self.code_bits[word] = 0
            marked_words &= marked_words - 1
    return count


cdef inline size_t list_filled_bins(Splitter self, size_t possible_codes) noexcept nogil:
    """Lists the codes whose bins have samples by looking at every bin, and returns how many there are."""
    cdef size_t code, count = 0, slots = self.slot_count
    for code in range(possible_codes):
        self.codes[count] = code
        count += self.bins[code * (slots + 1) + slots] > 0
    return count


cdef inline void clear_bins(Splitter self) noexcept nogil:
    cdef size_t i, slot, bin_size = self.slot_count + 1
    cdef double* bin
    for i in range(self.code_count):
        bin = self.bins + self.codes[i] * bin_size
        # Every bin has these three. In the loop they would cost a call of memset.
        bin[0] = bin[1] = bin[2] = 0
        for slot in range(3, bin_size):
            bin[slot] = 0


cdef inline void try_number(Splitter self, uint32_t variable) noexcept nogil:
    """Tries every threshold, with any missing values on the left and then on the right."""
    cdef bint has_missing = self.columns.has_missing[variable] and self.codes[0] == 0
    cdef size_t i
    try_cuts(self, variable, has_missing)
    if has_missing:
        for i in range(self.code_count - 1):
            self.codes[i] = self.codes[i + 1]
        self.codes[self.code_count - 1] = 0
        try_cuts(self, variable, has_missing)


cdef inline void try_category(Splitter self, uint32_t variable) noexcept nogil:
    # With two labels, the second order would be the first reversed.
    cdef size_t slot, order_count = 1 if self.slot_count == 2 else min(self.slot_count, <size_t>MOST_ORDERS)
    for slot in range(order_count):
        order_by_share(self, slot)
        try_cuts(self, variable, False)


cdef void order_by_share(Splitter self, size_t chosen_slot) noexcept nogil:
    """Sorts `codes` by the share of each bin's weight that is in the chosen slot; or by the mean of its numbers."""
    cdef uint64_t* words = self.sort_words
    cdef const double* bin
    cdef double weight
    cdef size_t i, slot
    cdef Value share
    for i in range(self.code_count):
        bin = self.bins + self.codes[i] * (self.slot_count + 1)
        weight = 0
        for slot in range(self.slot_count):
            weight += bin[slot]
        share.number = bin[1] / bin[0] if self.targets else bin[chosen_slot] / weight
        words[i] = sort_key(share, False) << 32 | self.codes[i]
    sort_by_high_half(words, words + self.code_count, self.code_count)
    for i in range(self.code_count):
        self.codes[i] = <uint32_t>words[i]


cdef inline void try_cuts(Splitter self, uint32_t variable, bint has_missing) noexcept nogil:
    """Keeps the best cut of `codes` in their present order, if it beats the best so far."""
    cdef Cut cut
    if self.targets:
        cut = better_cut_of_numbers(self)
    else:
        cut = better_cut_of_two_labels(self) if self.slot_count == 2 else better_cut(self)
    if cut.left_bins:
        self.best = cut
        self.best_variable = variable
        self.best_has_missing = has_missing
        self.best_code_count = self.code_count
        memcpy(self.best_codes, self.codes, 4 * self.code_count)


cdef inline Cut better_cut(Splitter self) noexcept nogil:
    """Returns the best cut of `codes`, or no cut if none beats the best so far."""
    cdef Cut cut = Cut(self.best.purity, 0)
    cdef double* left_totals = self.left_totals
    cdef const double* bin
    cdef size_t i, slot, slots = self.slot_count
    cdef double left_size = 0
    cdef double left, left_weight, right_weight, left_squares, right_squares, purity
    for slot in range(slots):
        left_totals[slot] = 0
    for i in range(self.code_count - 1):
        bin = self.bins + self.codes[i] * (slots + 1)
        left_size += bin[slots]
        left_weight = left_squares = right_squares = 0
        for slot in range(slots):
            left = left_totals[slot] + bin[slot]
            left_totals[slot] = left
            left_weight += left
            left_squares += square(left)
            right_squares += square(self.totals[slot] - left)
        right_weight = self.weight - left_weight
        purity = purity_of(left_squares, left_weight, right_squares, right_weight)
        if purity > cut.purity and is_allowed(self, left_size, right_weight):
            cut = Cut(purity, i + 1)
    return cut


cdef inline Cut better_cut_of_two_labels(Splitter self) noexcept nogil:
    """Does the same as `better_cut`, but faster, because the totals of two slots fit in registers."""
    cdef Cut cut = Cut(self.best.purity, 0)
    cdef const double* bin
    cdef size_t i
    cdef double left_first = 0, left_second = 0, left_size = 0
    cdef double left_weight, right_weight, left_squares, right_squares, purity
    for i in range(self.code_count - 1):
        bin = self.bins + <size_t>self.codes[i] * 3
        left_first += bin[0]
        left_second += bin[1]
        left_size += bin[2]
        left_weight = left_first + left_second
        right_weight = self.weight - left_weight
        left_squares = square(left_first) + square(left_second)
        right_squares = square(self.totals[0] - left_first) + square(self.totals[1] - left_second)
        purity = purity_of(left_squares, left_weight, right_squares, right_weight)
        if purity > cut.purity and is_allowed(self, left_size, right_weight):
            cut = Cut(purity, i + 1)
    return cut


cdef inline Cut better_cut_of_numbers(Splitter self) noexcept nogil:
    """The deviations add up to 0, so the sums of the two sides have the same square."""
    cdef Cut cut = Cut(self.best.purity, 0)
    cdef const double* bin
    cdef size_t i
    cdef double left_weight = 0, left_sum = 0, left_size = 0, right_weight, purity
    for i in range(self.code_count - 1):
        bin = self.bins + <size_t>self.codes[i] * 3
        left_weight += bin[0]
        left_sum += bin[1]
        left_size += bin[2]
        right_weight = self.weight - left_weight
        purity = square(left_sum) * self.weight / (left_weight * right_weight)
        if purity > cut.purity and is_allowed(self, left_size, right_weight):
            cut = Cut(purity, i + 1)
    return cut


cdef inline double purity_of(
    double left_squares, double left_weight, double right_squares, double right_weight
) noexcept nogil:
    """Returns left_squares / left_weight + right_squares / right_weight, with one division."""
    return (left_squares * right_weight + right_squares * left_weight) / (left_weight * right_weight)


cdef inline bint is_allowed(Splitter self, double left_size, double right_weight) noexcept nogil:
    return self.min_leaf <= left_size <= self.size - self.min_leaf and right_weight > LEAST_SHARE * self.weight


cdef float best_threshold(Splitter self) noexcept nogil:
    """Returns the number midway between the two sides, or an infinity if one side has only missing values."""
    cdef const Value* values = self.columns.values(self.best_variable)
    cdef float below = values[self.best_codes[self.best.left_bins - 1]].number
    cdef float above = values[self.best_codes[self.best.left_bins]].number
    if is_missing(below):
        return -INFINITY
    if is_missing(above):
        return INFINITY
    cdef float middle = (<double>below + above) / 2
    return middle if middle < above else below  # Between adjacent floats, the middle may round up.


cdef int write_levels(Splitter self, Trees tree) except -1 nogil:
    """Adds to the tree the levels that go left, ascending."""
    cdef const Value* values = self.columns.values(self.best_variable)
    cdef uint64_t* words = self.sort_words
    cdef size_t i, count = 0
    for i in range(self.best_code_count):
        words[count] = <uint64_t>values[self.best_codes[i]].level << 32
        count += self.goes_left[self.best_codes[i]]
    sort_by_high_half(words, words + count, count)
    tree.level_counts.append32(count)
    for i in range(count):
        tree.levels.append32(words[i] >> 32)
    return 0


cdef inline size_t partition_samples(Splitter self, const uint32_t* column) noexcept nogil:
    """Puts the samples that go left first, keeping each side in order, and returns how many they are."""
    cdef size_t i, goes_left, left_size = 0, right_size = 0
    cdef Sample sample
    for i in range(self.size):
        sample = self.samples[i]
        goes_left = self.goes_left[column[sample.row]]
        # Write to both sides and advance in one, since a branch here could not be predicted.
        self.samples[left_size] = sample
        self.right_samples[right_size] = sample
        left_size += goes_left
        right_size += 1 - goes_left
    memcpy(self.samples + left_size, self.right_samples, right_size * sizeof(Sample))
    return left_size
