"""Arithmetic on vectors of doubles that rounds alike on every processor, which BLAS does not.

Ranks on different hosts must get the same numbers, or they would take different branches.
"""

from libc.math cimport sqrt

from perceptron.core.kernels.buffers import array_of

cdef enum:
    LANES = 8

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


def factorise(double[:, ::1] matrix, double least_pivot):
    """Returns the pivots of a Cholesky factorisation, which takes the largest each time and stops at `least_pivot`.

    The symmetric matrix gives way to its factor: column k belongs to the k-th pivot, and rows stay where they are.
    """
    cdef size_t row, k, pivot, size = matrix.shape[0]
    if <size_t>matrix.shape[1] != size:
        raise ValueError("the matrix is not square")
    cdef const double[:, ::1] original = matrix.copy()
    cdef double[::1] remaining = array_of("d", [matrix[row, row] for row in range(size)])
    cdef double root
    matrix[:, :] = 0
    pivots = []
    for k in range(size):
        pivot = 0
        for row in range(size):
            if remaining[row] > remaining[pivot]:
                pivot = row
        if not remaining[pivot] > least_pivot:
            break
        pivots.append(pivot)
        matrix[pivot, k] = root = sqrt(remaining[pivot])
        remaining[pivot] = 0
        with nogil:
            for row in range(size):
                if remaining[row] > least_pivot:  # no other row can become a pivot
                    matrix[row, k] = (original[pivot, row] - ordered_dot(&matrix[row, 0], &matrix[pivot, 0], k)) / root
                    remaining[row] -= matrix[row, k] * matrix[row, k]
    return pivots
