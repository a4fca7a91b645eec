cimport cython
from libc.stdint cimport uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.data.kernels.examples cimport Examples

# A variable's value in one row.
cdef union Cell:
    float number    # NaN if missing
    uint32_t level  # of a category: the place of its feature in the model's keys, or NONE


@cython.final
cdef class Rows:
    cdef Examples examples
    cdef const uint64_t[::1] column_keys
    cdef uint64_t[::1] key_of    # by the shard's id of a feature
    cdef uint32_t[::1] place_of  # the same, in the model's keys
    cdef bint is_table

    cdef void write(self, size_t example, Cell* cells, size_t stride) noexcept nogil
    cdef void erase(self, size_t example, Cell* cells) noexcept nogil
    cdef uint64_t digest(self, size_t example) noexcept nogil


@cython.final
cdef class Columns:
    cdef readonly size_t row_count, variable_count
    cdef readonly object labels, weights  # for each row
    cdef readonly object varying          # the variables that have more than one value
    cdef const uint64_t[::1] column_keys
    cdef Buffer memory, distinct
    cdef uint32_t* codes      # [variable, row]: the rank of the cell among the variable's values; missing comes first
    cdef uint64_t[::1] starts  # [variable + 1]: where its values are in `distinct`
    cdef unsigned char[::1] has_missing  # by variable

    cdef int rank(self, size_t variable, uint64_t* words, uint64_t* spare) except -1 nogil

    cdef inline bint is_category(self, size_t variable) noexcept nogil:
        return self.column_keys.shape[0] and self.column_keys[variable] == 0

    cdef inline size_t code_count(self, size_t variable) noexcept nogil:
        return self.starts[variable + 1] - self.starts[variable]

    cdef inline const uint32_t* column(self, size_t variable) noexcept nogil:
        return self.codes + variable * self.row_count

    cdef inline const Cell* values(self, size_t variable) noexcept nogil:
        """By code."""
        return <Cell*>self.distinct.data + self.starts[variable]
