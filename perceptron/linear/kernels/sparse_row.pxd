"""The features of one example, in a form that the compiler can keep in registers."""

from libc.stdint cimport uint32_t

from perceptron.data.kernels.examples cimport Examples

cdef struct SparseRow:
    const uint32_t* features  # [length]: local ids
    const float* values       # [length]; NULL when all are 1
    size_t length


cdef inline SparseRow sparse_row(Examples examples, size_t example) noexcept nogil:
    cdef size_t start = examples.offsets[example]
    cdef size_t end = examples.offsets[example + 1]
    cdef const float* values = examples.values + start if examples.values else NULL
    return SparseRow(examples.features + start, values, end - start)


cdef inline float value_at(SparseRow row, size_t i) noexcept nogil:
    return row.values[i] if row.values else <float>1
