"""Functions that give the same bits on every host, as the shards of one round must."""

from libc.math cimport copysign, fabs

cdef extern from "portable_math.h" nogil:
    double portable_exp(double x)
    double portable_log(double x)


cdef inline double sigmoid(double margin) noexcept nogil:
    cdef double odds = portable_exp(-fabs(margin))
    # The numerator is 1 for a positive margin, and else the odds. A branch here could not be predicted.
    return max(odds, copysign(1, margin)) / (1 + odds)


cdef inline double softmax(const double* margins, double* probabilities, size_t count) noexcept nogil:
    """Fills in the probabilities, and returns the log of their normaliser. The two arrays may be the same."""
    cdef double largest = margins[0]
    cdef double total = 0
    cdef size_t k
    for k in range(count):
        largest = max(largest, margins[k])
    for k in range(count):
        probabilities[k] = portable_exp(margins[k] - largest)
        total += probabilities[k]
    for k in range(count):
        probabilities[k] *= 1 / total
    return largest + portable_log(total)
