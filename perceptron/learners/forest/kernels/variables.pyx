"""Sparse shards as trees see them, with a value for every row and variable.

A table's variables are its columns, and each of its rows has one feature for each column, in order. `column_keys` has
the key of a numeric column's feature, and 0 for a category. For other data `column_keys` is empty, and every key of
the model is a variable.
"""

cimport cython
from libc.math cimport NAN

from perceptron.core.kernels.buffers cimport NONE
from perceptron.core.kernels.hashing cimport xxh64
from perceptron.core.kernels.radix cimport sort_by_high_half

from perceptron.core.kernels.buffers import zeros
from perceptron.core.kernels.sorted_keys import sort_keys


@cython.final
cdef class Rows:
    """The rows of an indexed shard, which it writes out one at a time."""

    def __init__(self, shard, const uint64_t[::1] column_keys):
        cdef Examples examples = Examples(shard)
        cdef const uint64_t[::1] keys = shard.keys
        self.examples = examples
        self.column_keys = column_keys
        self.is_table = len(column_keys) > 0
        self.keys = zeros("Q", examples.feature_count)
        self.model_rows = zeros("I", examples.feature_count)
        cdef size_t i
        for i in range(examples.feature_count):
            self.keys[examples.ids[i]] = keys[i]
            self.model_rows[examples.ids[i]] = examples.rows[i]
        if self.is_table:
            for i in range(examples.count):
                if examples.offsets[i + 1] - examples.offsets[i] != len(column_keys):
                    raise ValueError("a table's row must have one feature for each column")

    cdef int check_variables(self, size_t variable_count) except -1:
        """Raises ValueError unless `write` stays within this many values."""
        cdef size_t i
        if self.is_table:
            if <size_t>len(self.column_keys) != variable_count:
                raise ValueError("a table must have one column for each variable")
            return 0
        for i in range(self.examples.feature_count):
            if self.model_rows[i] != NONE and self.model_rows[i] >= variable_count:
                raise ValueError("a feature is not one of the variables")
        return 0

    cdef void write(self, size_t example, Value* values, size_t stride) noexcept nogil:
        """Writes each variable's value to `values[variable * stride]`. Those must all be 0, unless this is a table."""
        cdef size_t at, first = self.examples.offsets[example], end = self.examples.offsets[example + 1]
        cdef uint32_t variable
        if self.is_table:
            for at in range(first, end):
                values[(at - first) * stride] = table_value(self, at - first, at)
            return
        for at in range(first, end):
            variable = self.model_rows[self.examples.features[at]]
            if variable != NONE:
                values[variable * stride].number += self.examples.value(at)

    cdef void erase(self, size_t example, Value* values) noexcept nogil:
        """Readies the values that `write` filled in, with a stride of 1, for the next row."""
        cdef size_t at
        cdef uint32_t variable
        if self.is_table:
            return
        for at in range(self.examples.offsets[example], self.examples.offsets[example + 1]):
            variable = self.model_rows[self.examples.features[at]]
            if variable != NONE:
                values[variable].number = 0

    cdef uint64_t digest(self, size_t example) noexcept nogil:
        """Returns a hash of all that a tree can see of the row: its label, its weight and its values."""
        cdef size_t at, first = self.examples.offsets[example], end = self.examples.offsets[example + 1]
        cdef Value value = Value(number=self.examples.weight(example))
        cdef uint64_t total = hash_pair(self.examples.label(example), value, 1)
        cdef uint32_t variable
        if self.examples.targets:
            total += xxh64(<const char*>(self.examples.targets + example), sizeof(double), 2)
        if self.is_table:
            for at in range(first, end):
                total += hash_pair(at - first, table_value(self, at - first, at), 0)
            return total
        for at in range(first, end):
            variable = self.model_rows[self.examples.features[at]]
            value.number = self.examples.value(at)
            if variable != NONE and value.number != 0:
                total += hash_pair(variable, value, 0)
        return total


cdef inline uint64_t hash_pair(uint64_t number, Value value, uint64_t seed) noexcept nogil:
    cdef uint64_t word = number << 32 | value.level
    return xxh64(<const char*>&word, 8, seed)


cdef inline Value table_value(Rows rows, size_t column, size_t at) noexcept nogil:
    """Returns the value that the feature at this position of the shard gives its column."""
    cdef uint32_t feature = rows.examples.features[at]
    cdef Value value
    if rows.column_keys[column] == 0:
        value.level = rows.model_rows[feature]
    elif rows.column_keys[column] == rows.keys[feature]:
        value.number = rows.examples.value(at) + 0.0  # Adding 0 turns -0 into 0.
    else:  # The column has another feature, which marks a missing number.
        value.number = NAN
    return value


