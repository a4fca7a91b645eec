from libc.stdint cimport uint64_t


cdef inline size_t seek(const uint64_t* keys, size_t at, size_t count, uint64_t wanted) noexcept nogil:
    """Returns the first position from `at` on whose key is not below `wanted`, or `count` if there is none.

    This is an exponential search, so it is quick when that position is near.
    """
    cdef size_t step = 8, i, below = 0
    while at + step <= count and keys[at + step - 1] < wanted:
        at += step
        step *= 2
    while step > 8:
        step //= 2
        if at + step <= count and keys[at + step - 1] < wanted:
            at += step
    if at + 8 <= count:
        for i in range(8):
            below += keys[at + i] < wanted  # a boolean as a number, for speed: no branch to mispredict
        return at + below
    while at < count and keys[at] < wanted:
        at += 1
    return at
