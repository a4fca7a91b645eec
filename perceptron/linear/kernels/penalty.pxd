cimport cython
from libc.math cimport fabs

cdef struct Strengths:
    float l1
    float l2


cdef inline float penalised_step(float weight, float step, float gradient, Strengths strengths) noexcept nogil:
    """Returns the weight after a step down a gradient and the penalty. The L1 part takes it no further than 0."""
    weight -= step * (gradient + strengths.l2 * weight)
    if strengths.l1:
        weight -= max(min(weight, step * strengths.l1), -step * strengths.l1)
    return weight


@cython.final
cdef class Penalty:
    cdef Strengths strengths
    cdef size_t first_free, end_free  # the weights of an intercept, which has no strengths
    cdef bint has_memory
    cdef const float[::1] stiffnesses  # [weights]
    cdef const float[::1] centres      # [weights]

    cdef inline Strengths strengths_at(self, size_t at) noexcept nogil:
        return Strengths(0, 0) if self.first_free <= at < self.end_free else self.strengths

    cdef inline double stiffness_at(self, size_t at) noexcept nogil:
        return self.stiffnesses[at] if self.has_memory else 0

    cdef inline double memory_slope(self, size_t at, double weight) noexcept nogil:
        """Returns the part of the penalty's slope that `penalised_step` leaves out."""
        if not self.has_memory:
            return 0
        return self.stiffnesses[at] * (weight - self.centres[at]) - self.strengths_at(at).l2 * self.centres[at]

    cdef inline double value_at(self, size_t at, double weight) noexcept nogil:
        cdef Strengths strengths = self.strengths_at(at)
        cdef double distance = weight - self.centres[at] if self.has_memory else weight
        return (strengths.l2 + self.stiffness_at(at)) * distance * distance / 2 + strengths.l1 * fabs(weight)
