cimport cython
from libc.math cimport fabs


@cython.final
cdef class Penalty:
    cdef double l1, l2
    cdef size_t width
    cdef const float[::1] strengths    # [features]
    cdef bint has_memory
    cdef const float[::1] stiffnesses  # [features, width]
    cdef const float[::1] centres      # [features, width]

    cdef int check_size(self, size_t weight_count) except -1

    cdef inline double l1_of(self, size_t row) noexcept nogil:
        return self.l1 * self.strengths[row]

    cdef inline double l2_of(self, size_t row) noexcept nogil:
        return self.l2 * self.strengths[row]

    cdef inline double stiffness_at(self, size_t at) noexcept nogil:
        return self.stiffnesses[at] if self.has_memory else 0

    cdef inline double bend_at(self, size_t row, size_t at) noexcept nogil:
        """Returns the second derivative."""
        return self.l2_of(row) + self.stiffness_at(at)

    cdef inline double distance_at(self, size_t at, double weight) noexcept nogil:
        return weight - self.centres[at] if self.has_memory else weight

    cdef inline double slope_at(self, size_t row, size_t at, double weight) noexcept nogil:
        """Returns the slope of all but the L1 part."""
        return self.bend_at(row, at) * self.distance_at(at, weight)

    cdef inline double memory_slope(self, size_t row, size_t at, double weight) noexcept nogil:
        """Returns the part of that slope that is due to the memory."""
        return self.slope_at(row, at, weight) - self.l2_of(row) * weight if self.has_memory else 0

    cdef inline double value_at(self, size_t row, size_t at, double weight) noexcept nogil:
        return self.slope_at(row, at, weight) * self.distance_at(at, weight) / 2 + self.l1_of(row) * fabs(weight)
