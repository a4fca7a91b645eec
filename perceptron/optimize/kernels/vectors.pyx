"""Arithmetic on vectors of doubles that rounds alike on every processor, which BLAS does not.

Ranks on different hosts must get the same numbers, or they would take different branches.
"""

cdef enum:
    LANES = 8

# The history of L-BFGS is held in single precision.
ctypedef fused Number:
    double
    float


def dot(const double[::1] first, const Number[::1] second):
    """Returns the dot product, summed in one fixed order."""
    if len(first) != len(second):
        raise ValueError("the vectors differ in length")
    cdef double sums[LANES]
    cdef size_t i, k, count = len(first)
    with nogil:
        for k in range(LANES):
            sums[k] = 0
        for i in range(count // LANES):
            for k in range(LANES):
                sums[k] += first[i * LANES + k] * second[i * LANES + k]
        for i in range(count // LANES * LANES, count):
            sums[0] += first[i] * second[i]
    return sum(sums)


def add_scaled(double[::1] total, double factor, const Number[::1] vector):
    """Adds `factor` times the vector to `total`, in place."""
    if len(total) != len(vector):
        raise ValueError("the vectors differ in length")
    cdef Py_ssize_t i
    with nogil:
        for i in range(len(total)):
            total[i] += factor * vector[i]
