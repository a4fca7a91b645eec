"""The penalty on the weights, as SVRG needs it."""

cimport cython
from libc.math cimport ldexp
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy, memset

cdef extern from *:
    ctypedef unsigned long long uint128 "unsigned __int128"

cdef enum:
    # An exact sum of doubles has a limb for each run of this many exponents. It is read out in pieces of as many bits.
    LIMB_BITS = 32
    LIMB_COUNT = 2048 // LIMB_BITS


@cython.final
cdef class Penalty:
    """For each weight w it is (l2 + stiffness) * (w - centre)^2 / 2 + l1 * |w|.

    Stiffnesses and centres are the memory of older data, or None. The weights in the slice `free` have no l1 or l2.
    """

    def __init__(self, float l1, float l2, free, stiffnesses, centres):
        self.strengths = Strengths(l1, l2)
        self.first_free, self.end_free = free.start, free.stop
        self.has_memory = centres is not None
        if self.has_memory:
            if len(stiffnesses) != len(centres):
                raise ValueError("the stiffnesses and the centres differ in length")
            self.stiffnesses, self.centres = stiffnesses, centres

    def terms(self, const float[::1] weights):
        """Returns a few numbers whose sum is exactly that of the finite weights' penalties.

        Nothing is rounded, so the total does not depend on how the weights are divided among jobs.
        """
        if self.has_memory and len(weights) != len(self.centres):
            raise ValueError("the weights and the memory differ in length")
        cdef uint128 limbs[LIMB_COUNT]
        cdef uint64_t bits, exponent, mantissa, hidden_bit = 1ULL << 52
        cdef double penalty
        cdef Py_ssize_t i
        cdef int limb, shift
        memset(limbs, 0, sizeof(limbs))
        with nogil:
            for i in range(len(weights)):
                penalty = self.value_at(i, weights[i])
                memcpy(&bits, &penalty, sizeof(bits))  # its value is mantissa * 2 ** (exponent - 1075)
                exponent = bits >> 52 & 2047
                mantissa = bits & (hidden_bit - 1) | hidden_bit if 0 < exponent < 2047 else 0
                limbs[exponent // LIMB_BITS] += <uint128>mantissa << exponent % LIMB_BITS
        terms = []
        for limb in range(LIMB_COUNT):
            for shift in range(0, 128, LIMB_BITS):
                if <uint32_t>(limbs[limb] >> shift):
                    terms.append(ldexp(<uint32_t>(limbs[limb] >> shift), limb * LIMB_BITS + shift - 1075))
        return terms
