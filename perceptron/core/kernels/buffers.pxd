cimport cython
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

cdef extern from * nogil:
    """
    /* Without the asm, GCC takes a function that only prefetches to have no effect, and drops the calls to it. */
    #define PREFETCH(address) ({ __builtin_prefetch(address); __asm__ volatile(""); })
    """
    void prefetch "PREFETCH"(const void* address)
    # Stands for "no such feature, row or label" in arrays of ids.
    const uint32_t NONE "UINT32_MAX"

cdef enum:
    # Bytes that may be read or written past a buffer's end, so that short copies can have a fixed size.
    SLACK = 16


@cython.final
cdef class Buffer:
    cdef char* data             # aligned to a cache line
    cdef size_t size, capacity  # in bytes
    cdef char* allocation       # what realloc returned; `data` points into it

    cdef int reserve(self, size_t capacity) except -1 nogil
    cdef char* append_zeros(self, size_t size) except NULL nogil
    cdef view(self, str typecode)

    cdef inline char* extend(self, size_t size) except NULL nogil:
        """Adds `size` bytes for the caller to fill. Earlier pointers into the buffer may go stale."""
        if self.size + size > self.capacity:
            self.reserve(max(self.size + size, 2 * self.capacity))
        self.size += size
        return self.data + self.size - size

    cdef inline int append(self, const void* data, size_t size) except -1 nogil:
        memcpy(self.extend(size), data, size)
        return 0

    cdef inline int append32(self, uint32_t number) except -1 nogil:
        return self.append(&number, sizeof(number))

    cdef inline int append64(self, uint64_t number) except -1 nogil:
        return self.append(&number, sizeof(number))

    cdef inline int append_float(self, float number) except -1 nogil:
        return self.append(&number, sizeof(number))
