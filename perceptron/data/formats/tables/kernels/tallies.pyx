"""Turns a table's cells into statistics of its columns."""

cimport cython
from libc.math cimport floor, isfinite
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memmove

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.core.kernels.hashing cimport xxh64
from perceptron.data.formats.tables.kernels.arithmetic cimport Arithmetic
from perceptron.data.formats.tables.kernels.cells cimport Cells, is_missing, number_in, quantity_in, truth_in
from perceptron.data.formats.tables.kernels.spelling cimport digit_count
from perceptron.data.kernels.text cimport Span, quote_text

from perceptron.core.kernels.buffers import array_of
from perceptron.data import specs

cdef double LARGEST_VALUE = specs.LARGEST_VALUE

cdef struct Statistics:  # of one column
    uint64_t numbers  # how many cells are finite numbers
    double weight  # of their rows
    double mean
    double squares  # the weighted sum of the squared distances from the mean
    double least
    double most
    uint64_t has_fraction  # whether any number is not whole
    uint64_t fewest_digits  # these two are of the numbers that are just digits, other than 0; or else 0
    uint64_t most_digits
    uint64_t has_leading_zero
    uint64_t words  # how many cells are neither numbers nor missing
    uint64_t first_word  # its hash
    uint64_t words_vary  # whether any word differs from the first

cdef enum:
    SAMPLE_SIZE = 64

# Those of a column's distinct numbers that have the lowest hashes, which are the same in any order of the rows.
cdef struct Sample:
    uint64_t count
    uint64_t hashes[SAMPLE_SIZE]  # ascending


@cython.final
cdef class Tally:
    """A Tally accumulates the statistics of each column of a table.

    Its cells are the spec's sources, then any of its label, then any weight.
    """

    cdef Buffer memory
    cdef Statistics* statistics  # [2, columns], in `memory`: of all the cells, and of those that are true or false
    cdef Sample* samples  # [columns], after those; or NULL, if none of the columns may be ids
    cdef size_t columns, label_at, label_count
    cdef Arithmetic arithmetic
    cdef const uint32_t[::1] is_transformed  # [columns]
    cdef bint needs_label, weighted, counts_truths
    cdef public bint has_na_labels  # whether NA in quotes is a label, in the cells that come next

    def __init__(self, spec):
        self.memory = Buffer()
        self.columns = len(spec.columns)
        self.arithmetic = Arithmetic(spec)
        self.is_transformed = array_of("I", [each is not None for each in spec.column_transforms()])
        self.label_at = len(spec.sources())
        self.label_count = len(spec.label_columns()) if spec.supervised else 0
        self.needs_label = self.label_count and not spec.several_labels
        self.weighted = spec.weight is not None
        self.counts_truths = bool(spec.bools_are_numbers)
        cdef size_t sample_bytes = self.columns * sizeof(Sample) if spec.may_be_ids else 0
        self.statistics = <Statistics*>self.memory.append_zeros(2 * self.columns * sizeof(Statistics) + sample_bytes)
        self.samples = <Sample*>(self.statistics + 2 * self.columns) if sample_bytes else NULL

    def count(self, Cells cells):
        """Adds the rows. Gives {column: (row, word)} for each column that has its first word here."""
        self.check(cells)
        cdef size_t row, column
        cdef Statistics* statistics
        cdef Span cell
        cdef double value, weight
        first_words = {}
        with nogil:
            for row in range(cells.rows):
                cells.read(row)
                weight = self.weight_of_row(cells)
                if not weight:
                    continue
                for column in range(self.columns):
                    statistics = self.statistics + column
                    cell = cells.at(column)
                    if self.is_transformed[column]:
                        value = self.arithmetic.value(cells, column)
                    else:
                        value = quantity_in(cell, cells.point)
                        if self.counts_truths and truth_in(cell) >= 0:
                            pool(statistics + self.columns, statistics_of_number(truth_in(cell), weight, cell))
                    if isfinite(value):
                        pool(statistics, statistics_of_number(value, weight, cell))
                        if self.samples and not statistics.has_fraction:
                            value += 0  # which turns -0 into 0
                            add_hash(self.samples + column, xxh64(<char*>&value, sizeof(value), 0))
                    elif is_missing(cell):
                        continue
                    elif statistics.words_vary:
                        statistics.words += 1
                    else:
                        pool(statistics, statistics_of_word(cell))
                        if statistics.words == 1:
                            with gil:
                                first_words[column] = row, quote_text(cell)
        return first_words

    def packed(self):
        """Returns the statistics as an array, which another tally's `pool` takes."""
        return self.memory.view("Q")

    def pool(self, const uint64_t[::1] packed):
        """Adds another tally."""
        if <size_t>packed.nbytes != self.memory.size:
            raise ValueError("the tallies do not fit")
        cdef const Statistics* statistics = <const Statistics*>&packed[0]
        cdef const Sample* samples = <const Sample*>(statistics + 2 * self.columns)
        cdef size_t column, i
        for column in range(2 * self.columns):
            pool(self.statistics + column, statistics[column])
        for column in range(self.columns if self.samples else 0):
            for i in range(min(samples[column].count, SAMPLE_SIZE)):
                add_hash(self.samples + column, samples[column].hashes[i])

    def of(self, size_t column):
        """Returns a column's statistics as a dict."""
        if column >= self.columns:
            raise IndexError(column)
        return self.statistics[column]

    def distinct_numbers(self, size_t column):
        """Returns about how many a column of whole numbers has. The more there are, the lower their lowest hashes."""
        if column >= self.columns or not self.samples:
            raise IndexError(column)
        cdef Sample sample = self.samples[column]
        return sample.count if sample.count < SAMPLE_SIZE else (SAMPLE_SIZE - 1) * 2.0**64 / sample.hashes[SAMPLE_SIZE - 1]

    def of_truths(self, size_t column):
        """Returns the statistics of a column's words true and false, taken for 1 and 0."""
        if column >= self.columns:
            raise IndexError(column)
        return self.statistics[self.columns + column]

    def numbers_in(self, Cells cells, size_t column):
        """Returns the finite numbers of one column, and their weights."""
        self.check(cells)
        if column >= self.columns:
            raise IndexError(column)
        cdef Buffer numbers = Buffer(), weights = Buffer()
        cdef size_t row
        cdef double value, weight
        with nogil:
            for row in range(cells.rows):
                cells.read(row)
                value, weight = self.arithmetic.value(cells, column), self.weight_of_row(cells)
                if weight and isfinite(value):
                    numbers.append(&value, sizeof(double))
                    weights.append(&weight, sizeof(double))
        return numbers.view("d"), weights.view("d")

    cdef check(self, Cells cells):
        if cells.columns != self.label_at + self.label_count + self.weighted:
            raise ValueError("the cells do not fit the tally")

    cdef inline double weight_of_row(self, Cells cells) noexcept nogil:
        """Returns 0 for a row without a label, and 1 for a weight that preparing the shards will refuse."""
        cdef Span label
        if self.needs_label:
            label = cells.at(self.label_at)
            if label.start == label.end:
                return 0
            if is_missing(label) and not (self.has_na_labels and cells.is_quoted(self.label_at)):
                return 0
        cdef double weight = number_in(cells.at(cells.columns - 1), cells.point) if self.weighted else 1
        return weight if 0 <= weight <= LARGEST_VALUE else 1


