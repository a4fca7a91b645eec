"""Sparse shards as trees see them: a cell for every row and variable.

A table's variables are its columns, and each of its rows has one feature for each, in order. `column_keys` has the key
of a numeric column's feature, and 0 for a category. For other data it is empty, and every key is a variable.
"""

cimport cython
from libc.math cimport NAN

from perceptron.core.kernels.buffers cimport NONE
from perceptron.core.kernels.hashing cimport xxh64
from perceptron.core.kernels.radix cimport sort_by_high_half

from perceptron.core.kernels.buffers import zeros
from perceptron.core.kernels.sorted_keys import sort_keys


cdef inline uint64_t hash_of(uint64_t high, Cell low, uint64_t seed) noexcept nogil:
    cdef uint64_t word = high << 32 | low.level
    return xxh64(<const char*>&word, 8, seed)


@cython.final
cdef class Rows:
    """Of an indexed shard."""

    def __init__(self, shard, const uint64_t[::1] column_keys):
        self.examples, self.column_keys, self.is_table = Examples(shard), column_keys, len(column_keys) > 0
        cdef const uint64_t* keys = self.examples.keys
        self.key_of, self.place_of = zeros("Q", self.examples.feature_count), zeros("I", self.examples.feature_count)
        cdef size_t i
        for i in range(self.examples.feature_count):
            self.key_of[self.examples.ids[i]], self.place_of[self.examples.ids[i]] = keys[i], self.examples.rows[i]
        for i in range(self.examples.count if self.is_table else 0):
            if self.examples.offsets[i + 1] - self.examples.offsets[i] != len(column_keys):
                raise ValueError("a table's row must have one feature for each column")

    cdef void write(self, size_t example, Cell* cells, size_t stride) noexcept nogil:
        """Into cells that are all 0."""
        cdef size_t at, first = self.examples.offsets[example]
        cdef uint32_t place
        for at in range(first, self.examples.offsets[example + 1]):
            place = self.place_of[self.examples.features[at]]
            if self.is_table:
                cells[(at - first) * stride] = table_cell(self, at - first, at)
            elif place != NONE:
                cells[place * stride].number += self.examples.value(at)

    cdef void erase(self, size_t example, Cell* cells) noexcept nogil:
        """Readies cells for the next `write`."""
        cdef size_t at
        if not self.is_table:
            for at in range(self.examples.offsets[example], self.examples.offsets[example + 1]):
                if self.place_of[self.examples.features[at]] != NONE:
                    cells[self.place_of[self.examples.features[at]]].number = 0

    cdef uint64_t digest(self, size_t example) noexcept nogil:
        """Of all that a tree can see of the row."""
        cdef Cell cell = Cell(number=self.examples.weight(example))
        cdef uint64_t total = hash_of(self.examples.label(example), cell, 1)
        cdef size_t at, first = self.examples.offsets[example]
        cdef uint32_t place
        for at in range(first, self.examples.offsets[example + 1]):
            place, cell.number = self.place_of[self.examples.features[at]], self.examples.value(at)
            if self.is_table:
                total += hash_of(at - first, table_cell(self, at - first, at), 0)
            elif place != NONE and cell.number != 0:
                total += hash_of(place, cell, 0)
        return total


cdef inline Cell table_cell(Rows rows, size_t column, size_t at) noexcept nogil:
    cdef uint32_t feature = rows.examples.features[at]
    cdef Cell cell
    if rows.column_keys[column] == 0:
        cell.level = rows.place_of[feature]
    elif rows.column_keys[column] == rows.key_of[feature]:
        cell.number = rows.examples.value(at) + 0.0  # which makes -0 into 0
    else:
        cell.number = NAN
    return cell


cdef inline uint64_t sort_order(Cell cell, bint is_category) noexcept nogil:
    if is_category:
        return cell.level
    if cell.number != cell.number:
        return 0
    return cell.level ^ (0xFFFFFFFFU if cell.level >> 31 else 0x80000000U)