@cython.final
cdef class Columns:
    """The rows of all shards that have any weight, stored by variable, with each value replaced by its rank.

    The rows are in order of their digests, so that no division into shards changes the order.
    With a `scale`, their labels are numbers, which become (number - offset) / scale.
    """

    def __init__(self, shards, const uint64_t[::1] column_keys, size_t variable_count, double offset=0, double scale=0):
        self.column_keys = column_keys
        self.variable_count = variable_count
        copy_rows(self, [Rows(shard, column_keys) for shard in shards], offset, scale)

        self.distinct = Buffer()
        self.starts = zeros("Q", variable_count + 1)
        self.has_missing = zeros("B", variable_count)
        cdef uint64_t[::1] scratch = zeros("Q", 2 * self.row_count)
        cdef Buffer varying = Buffer()
        cdef size_t variable
        with nogil:
            for variable in range(variable_count):
                rank_values(self, variable, &scratch[0], &scratch[self.row_count])
                if self.code_count(variable) > 1:
                    varying.append32(variable)
        self.varying = varying.view("I")

    def count_values(self, size_t variable):
        """Returns how many distinct values the variable has."""
        if variable >= self.variable_count:
            raise IndexError(variable)
        return self.code_count(variable)


cdef int copy_rows(Columns columns, list parts, double offset, double scale) except -1:
    """Fills in the labels, the weights and any targets, and puts the values where their codes will be."""
    cdef const uint32_t[::1] positions = digest_order(parts)
    cdef size_t i, position, first = 0, row_count = 0
    for i in range(<size_t>len(positions)):
        row_count += positions[i] != NONE
    columns.row_count = row_count
    columns.labels = zeros("I", row_count)
    columns.weights = zeros("f", row_count)
    columns.targets = zeros("f", row_count if scale else 0)
    columns.memory = Buffer()
    with nogil:
        columns.codes = <uint32_t*>columns.memory.append_zeros(4 * row_count * columns.variable_count)
    cdef uint32_t[::1] labels = columns.labels
    cdef float[::1] weights = columns.weights, targets = columns.targets
    cdef Rows rows
    for rows in parts:
        rows.check_variables(columns.variable_count)
        with nogil:
            for i in range(rows.examples.count):
                position = positions[first + i]
                if position != NONE:
                    rows.write(i, <Value*>columns.codes + position, row_count)
                    labels[position] = rows.examples.label(i)
                    weights[position] = rows.examples.weight(i)
                    if scale and rows.examples.targets:
                        targets[position] = (rows.examples.targets[i] - offset) / scale
        first += rows.examples.count
    return 0


cdef digest_order(list parts):
    """Returns the position in order of digest of each row of each part, or NONE for a row without weight."""
    cdef Buffer digests = Buffer()
    cdef Buffer kept_rows = Buffer()
    cdef size_t i, count = 0
    cdef Rows rows
    for rows in parts:
        with nogil:
            for i in range(rows.examples.count):
                if rows.examples.weight(i) > 0:
                    digests.append64(rows.digest(i))
                    kept_rows.append32(count + i)
        count += rows.examples.count
    cdef const uint32_t[::1] origins = sort_keys(digests.view("Q"))[1]
    cdef const uint32_t* kept = <uint32_t*>kept_rows.data
    cdef uint32_t[::1] positions = zeros("I", count)
    for i in range(count):
        positions[i] = NONE
    for i in range(<size_t>len(origins)):
        positions[kept[origins[i]]] = i
    return positions


cdef int rank_values(Columns columns, size_t variable, uint64_t* words, uint64_t* spare) except -1 nogil:
    """Replaces the variable's values with their codes. `words` and `spare` are scratch space, each [rows]."""
    cdef size_t i, count = 0, row_count = columns.row_count
    cdef uint32_t* codes = columns.codes + variable * row_count
    cdef const Value* values = <Value*>codes
    cdef bint is_category = columns.is_category(variable)

    # A word is a sort key above a row. Nearly all values may be 0, so only the first such row is sorted.
    cdef size_t zero_row = NONE
    for i in range(row_count):
        if values[i].level == 0:
            if zero_row != NONE:
                continue
            zero_row = i
        words[count] = sort_key(values[i], is_category) << 32 | i
        count += 1
    sort_by_high_half(words, spare, count)

    # The codes wait in `spare`, because they will overwrite the values.
    cdef uint32_t row, zero_code = 0, code_count = 0
    for i in range(count):
        row = <uint32_t>words[i]
        if i == 0 or words[i] >> 32 != words[i - 1] >> 32:
            columns.distinct.append(values + row, sizeof(Value))
            code_count += 1
        spare[i] = code_count - 1
        if row == zero_row:
            zero_code = code_count - 1
    for i in range(row_count):
        codes[i] = zero_code
    for i in range(count):
        codes[<uint32_t>words[i]] = spare[i]
    columns.starts[variable + 1] = columns.starts[variable] + code_count
    if code_count > 0 and not is_category:
        columns.has_missing[variable] = is_missing(columns.values(variable)[0].number)
    return 0