cdef inline Statistics statistics_of_number(double value, double weight, Span cell) noexcept nogil:
    cdef size_t digits = digit_count(cell) if value else 0  # 0 and -1 often stand for an unknown code
    return Statistics(
        numbers=1, weight=weight, mean=value, squares=0, least=value, most=value, has_fraction=value != floor(value),
        fewest_digits=digits, most_digits=digits, has_leading_zero=digits > 1 and cell.start[0] == c"0",
        words=0, first_word=0, words_vary=0,
    )


cdef inline Statistics statistics_of_word(Span word) noexcept nogil:
    cdef uint64_t key = xxh64(word.start, word.end - word.start, 0)
    return Statistics(
        numbers=0, weight=0, mean=0, squares=0, least=0, most=0, has_fraction=0, fewest_digits=0, most_digits=0,
        has_leading_zero=0, words=1, first_word=key, words_vary=0,
    )


cdef inline void add_hash(Sample* sample, uint64_t hash) noexcept nogil:
    cdef size_t at = 0, i
    if sample.count == SAMPLE_SIZE and hash > sample.hashes[SAMPLE_SIZE - 1]:
        return
    for i in range(sample.count):
        at += sample.hashes[i] < hash
    if at < sample.count and sample.hashes[at] == hash:
        return
    sample.count = min(sample.count + 1, SAMPLE_SIZE)
    memmove(sample.hashes + at + 1, sample.hashes + at, (sample.count - at - 1) * sizeof(hash))
    sample.hashes[at] = hash


cdef inline void pool(Statistics* total, Statistics part) noexcept nogil:
    """Adds `part` to `total`. It works with distances from the means, so that a large mean costs no precision."""
    cdef double difference = part.mean - total.mean
    cdef double share
    if part.numbers:
        share = part.weight / (total.weight + part.weight)
        total.squares += part.squares + difference * (difference * total.weight * share)
        total.mean += difference * share
        total.least = min(total.least, part.least) if total.numbers else part.least
        total.most = max(total.most, part.most) if total.numbers else part.most
        total.has_fraction |= part.has_fraction
        if part.fewest_digits:
            total.fewest_digits = min(total.fewest_digits or part.fewest_digits, part.fewest_digits)
        total.most_digits = max(total.most_digits, part.most_digits)
        total.has_leading_zero |= part.has_leading_zero
        total.numbers += part.numbers
        total.weight += part.weight
    if part.words:
        if not total.words:
            total.first_word = part.first_word
        if part.words_vary or part.first_word != total.first_word:
            total.words_vary = True
        total.words += part.words
