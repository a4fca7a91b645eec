"""Aligned, growable memory that Python sees as a memoryview."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from cython cimport floating
from libc.stdint cimport int64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memmove, memset

cdef extern from * nogil:
    """
    #include <sys/mman.h>
    /* Page faults and TLB misses are much of a short job's time. */
    static void prefer_huge_pages(char *start, size_t size) {
    #ifdef MADV_HUGEPAGE
        size_t into_page = (size_t)start % 4096;
        if (size >= 2 << 20) madvise(start - into_page, size + into_page, MADV_HUGEPAGE);
    #endif
    }
    """
    void prefer_huge_pages(char* start, size_t size)

cdef extern from * nogil:
    """
    /* GCC and Clang have different ways to say that AddressSanitizer is on. */
    #if defined(__has_feature)
    #if __has_feature(address_sanitizer)
    #define WITH_ADDRESS_SANITIZER
    #endif
    #endif
    #if defined(__SANITIZE_ADDRESS__) || defined(WITH_ADDRESS_SANITIZER)
    #include <sanitizer/asan_interface.h>
    #define forbid_access(start, size) __asan_poison_memory_region(start, size)
    #else
    #define forbid_access(start, size) ((void)0)
    #endif
    """
    # Has AddressSanitizer report any use of this memory. In an ordinary build it does nothing.
    void forbid_access(char* start, size_t size)

cdef extern from * nogil:
    """
    #ifdef __GLIBC__
    #include <malloc.h>
    static void tune_malloc(void) {
        mallopt(M_MMAP_THRESHOLD, 32 << 20);
        mallopt(M_TRIM_THRESHOLD, 256 << 20);
    }
    static void trim_heap(void) { malloc_trim(0); }
    #else
    static void tune_malloc(void) {}
    static void trim_heap(void) {}
    #endif
    """
    void tune_malloc()
    void trim_heap()

cdef enum:
    ALIGNMENT = 64
    BYTES_WORTH_THE_GIL = 1 << 15  # fewer are copied sooner than another thread gives it back

ITEM_SIZES = {"B": 1, "H": 2, "i": 4, "I": 4, "f": 4, "q": 8, "Q": 8, "l": 8, "L": 8, "d": 8}


@cython.final
cdef class Buffer:
    """A Buffer is an array of bytes that can grow without the GIL. Spare room of SLACK bytes follows it."""

    def __cinit__(self, size_t capacity=0):
        self.reserve(max(capacity, <size_t>ALIGNMENT))

    def __dealloc__(self):
        free(self.allocation)

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.data, self.size, 0, flags)

    cdef int reserve(self, size_t capacity) except -1 nogil:
        """Makes room for `capacity` bytes in all. The contents may move."""
        if capacity <= self.capacity:
            return 0
        cdef size_t old_padding = self.data - self.allocation
        cdef char* allocation = <char*>realloc(self.allocation, capacity + ALIGNMENT + SLACK)
        if allocation == NULL:
            with gil:
                raise MemoryError()
        prefer_huge_pages(allocation, capacity + ALIGNMENT + SLACK)
        cdef size_t padding = -<size_t>allocation % ALIGNMENT  # the distance to the next aligned address
        if padding != old_padding:
            memmove(allocation + padding, allocation + old_padding, self.size)
        self.allocation = allocation
        self.data = allocation + padding
        self.capacity = capacity
        return 0

    cdef char* append_zeros(self, size_t size) except NULL nogil:
        return <char*>memset(self.extend(size), 0, size)

    cdef view(self, str typecode):
        """Returns the contents as a memoryview, without a copy. The buffer must not grow after this."""
        # The padding and the spare capacity would hide a small overrun. Only text is copied in runs of SLACK.
        cdef char* end = self.data + self.size + (SLACK if typecode == "B" else 0)
        forbid_access(self.allocation, self.data - self.allocation)
        forbid_access(end, self.allocation + self.capacity + ALIGNMENT + SLACK - end)
        return memoryview(self).cast(typecode)


def keep_freed_memory():
    """From now on, memory that one job frees serves the next, and so the system need not clear its pages again."""
    tune_malloc()


def return_freed_memory():
    """Gives the system back what is free, for when that lies in holes too small for what is to come."""
    with nogil:
        trim_heap()


def zeros(str typecode, size_t count):
    """Returns an aligned array of `count` zeros, whose `typecode` is as in the struct module."""
    cdef size_t size = count * ITEM_SIZES[typecode]
    cdef Buffer buffer = Buffer(size)
    with nogil:
        buffer.append_zeros(size)
    return buffer.view(typecode)


def uninitialised(size_t size):
    """Returns aligned bytes for something else to fill."""
    cdef Buffer buffer = Buffer(size)
    buffer.extend(size)
    return buffer.view("B")


def array_of(str typecode, items):
    result = zeros(typecode, len(items))
    for i, item in enumerate(items):
        result[i] = item
    return result


def joined(arrays, offsets=None):
    """Returns the arrays, which have one type, as one.

    With `offsets`, they hold positions, and each array's are moved by its offset. MISSING stays as it is.
    """
    typecode = arrays[0].format
    cdef Buffer result = Buffer(sum([array.nbytes for array in arrays]))
    cdef const unsigned char[::1] content
    cdef size_t size, item_size = ITEM_SIZES[typecode]
    cdef int64_t offset
    for number, array in enumerate(arrays):
        if array.itemsize != item_size or (offsets is not None and typecode not in "IQL"):
            raise TypeError("the arrays differ in type, or do not hold positions")
        content, size = array.cast("B"), array.nbytes
        offset = 0 if offsets is None else offsets[number]
        if size < BYTES_WORTH_THE_GIL:
            append_moved(result, &content[0], size, item_size, offset)
        else:
            with nogil:
                append_moved(result, &content[0], size, item_size, offset)
    return result.view(typecode)


cdef int append_moved(
    Buffer result, const unsigned char* content, size_t size, size_t item_size, int64_t offset
) except -1 nogil:
    if offset == 0:
        result.append(content, size)
    elif item_size == sizeof(uint32_t):
        move_narrow(<uint32_t*>result.extend(size), <const uint32_t*>content, size // 4, offset)
    else:
        move_wide(<uint64_t*>result.extend(size), <const uint64_t*>content, size // 8, offset)
    return 0


cdef void move_narrow(uint32_t* moved, const uint32_t* positions, size_t count, int64_t offset) noexcept nogil:
    cdef size_t i
    for i in range(count):
        moved[i] = NONE if positions[i] == NONE else positions[i] + offset


cdef void move_wide(uint64_t* moved, const uint64_t* positions, size_t count, int64_t offset) noexcept nogil:
    cdef size_t i
    for i in range(count):
        moved[i] = positions[i] + offset


def narrowed(const uint64_t[::1] numbers):
    """Returns the low 32 bits of each number."""
    cdef uint32_t[::1] result = zeros("I", len(numbers))
    cdef Py_ssize_t i
    for i in range(len(numbers)):
        result[i] = numbers[i]
    return result.base


def widened(const uint32_t[::1] numbers):
    cdef uint64_t[::1] result = zeros("Q", len(numbers))
    cdef Py_ssize_t i
    for i in range(len(numbers)):
        result[i] = numbers[i]
    return result.base


def are_finite(numbers):
    """Tells whether an array of floats or doubles is free of infinities and NaNs."""
    # Cython could choose the type itself, but it imports NumPy to do so, which takes longer than most jobs.
    return all_finite[float](numbers) if numbers.itemsize == sizeof(float) else all_finite[double](numbers)


cdef bint all_finite(const floating[::1] numbers):
    cdef Py_ssize_t i
    cdef bint finite = True
    with nogil:
        for i in range(len(numbers)):
            # x - x is NaN unless x is finite. For speed there is no branch, so that the loop is vectorised.
            finite &= numbers[i] - numbers[i] == 0
    return finite