@cython.final
cdef class Columns:
    """The rows of all shards that have any weight, in order of their digests, which no division into shards changes."""

    def __init__(self, shards, const uint64_t[::1] column_keys, size_t variable_count):
        parts = [Rows(shard, column_keys) for shard in shards]
        cdef uint32_t[::1] places = shared_order(parts)
        cdef size_t i, first = 0, variable
        self.column_keys, self.variable_count = column_keys, variable_count
        for i in range(<size_t>len(places)):
            self.row_count += places[i] != NONE
        self.labels, self.weights = zeros("I", self.row_count), zeros("f", self.row_count)
        self.memory, self.distinct, self.starts = Buffer(), Buffer(), zeros("Q", variable_count + 1)
        self.has_missing = zeros("B", variable_count)
        cdef uint32_t[::1] labels = self.labels
        cdef float[::1] weights = self.weights
        cdef uint64_t[::1] words = zeros("Q", 2 * self.row_count)
        cdef Buffer varying = Buffer()
        cdef Rows rows
        with nogil:
            self.codes = <uint32_t*>self.memory.append_zeros(4 * self.row_count * variable_count)
        for rows in parts:
            with nogil:
                for i in range(rows.examples.count):
                    if places[first + i] != NONE:
                        rows.write(i, <Cell*>self.codes + places[first + i], self.row_count)
                        labels[places[first + i]] = rows.examples.label(i)
                        weights[places[first + i]] = rows.examples.weight(i)
            first += rows.examples.count
        with nogil:
            for variable in range(variable_count):
                self.rank(variable, &words[0], &words[self.row_count])
                if self.code_count(variable) > 1:
                    varying.append32(variable)
        self.varying = varying.view("I")

    def count_values(self, size_t variable):
        if variable >= self.variable_count:
            raise IndexError(variable)
        return self.code_count(variable)

    cdef int rank(self, size_t variable, uint64_t* words, uint64_t* spare) except -1 nogil:
        """Replaces the variable's cells with codes. Zeros, which may be nearly all of them, are sorted as one."""
        cdef uint32_t* codes = self.codes + variable * self.row_count
        cdef const Cell* cells = <Cell*>codes
        cdef bint is_category = self.is_category(variable)
        cdef size_t i, count = 0, zero_row = NONE
        cdef uint32_t code = NONE, zero_code = 0, row
        for i in range(self.row_count):
            if cells[i].level or zero_row == NONE:
                zero_row = zero_row if cells[i].level else i
                words[count] = sort_order(cells[i], is_category) << 32 | i
                count += 1
        sort_by_high_half(words, spare, count)
        for i in range(count):
            row = <uint32_t>words[i]
            if i == 0 or words[i] >> 32 != words[i - 1] >> 32:
                self.distinct.append(cells + row, 4)
                code += 1
            spare[i] = code
            if row == zero_row:
                zero_code = code
        for i in range(self.row_count):
            codes[i] = zero_code
        for i in range(count):
            codes[<uint32_t>words[i]] = spare[i]
        self.has_missing[variable] = count > 0 and not is_category and words[0] >> 32 == 0
        self.starts[variable + 1] = self.distinct.size // 4
        return 0


cdef shared_order(list parts):
    """The place of each row of each part, or NONE if it has no weight."""
    cdef Buffer digests = Buffer(), kept = Buffer()
    cdef size_t i, count = 0
    cdef Rows rows
    for rows in parts:
        with nogil:
            for i in range(rows.examples.count):
                if rows.examples.weight(i) > 0:
                    digests.append64(rows.digest(i))
                    kept.append32(count + i)
        count += rows.examples.count
    cdef const uint32_t[::1] origins = sort_keys(digests.view("Q"))[1]
    cdef uint32_t[::1] places = zeros("I", count)
    for i in range(count):
        places[i] = NONE
    for i in range(<size_t>len(origins)):
        places[(<uint32_t*>kept.data)[origins[i]]] = i
    return places
