"""The features of `s(x)`. `../splines.py` explains them."""

cdef enum:
    ORDER = 4  # a cubic spline: so many of its B-splines are not 0 at any one place


cdef inline void fill_b_splines(double x, const double* knots, size_t count, size_t piece, double* values) noexcept nogil:
    """Fills in the [ORDER] B-splines from number `piece` on, by the recursion of Cox and de Boor.

    x lies between knots[piece] and the next. The first and the last knot each count ORDER times.
    """
    cdef double left, right, share, carried
    cdef size_t degree, i
    values[0] = 1
    for degree in range(1, ORDER):
        carried = 0
        for i in range(degree):
            left = knots[piece + i + 1 - degree if piece + i + 1 > degree else 0]
            right = knots[min(piece + i + 1, count - 1)]
            share = (x - left) / (right - left)
            values[i], carried = carried + values[i] * (1 - share), values[i] * share
        values[degree] = carried
