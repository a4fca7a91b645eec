from libc.stdint cimport uint64_t

from perceptron.core.kernels.search cimport seek

cdef enum:
    BANDS = 4  # a feature is added to one slot of each
    BAND_SIZE = 8
    SLOTS = BANDS * BAND_SIZE
    INTERCEPT = SLOTS  # it has one more slot, of its own
    SKETCH_SIZE = (SLOTS + 1) * (SLOTS + 2) // 2  # the lower triangle of the Hessian by the slots


cdef inline void add_to_slots(double* slots, const uint64_t[::1] own_slots, uint64_t key, double value) noexcept nogil:
    """Each of the ascending keys `own_slots` has a slot to itself. Any other key's bits choose slots and signs."""
    cdef size_t band, count = own_slots.shape[0], own = seek(&own_slots[0], 0, count, key) if count else 0
    if own < count and own_slots[own] == key:
        slots[own] += value
        return
    for band in range(BANDS):
        slots[band * BAND_SIZE + key // 2 % BAND_SIZE] += value * (0.5 - key % 2)  # halves keep the sum of squares
        key //= 2 * BAND_SIZE


cdef inline void add_to_sketch(double* sketch, const double* slots, double bend) noexcept nogil:
    cdef size_t i, j
    for i in range(SLOTS + 1):
        for j in range(i + 1):
            sketch[i * (i + 1) // 2 + j] += bend * slots[i] * slots[j]
