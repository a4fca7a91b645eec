"""One pass over the rows of an array, which would take NumPy three."""

from cython cimport floating

cdef extern from "arrays.h" nogil:
    void survey(const void* rows, size_t count, size_t width, double* sums, void* least, void* most)


def survey_columns(const floating[:, ::1] rows, double[::1] sums, floating[::1] least, floating[::1] most):
    """Adds to each column's sum, and widens its range. A NaN spoils the sum, and leaves the range alone."""
    if not rows.shape[1] == len(sums) == len(least) == len(most):
        raise ValueError("the arrays' shapes do not agree")
    with nogil:
        survey(&rows[0, 0], rows.shape[0], rows.shape[1], &sums[0], &least[0], &most[0])
