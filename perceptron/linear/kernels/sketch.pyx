"""The sketch: the Hessian of the loss, with the dense features hashed into a few slots. ../overlap.py reads it."""

from libc.math cimport copysign, fabs, sqrt

SLOT_COUNT = SLOTS

cdef enum:
    SWEEPS = 8  # each about doubles the number of right digits


def trace(const double[::1] sketch):
    """Returns the sum of its eigenvalues if the intercept cannot move."""
    if len(sketch) != SKETCH_SIZE:
        raise ValueError("the sketch is not whole")
    return sum([sketch[i * (i + 3) // 2] for i in range(SLOTS)])


def eigenvalues(const double[::1] sketch):
    """Returns those of what is left of the sketch if the intercept is free to move, by Jacobi's method."""
    if len(sketch) != SKETCH_SIZE:
        raise ValueError("the sketch is not whole")
    cdef const double* intercept = &sketch[SKETCH_SIZE - SLOTS - 1]
    cdef double inverse = 1 / intercept[INTERCEPT] if intercept[INTERCEPT] else 0
    cdef double[SLOTS][SLOTS] matrix
    cdef size_t i, j
    for i in range(SLOTS):
        for j in range(i + 1):
            matrix[i][j] = matrix[j][i] = sketch[i * (i + 1) // 2 + j] - intercept[i] * intercept[j] * inverse
    for _ in range(SWEEPS):
        for i in range(SLOTS):
            for j in range(i):
                if matrix[i][j]:
                    rotate(matrix, i, j)
    return [max(matrix[i][i], 0) for i in range(SLOTS)]


cdef inline void rotate(double[SLOTS][SLOTS] matrix, size_t i, size_t j) noexcept nogil:
    """Turns two axes so that the entry between them becomes 0."""
    cdef double ratio = (matrix[j][j] - matrix[i][i]) / (2 * matrix[i][j])
    cdef double tangent = copysign(1, ratio) / (fabs(ratio) + sqrt(ratio * ratio + 1))
    cdef double cosine = 1 / sqrt(tangent * tangent + 1), sine = tangent * cosine
    cdef size_t k
    for k in range(SLOTS):
        matrix[k][i], matrix[k][j] = cosine * matrix[k][i] - sine * matrix[k][j], sine * matrix[k][i] + cosine * matrix[k][j]
    for k in range(SLOTS):
        matrix[i][k], matrix[j][k] = cosine * matrix[i][k] - sine * matrix[j][k], sine * matrix[i][k] + cosine * matrix[j][k]
