cimport cython
from libc.stdint cimport uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.data.kernels.examples cimport Examples

# A variable's value in one row.
cdef union Value:
    float number    # NaN if it is missing
    uint32_t level  # of a category: the position of its feature in the model's keys, or NONE


cdef inline bint is_missing(float number) noexcept nogil:
    return number != number


cdef inline uint64_t sort_key(Value value, bint is_category) noexcept nogil:
    """Returns a 32-bit number that sorts as the value does, with a missing one first."""
    if is_category:
        return value.level
    if is_missing(value.number):
        return 0
    # A float's bits sort as it does, once all bits of a negative one are flipped, and the sign bit of a positive one.
    cdef bint is_negative = value.level >> 31
    return value.level ^ (0xFFFFFFFFU if is_negative else 0x80000000U)


@cython.final
cdef class Rows:
    cdef Examples examples
    cdef bint is_table
    cdef const uint64_t[::1] column_keys  # [variables] for a table, and else empty
    cdef uint64_t[::1] keys               # [features], by local id
    cdef uint32_t[::1] model_rows         # [features], by local id: the position in the model's keys, or NONE

    cdef int check_variables(self, size_t variable_count) except -1
    cdef void write(self, size_t example, Value* values, size_t stride) noexcept nogil
    cdef void erase(self, size_t example, Value* values) noexcept nogil
    cdef uint64_t digest(self, size_t example) noexcept nogil


@cython.final
cdef class Columns:
    cdef readonly size_t row_count, variable_count
    cdef readonly object labels           # uint32 [rows]
    cdef readonly object weights          # float [rows]
    cdef readonly object targets          # float [rows], from -1 to 1; empty unless the labels are numbers
    cdef readonly object varying          # uint32: the variables that have more than one value
    cdef const uint64_t[::1] column_keys  # [variables] for a table, and else empty
    cdef Buffer memory
    cdef uint32_t* codes                  # [variables, rows]: the rank of each value; a missing one ranks first
    cdef Buffer distinct                  # Value: each variable's distinct values, in order of code
    cdef uint64_t[::1] starts             # [variables + 1]: where each variable's values start in `distinct`
    cdef unsigned char[::1] has_missing   # [variables]

    cdef inline bint is_category(self, size_t variable) noexcept nogil:
        return self.column_keys.shape[0] and self.column_keys[variable] == 0

    cdef inline size_t code_count(self, size_t variable) noexcept nogil:
        return self.starts[variable + 1] - self.starts[variable]

    cdef inline const uint32_t* column(self, size_t variable) noexcept nogil:
        """Returns the variable's code in each row."""
        return self.codes + variable * self.row_count

    cdef inline const Value* values(self, size_t variable) noexcept nogil:
        """Returns the variable's value for each code."""
        return <Value*>self.distinct.data + self.starts[variable]
