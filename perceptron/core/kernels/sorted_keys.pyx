"""Sparse tables: ascending 64-bit keys, each with a row of floats."""

from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset

from perceptron.core.kernels.buffers cimport NONE, Buffer, prefetch
from perceptron.core.kernels.search cimport seek

from perceptron.core.kernels.buffers import zeros

MISSING = NONE

cdef enum:
    WINDOW_FLOATS = 4096
    ROWS_AHEAD = 16  # how far prefetching looks

ctypedef fused Value:
    float
    double
    uint32_t

cdef packed struct Entry:
    uint64_t key
    uint32_t origin

cdef struct Cursor:  # the part of a table that is still to be added
    const uint32_t* row
    const uint32_t* end
    const float* values


cdef int compare_keys(const void* first, const void* second) noexcept nogil:
    cdef uint64_t a = (<Entry*>first).key, b = (<Entry*>second).key
    if a == b:
        return 0
    return 1 if a > b else -1


def sort_keys(const uint64_t[::1] keys):
    """Sorts distinct keys, and returns them with the position that each came from.

    This is a bucket sort by the high bits. It takes linear time for evenly spread keys, which hashes are.
    """
    cdef size_t i, at, start = 0, count = len(keys)
    sorted_keys = zeros("Q", count)
    origins = zeros("I", count)
    cdef uint64_t[::1] out_keys = sorted_keys
    cdef uint32_t[::1] out_origins = origins
    # [buckets + 1]: where each bucket starts, and once it is filled, where it ends.
    cdef uint32_t[::1] ends = zeros("I", count // 2 + 3)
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
            if ends[i] - start > 64:  # too many for the insertion sort below
                qsort(entries + start, ends[i] - start, sizeof(Entry), compare_keys)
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
    """Returns the position in `keys` of each wanted key, or MISSING. Both arrays must ascend."""
    result = zeros("I", len(wanted))
    cdef uint32_t[::1] positions = result
    cdef size_t i, at = 0, count = len(keys)
    with nogil:
        for i in range(<size_t>len(wanted)):
            at = seek(&keys[0], at, count, wanted[i])
            positions[i] = at if at < count and keys[at] == wanted[i] else NONE
    return result


def add_tables(tables, size_t width):
    """Returns the sum of (keys, values) tables, where a missing key counts as zeros. The order of sums is fixed."""
    if len(tables) == 1:
        return tables[0]
    half = len(tables) // 2
    return _add_pair(*add_tables(tables[:half], width), *add_tables(tables[half:], width), width)


def _add_pair(
    const uint64_t[::1] left_keys, const float[::1] left, const uint64_t[::1] right_keys, const float[::1] right,
    size_t width,
):
    """Merges two tables, whose values are [keys, width], and adds the rows of the keys that both have."""
    cdef size_t left_count = len(left_keys), right_count = len(right_keys)
    cdef Buffer keys = Buffer(sizeof(uint64_t) * (left_count + right_count))
    cdef Buffer values = Buffer(sizeof(float) * (len(left) + len(right)))
    cdef uint64_t* out_keys = <uint64_t*>keys.data
    cdef float* out = <float*>values.data
    cdef const float[::1] zero_row = zeros("f", width)
    # For speed, booleans serve as indices and steps: a branch on which side is next would often be mispredicted.
    cdef const float* left_choice[2]
    cdef const float* right_choice[2]
    left_choice[0] = right_choice[0] = &zero_row[0]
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
        keys.size = sizeof(uint64_t) * count
        values.size = sizeof(float) * width * count
        keys.append(&left_keys[i], sizeof(uint64_t) * (left_count - i))
        values.append(&left[i * width], sizeof(float) * width * (left_count - i))
        keys.append(&right_keys[j], sizeof(uint64_t) * (right_count - j))
        values.append(&right[j * width], sizeof(float) * width * (right_count - j))
    return keys.view("Q"), values.view("f")


def add_rows(tables):
    """Returns the sum of (rows, values) tables, whose ascending 32-bit rows lie close together, as a model's do.

    One pass adds them, in their order, a window of rows at a time. The window stays in the nearest cache.
    """
    tables = [(rows, values) for rows, values in tables if len(rows)]
    if not tables:
        return zeros("I", 0), zeros("f", 0)
    cdef size_t width = len(tables[0][1]) // len(tables[0][0])
    cdef size_t window_rows = WINDOW_FLOATS // width + 1
    cdef size_t first, i, row, column
    cdef size_t count = 0, table_count = len(tables), limit = 0, capacity = 0
    cdef Buffer memory = Buffer()
    cdef Cursor* cursors = <Cursor*>memory.extend(table_count * sizeof(Cursor))
    cdef const uint32_t[::1] rows
    cdef const float[::1] values
    for table, (rows, values) in enumerate(tables):
        cursors[table] = Cursor(&rows[0], &rows[0] + len(rows), &values[0])
        limit = max(limit, <size_t>rows[len(rows) - 1] + 1)
        capacity += len(rows)
    capacity = min(capacity, limit) + 1  # one more, since a row is written before it is known to be kept
    cdef Buffer kept = Buffer(sizeof(uint32_t) * capacity)
    cdef Buffer sums = Buffer(sizeof(float) * capacity * width)
    cdef float[::1] window = zeros("f", window_rows * width)
    cdef unsigned char[::1] seen = zeros("B", window_rows)
    with nogil:
        first = 0
        while first < limit:
            for i in range(table_count):
                if width == 3:  # of a binary logistic model; a constant unrolls the loop
                    add_to_window(cursors + i, &window[0], &seen[0], first, first + window_rows, 3)
                else:
                    add_to_window(cursors + i, &window[0], &seen[0], first, first + window_rows, width)
            for row in range(window_rows):
                (<uint32_t*>kept.data)[count] = first + row
                for column in range(width):
                    (<float*>sums.data)[count * width + column] = window[row * width + column]
                count += seen[row]  # for speed, no branch: the next row overwrites one that no table has
            memset(&window[0], 0, sizeof(float) * window_rows * width)
            memset(&seen[0], 0, window_rows)
            first += window_rows
    kept.size = sizeof(uint32_t) * count
    sums.size = sizeof(float) * count * width
    return kept.view("I"), sums.view("f")


cdef inline void add_to_window(
    Cursor* cursor, float* window, unsigned char* seen, size_t first, size_t limit, size_t width
) noexcept nogil:
    """Adds a table's rows from `first` up to `limit` to the window, and moves its cursor past them."""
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
    """Returns (keys, counts) without the keys whose count is below `least`."""
    cdef Buffer kept_keys = Buffer(sizeof(uint64_t) * len(keys))
    cdef Buffer kept_counts = Buffer(sizeof(float) * len(keys))
    cdef Py_ssize_t i
    with nogil:
        for i in range(len(keys)):
            if counts[i] >= least:
                kept_keys.append64(keys[i])
                kept_counts.append_float(counts[i])
    return kept_keys.view("Q"), kept_counts.view("f")


def take_rows(values, const uint32_t[::1] rows, size_t width=1):
    """Returns these rows of `values`, which is [all rows, width]. A row that is MISSING gets zeros."""
    # Cython could choose the type itself, but it imports NumPy to do so, which takes longer than most jobs.
    typecode = memoryview(values).format
    if typecode == "f":
        return taken_rows[float](values, rows, width)
    return taken_rows[double](values, rows, width) if typecode == "d" else taken_rows[uint32_t](values, rows, width)


cdef taken_rows(const Value[::1] values, const uint32_t[::1] rows, size_t width):
    cdef size_t i, count = len(rows), limit = len(values) // width if width else 0
    cdef Buffer result = Buffer()
    cdef Value* taken = <Value*>result.extend(sizeof(Value) * count * width)
    with nogil:
        if width == 1:  # as in a binary model; without the inner loop it is much faster
            for i in range(count):
                taken[i] = values[rows[i]] if rows[i] < limit else 0
        else:
            for i in range(count):
                if i + ROWS_AHEAD < count and rows[i + ROWS_AHEAD] < limit:
                    prefetch(&values[rows[i + ROWS_AHEAD] * width])
                if rows[i] < limit:
                    memcpy(taken + i * width, &values[rows[i] * width], width * sizeof(Value))
                else:
                    memset(taken + i * width, 0, width * sizeof(Value))
    return result.view("f" if Value is float else "d" if Value is double else "I")


def united_rows(list row_lists, size_t row_count):
    """Returns the rows that are in any of the lists, ascending, and each list as positions among those.

    MISSING stays as it is.
    """
    cdef uint32_t[::1] positions, position_of = zeros("I", row_count)  # at first 1 for a row that is used
    cdef const uint32_t[::1] rows
    cdef Buffer united = Buffer()
    cdef size_t i
    for rows in row_lists:
        with nogil:
            for i in range(<size_t>len(rows)):
                if rows[i] < row_count:
                    position_of[rows[i]] = 1
    with nogil:
        for i in range(row_count):
            if position_of[i]:
                position_of[i] = united.size // 4
                united.append32(i)
    position_lists = []
    for rows in row_lists:
        positions = zeros("I", len(rows))
        with nogil:
            for i in range(<size_t>len(rows)):
                positions[i] = position_of[rows[i]] if rows[i] < row_count else NONE
        position_lists.append(positions.base)
    return united.view("I"), position_lists


def put_rows(uint32_t[::1] target, const uint32_t[::1] rows, const uint32_t[::1] values):
    """Sets target[rows[i]] to values[i], unless the row is MISSING."""
    if len(rows) != len(values):
        raise ValueError("there must be a value for each row")
    cdef size_t i, limit = len(target)
    with nogil:
        for i in range(<size_t>len(rows)):
            if rows[i] < limit:
                target[rows[i]] = values[i]


def renumber(const uint32_t[::1] rows, const uint32_t[::1] new_rows, size_t first):
    """Returns the new number of each row. `new_rows` has those of the rows from `first` on."""
    cdef size_t i, count = len(rows), limit = len(new_rows)
    cdef Buffer result = Buffer()
    cdef uint32_t* renumbered = <uint32_t*>result.extend(sizeof(uint32_t) * count)
    with nogil:
        for i in range(count):
            if rows[i] - first >= limit or new_rows[rows[i] - first] == NONE:
                raise ValueError("a row has no new number")
            renumbered[i] = new_rows[rows[i] - first]
    return result.view("I")


def own_positions(size_t count, const uint32_t[::1] rows=None):
    """Returns the numbers below `count`, with MISSING wherever `rows` has it."""
    if rows is not None and <size_t>len(rows) != count:
        raise ValueError("there must be a row for each position")
    cdef Buffer result = Buffer()
    cdef uint32_t* positions = <uint32_t*>result.extend(sizeof(uint32_t) * count)
    cdef size_t i
    for i in range(count):
        positions[i] = i
    if rows is not None:
        for i in range(count):
            if rows[i] == NONE:
                positions[i] = NONE
    return result.view("I")
