"""Loops over the rows of a dense matrix that NumPy has no quick form of."""

from cython cimport floating
from libc.stdint cimport int64_t, uint64_t

from perceptron.kernels.hashing cimport xxh64


def survey_columns(const floating[:, ::1] rows, double[::1] sums, floating[::1] least, floating[::1] most):
    """Adds to each column's sum, and widens its range. A NaN spoils the sum, and leaves the range alone."""
    if not rows.shape[1] == len(sums) == len(least) == len(most):
        raise ValueError("the widths differ")
    cdef Py_ssize_t i, j, width = rows.shape[1]
    cdef const floating* row
    cdef double* total = &sums[0]
    cdef floating* low = &least[0]
    cdef floating* high = &most[0]
    cdef floating value
    with nogil:
        for i in range(rows.shape[0]):
            row = &rows[i, 0]
            for j in range(width):
                value = row[j]
                total[j] += value
                low[j] = value if value < low[j] else low[j]
                high[j] = value if value > high[j] else high[j]


def hash_rows(const floating[:, ::1] rows, uint64_t seed, uint64_t[::1] hashes):
    if len(hashes) != rows.shape[0]:
        raise ValueError("the lengths differ")
    cdef Py_ssize_t i
    with nogil:
        for i in range(rows.shape[0]):
            hashes[i] = xxh64(<const char*>&rows[i, 0], rows.shape[1] * sizeof(floating), seed)


def add_by_label(const floating[:, ::1] rows, const int64_t[::1] labels, const floating[::1] weights,
                 double[:, ::1] sums, double[::1] masses):
    """sums[labels[i]] += weights[i] * rows[i], and the same for masses. Labels must index `sums`."""
    if not rows.shape[0] == len(labels) == len(weights) or rows.shape[1] != sums.shape[1]:
        raise ValueError("the shapes differ")
    cdef Py_ssize_t i, j, width = rows.shape[1]
    cdef const floating* row
    cdef double* total
    cdef double weight
    with nogil:
        for i in range(rows.shape[0]):
            row, total, weight = &rows[i, 0], &sums[labels[i], 0], weights[i]
            masses[labels[i]] += weight
            for j in range(width):
                total[j] += weight * row[j]
