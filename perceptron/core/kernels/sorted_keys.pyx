"""Sparse tables: ascending 64-bit keys, each with a row of floats."""

from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memset

from perceptron.core.kernels.buffers cimport NONE, Buffer
from perceptron.core.kernels.search cimport seek

from perceptron.core.kernels.buffers import zeros

MISSING = NONE

cdef enum:
    WINDOW_FLOATS = 4096

cdef packed struct Entry:
    uint64_t key
    uint32_t origin

cdef struct Cursor:
    const uint32_t* row
    const uint32_t* end
    const float* values


cdef int by_key(const void* first, const void* second) noexcept nogil:
    cdef uint64_t a = (<Entry*>first).key, b = (<Entry*>second).key
    return (a > b) - (a < b)


def sort_keys(const uint64_t[::1] keys):
    """Distinct keys ascending, and where each came from. Linear for evenly spread keys, which hashes are."""
    cdef size_t i, at, start = 0, count = len(keys)
    sorted_keys, origins = zeros("Q", count), zeros("I", count)
    cdef uint64_t[::1] out_keys = sorted_keys
    cdef uint32_t[::1] out_origins = origins, ends = zeros("I", count // 2 + 3)
    cdef Buffer memory = Buffer()
    cdef Entry* entries = <Entry*>memory.extend(count * sizeof(Entry))
    cdef uint64_t largest = 0
    cdef int shift = 0
    with nogil:
        for i in range(count):
            largest = max(largest, keys[i])
        while largest >> shift > count // 2 + 1:
            shift += 1
        for i in range(count):
            ends[(keys[i] >> shift) + 1] += 1
        for i in range(1, <size_t>len(ends)):
            ends[i] += ends[i - 1]
        for i in range(count):
            at = keys[i] >> shift
            entries[ends[at]] = Entry(keys[i], i)
            ends[at] += 1
        for i in range(<size_t>len(ends)):
            if ends[i] - start > 64:
                qsort(entries + start, ends[i] - start, sizeof(Entry), by_key)
            start = ends[i]
        # Each entry is now near its place, so an insertion sort finishes quickly.
        for i in range(count):
            at = i
            while at and out_keys[at - 1] > entries[i].key:
                out_keys[at] = out_keys[at - 1]
                out_origins[at] = out_origins[at - 1]
                at -= 1
            out_keys[at] = entries[i].key
            out_origins[at] = entries[i].origin
    return sorted_keys, origins


def find_keys(const uint64_t[::1] keys, const uint64_t[::1] wanted):
    """The position in `keys` of each wanted key, or MISSING. Both ascend."""
    result = zeros("I", len(wanted))
    cdef uint32_t[::1] positions = result
    cdef size_t i, at = 0, count = len(keys)
    with nogil:
        for i in range(<size_t>len(wanted)):
            at = seek(&keys[0], at, count, wanted[i])
            positions[i] = at if at < count and keys[at] == wanted[i] else NONE
    return result


def add_tables(tables, size_t width):
    """The sum of (keys, values) tables, where a missing key counts as zeros. The order of sums is fixed."""
    if len(tables) == 1:
        return tables[0]
    half = len(tables) // 2
    return _add_pair(*add_tables(tables[:half], width), *add_tables(tables[half:], width), width)


def _add_pair(
    const uint64_t[::1] left_keys, const float[::1] left, const uint64_t[::1] right_keys, const float[::1] right,
    size_t width,
):
    cdef size_t left_count = len(left_keys), right_count = len(right_keys)
    cdef Buffer keys = Buffer(8 * (left_count + right_count)), values = Buffer(4 * (len(left) + len(right)))
    cdef uint64_t* out_keys = <uint64_t*>keys.data
    cdef float* out = <float*>values.data
    cdef const float[::1] nothing = zeros("f", width)
    # Choosing by index instead of by branch: which side is next is as good as random.
    cdef const float* left_choice[2]
    cdef const float* right_choice[2]
    left_choice[0] = right_choice[0] = &nothing[0]
    cdef size_t i = 0, j = 0, count = 0, column
    cdef bint from_left, from_right
    with nogil:
        while i < left_count and j < right_count:
            from_left = left_keys[i] <= right_keys[j]
            from_right = right_keys[j] <= left_keys[i]
            left_choice[1] = &left[i * width]
            right_choice[1] = &right[j * width]
            out_keys[count] = min(left_keys[i], right_keys[j])
            for column in range(width):
                out[count * width + column] = left_choice[from_left][column] + right_choice[from_right][column]
            i += from_left
            j += from_right
            count += 1
        keys.size = 8 * count
        values.size = 4 * width * count
        keys.append(&left_keys[i], 8 * (left_count - i))
        values.append(&left[i * width], 4 * width * (left_count - i))
        keys.append(&right_keys[j], 8 * (right_count - j))
        values.append(&right[j * width], 4 * width * (right_count - j))
    return keys.view("Q"), values.view("f")


def add_rows(tables):
    """The sum of (rows, values) tables, whose ascending 32-bit rows lie close together, as a model's do.

    One pass adds them, in their order, a window of rows at a time. The window stays in the nearest cache.
    """
    tables = [(rows, values) for rows, values in tables if len(rows)]
    if not tables:
        return zeros("I", 0), zeros("f", 0)
    cdef size_t width = len(tables[0][1]) // len(tables[0][0]), span = WINDOW_FLOATS // width + 1
    cdef size_t first, row, column, count = 0, table_count = len(tables), limit = 0, most = 0
    cdef Buffer memory = Buffer()
    cdef Cursor* cursors = <Cursor*>memory.extend(table_count * sizeof(Cursor))
    cdef const uint32_t[::1] rows
    cdef const float[::1] values
    for table, (rows, values) in enumerate(tables):
        cursors[table] = Cursor(&rows[0], &rows[0] + len(rows), &values[0])
        limit, most = max(limit, <size_t>rows[len(rows) - 1] + 1), most + len(rows)
    most = min(most, limit) + 1
    cdef Buffer kept = Buffer(4 * most), sums = Buffer(4 * most * width)
    cdef float[::1] window = zeros("f", span * width)
    cdef unsigned char[::1] seen = zeros("B", span)
    with nogil:
        first = 0
        while first < limit:
            for row in range(table_count):
                if width == 3:  # of a binary logistic model; a constant unrolls the loop
                    add_to_window(cursors + row, &window[0], &seen[0], first, first + span, 3)
                else:
                    add_to_window(cursors + row, &window[0], &seen[0], first, first + span, width)
            for row in range(span):
                (<uint32_t*>kept.data)[count] = first + row
                for column in range(width):
                    (<float*>sums.data)[count * width + column] = window[row * width + column]
                count += seen[row]
            memset(&window[0], 0, 4 * span * width)
            memset(&seen[0], 0, span)
            first += span
    kept.size, sums.size = 4 * count, 4 * count * width
    return kept.view("I"), sums.view("f")


cdef inline void add_to_window(
    Cursor* cursor, float* window, unsigned char* seen, size_t first, size_t limit, size_t width
) noexcept nogil:
    cdef Cursor at = cursor[0]
    cdef size_t row, column
    while at.row < at.end and at.row[0] < limit:
        row = at.row[0] - first
        seen[row] = True
        for column in range(width):
            window[row * width + column] += at.values[column]
        at.row += 1
        at.values += width
    cursor[0] = at


def frequent_keys(const uint64_t[::1] keys, const float[::1] counts, float least):
    """The table without the keys that are counted less than `least`."""
    cdef Buffer kept_keys = Buffer(8 * len(keys)), kept_counts = Buffer(4 * len(keys))
    cdef Py_ssize_t i
    with nogil:
        for i in range(len(keys)):
            if counts[i] >= least:
                kept_keys.append64(keys[i])
                kept_counts.append_float(counts[i])
    return kept_keys.view("Q"), kept_counts.view("f")
