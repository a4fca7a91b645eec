"""Turns a table's cells into statistics of its columns."""

cimport cython
from libc.math cimport isfinite
from libc.stdint cimport uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.core.kernels.hashing cimport xxh64
from perceptron.data.kernels.cells cimport Cells, is_missing, number_in, quantity_in
from perceptron.data.kernels.functions cimport applied, function_named
from perceptron.data.kernels.text cimport Span, quote_text

from perceptron.core.kernels.buffers import array_of

cdef struct Statistics:  # of one column
    uint64_t numbers  # how many cells are finite numbers
    double mean
    double squares  # the sum of the squared distances from the mean
    double least
    double most
    uint64_t words  # how many cells are neither numbers nor missing
    uint64_t first_word  # its hash
    uint64_t words_vary  # whether any word differs from the first


@cython.final
cdef class Tally:
    """A Tally accumulates the statistics of each column of a table."""

    cdef Buffer memory
    cdef Statistics* statistics  # [columns], in `memory`
    cdef size_t columns
    cdef const uint32_t[::1] functions  # [columns]

    def __init__(self, spec):
        self.memory = Buffer()
        self.columns = len(spec.columns)
        self.functions = array_of("I", [function_named(each and each.function) for each in spec.column_transforms()])
        self.statistics = <Statistics*>self.memory.append_zeros(self.columns * sizeof(Statistics))

    def count(self, Cells cells):
        """Adds the rows. Gives {column: (row, word)} for each column that has its first word here."""
        if cells.columns != self.columns:
            raise ValueError("the cells do not fit the tally")
        cdef size_t row, column
        cdef Statistics* statistics
        cdef Span cell
        cdef double value
        first_words = {}
        with nogil:
            for row in range(cells.rows):
                cells.read(row)
                for column in range(self.columns):
                    statistics = self.statistics + column
                    cell = cells.at(column)
                    value = applied(self.functions[column], quantity_in(cell, cells.point))
                    if isfinite(value):
                        pool(statistics, statistics_of_number(value))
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
        cdef size_t column
        for column in range(self.columns):
            pool(self.statistics + column, (<const Statistics*>&packed[0])[column])

    def of(self, size_t column):
        """Returns a column's statistics as a dict."""
        if column >= self.columns:
            raise IndexError(column)
        return self.statistics[column]


def numbers_in(Cells cells, size_t column):
    """Returns the finite numbers of one column."""
    if column >= cells.columns:
        raise IndexError(column)
    cdef Buffer numbers = Buffer()
    cdef size_t row
    cdef double value
    with nogil:
        for row in range(cells.rows):
            cells.read(row)
            value = number_in(cells.at(column), cells.point)
            if isfinite(value):
                numbers.append(&value, sizeof(double))
    return numbers.view("d")


cdef inline Statistics statistics_of_number(double value) noexcept nogil:
    return Statistics(numbers=1, mean=value, squares=0, least=value, most=value, words=0, first_word=0, words_vary=0)


cdef inline Statistics statistics_of_word(Span word) noexcept nogil:
    cdef uint64_t key = xxh64(word.start, word.end - word.start, 0)
    return Statistics(numbers=0, mean=0, squares=0, least=0, most=0, words=1, first_word=key, words_vary=0)


cdef inline void pool(Statistics* total, Statistics part) noexcept nogil:
    """Adds `part` to `total`. It works with distances from the means, so that a large mean costs no precision."""
    cdef double difference = part.mean - total.mean
    cdef double share
    if part.numbers:
        share = <double>part.numbers / (total.numbers + part.numbers)
        total.squares += part.squares + difference * (difference * total.numbers * share)
        total.mean += difference * share
        total.least = min(total.least, part.least) if total.numbers else part.least
        total.most = max(total.most, part.most) if total.numbers else part.most
        total.numbers += part.numbers
    if part.words:
        if not total.words:
            total.first_word = part.first_word
        if part.words_vary or part.first_word != total.first_word:
            total.words_vary = True
        total.words += part.words
