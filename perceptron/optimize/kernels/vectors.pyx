"""Arithmetic on vectors of doubles that rounds alike on every processor, which BLAS does not.

Ranks on different hosts must get the same numbers, or they would take different branches.
"""

cimport cython
from libc.math cimport sqrt

from perceptron.core.kernels.buffers import joined, zeros

cdef enum:
    LANES = 8

# A variable is taken to repeat others if less than this share of its curvature is its own. Features have single
# precision, whose rounding alone leaves a share of about 1e-15.
cdef double LEAST_PIVOT = 1e-12

# The history of L-BFGS is held in single precision.
ctypedef fused Number:
    double
    float


cdef inline double ordered_dot(const double* first, const Number* second, size_t count) noexcept nogil:
    cdef double sums[LANES]
    cdef double total = 0
    cdef size_t i, k
    for k in range(LANES):
        sums[k] = 0
    for i in range(count // LANES):
        for k in range(LANES):
            sums[k] += first[i * LANES + k] * second[i * LANES + k]
    for i in range(count // LANES * LANES, count):
        sums[0] += first[i] * second[i]
    for k in range(LANES):
        total += sums[k]
    return total


def dot(const double[::1] first, const Number[::1] second):
    """Returns the dot product, summed in one fixed order."""
    if len(first) != len(second):
        raise ValueError("the vectors differ in length")
    cdef double total
    with nogil:
        total = ordered_dot(&first[0], &second[0], first.shape[0])
    return total


def add_scaled(double[::1] total, double factor, const Number[::1] vector):
    """Adds `factor` times the vector to `total`, in place."""
    if len(total) != len(vector):
        raise ValueError("the vectors differ in length")
    cdef Py_ssize_t i
    with nogil:
        for i in range(len(total)):
            total[i] += factor * vector[i]


def between(const float[::1] start, const float[::1] end, double share):
    """Returns the point at this share of the way."""
    if len(start) != len(end):
        raise ValueError("the vectors differ in length")
    cdef float[::1] point = zeros("f", len(start))
    cdef Py_ssize_t i
    with nogil:
        for i in range(len(start)):
            point[i] = start[i] + share * (<double>end[i] - start[i])
    return point.base


@cython.final
cdef class Cholesky:
    """The factorisation of a positive semidefinite matrix, of which only the lower triangle is read.

    Each variable is divided by its one of `scales`. The one with the most curvature of its own is then the next of the
    `pivots`, until the rest repeat those, and have next to none of their own.
    """

    cdef readonly object scales
    cdef readonly list pivots
    cdef double[::1] factor  # [size, size]: column k belongs to the k-th pivot, and rows stay where they are
    cdef size_t size

    def __init__(self, const double[:, ::1] matrix):
        cdef size_t row, k, pivot, size = matrix.shape[0]
        if <size_t>matrix.shape[1] != size:
            raise ValueError("the matrix is not square")
        cdef double[::1] scales = zeros("d", size), remaining = zeros("d", size)
        self.scales, self.pivots, self.factor, self.size = scales.base, [], zeros("d", size * size), size
        cdef double* factor = &self.factor[0]
        cdef double root, entry
        for row in range(size):
            remaining[row] = matrix[row, row] > 0
            scales[row] = sqrt(matrix[row, row]) if remaining[row] else 1
        for k in range(size):
            pivot = 0
            for row in range(size):
                if remaining[row] > remaining[pivot]:
                    pivot = row
            if not remaining[pivot] > LEAST_PIVOT:
                break
            self.pivots.append(pivot)
            factor[pivot * size + k] = root = sqrt(remaining[pivot])
            remaining[pivot] = 0
            with nogil:
                for row in range(size):
                    if remaining[row] > LEAST_PIVOT:  # no other row can become a pivot
                        entry = matrix[max(row, pivot), min(row, pivot)] / scales[row] / scales[pivot]
                        entry = (entry - ordered_dot(factor + row * size, factor + pivot * size, k)) / root
                        factor[row * size + k] = entry
                        remaining[row] -= entry * entry

    def solve(self, const double[::1] vector):
        """Returns a solution of matrix @ solution = vector, with 0 for the variables that are not pivots."""
        if <size_t>len(vector) != self.size:
            raise ValueError("the vector does not fit the matrix")
        cdef const double[::1] scales = self.scales
        cdef double[::1] values = zeros("d", self.size), solution = zeros("d", self.size)
        cdef const double* line
        cdef size_t i, k, pivot
        for k, pivot in enumerate(self.pivots):
            line = &self.factor[pivot * self.size]
            values[k] = (vector[pivot] / scales[pivot] - ordered_dot(line, &values[0], k)) / line[k]
        for k, pivot in reversed(list(enumerate(self.pivots))):
            line = &self.factor[pivot * self.size]
            values[k] /= line[k]
            for i in range(k):
                values[i] -= values[k] * line[i]
            solution[pivot] = values[k] / scales[pivot]
        return solution.base


def sum_of(vectors):
    """Returns their sum, added in this order."""
    cdef double[::1] total = joined(vectors[:1])
    cdef const double[::1] vector
    cdef Py_ssize_t i
    for vector in vectors[1:]:
        if len(vector) != len(total):
            raise ValueError("the vectors differ in length")
        for i in range(len(total)):
            total[i] += vector[i]
    return total.base
