"""The two layouts of a linear model's weights, and the conversions between them.

The sparse layout is that of model files: ascending 64-bit cells, and arrays that have a number for each cell. A cell
says which weight that number is:

    bits 32 to 63    the row, which is the position of the feature in the model's keys
    bits 16 to 31    the previous label plus 1 for a weight of a pair of labels, or 0 for a weight of one label
    bits 0 to 15     the label

The low 32 bits together are the cell's column.

The dense layout is that of logistic regression while it trains: an array of [features, width]. With two labels only
the second has weights, so the width is 1.
"""

from perceptron.core.kernels.buffers cimport NONE, Buffer
from perceptron.core.kernels.search cimport seek

from perceptron.core.kernels.buffers import zeros


cpdef size_t width_for(size_t label_count, bint are_independent=False):
    """Returns how many weights a feature has in the dense layout. Of two labels that exclude each other, one has none."""
    return 1 if label_count == 2 and not are_independent else label_count


def pack_cells(const uint32_t[::1] rows, const uint32_t[::1] previous_labels, const uint32_t[::1] labels):
    """Returns the cells with these parts. The previous label of a weight of one label is MISSING."""
    if not len(rows) == len(previous_labels) == len(labels):
        raise ValueError("the rows and the labels differ in length")
    result = zeros("Q", len(rows))
    cdef uint64_t[::1] cells = result
    cdef Py_ssize_t i
    with nogil:
        for i in range(len(rows)):
            if labels[i] > LABEL_MASK or (previous_labels[i] != NONE and previous_labels[i] >= LABEL_MASK):
                raise ValueError("a label is too large for a cell")
            if previous_labels[i] == NONE:
                cells[i] = make_cell(rows[i], labels[i])
            else:
                cells[i] = make_cell(rows[i], pair_column(previous_labels[i], labels[i]))
    return result


def unpack_cells(const uint64_t[::1] cells):
    """Returns (rows, previous labels, labels). The previous label of a weight of one label is MISSING."""
    cdef uint32_t[::1] rows = zeros("I", len(cells))
    cdef uint32_t[::1] previous_labels = zeros("I", len(cells))
    cdef uint32_t[::1] labels = zeros("I", len(cells))
    cdef Py_ssize_t i
    with nogil:
        for i in range(len(cells)):
            rows[i] = row_of(cells[i])
            previous_labels[i] = previous_label_of(column_of(cells[i]))
            labels[i] = label_of(column_of(cells[i]))
    return rows.base, previous_labels.base, labels.base


def check_cells(const uint64_t[::1] cells, size_t feature_count, size_t label_count, bint allow_pairs):
    """Raises ValueError unless the cells strictly ascend, and each is a weight that such a model can have."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(len(cells)):
            if i > 0 and cells[i] <= cells[i - 1]:
                raise ValueError("the weights are out of order")
            check_cell(cells[i], feature_count, label_count, allow_pairs)


cdef inline int check_cell(uint64_t cell, size_t feature_count, size_t label_count, bint allow_pairs) except -1 nogil:
    if row_of(cell) >= feature_count:
        raise ValueError("a weight belongs to a feature that the model lacks")
    if is_pair(column_of(cell)) and not allow_pairs:
        raise ValueError("a weight belongs to a pair of labels, which this model cannot have")
    if not fits_labels(column_of(cell), label_count):
        raise ValueError("a weight belongs to a label that the model lacks")
    return 0


def drop_unused_rows(const uint64_t[::1] keys, const uint64_t[::1] cells):
    """Returns the keys of the rows that have a cell, and the cells with their rows renumbered to match."""
    cdef Buffer kept_keys = Buffer(8 * len(keys))
    cdef Buffer new_cells = Buffer(8 * len(cells))
    cdef size_t row, kept_count = 0, key_count = len(keys)
    cdef Py_ssize_t i
    with nogil:
        for i in range(len(cells)):
            row = row_of(cells[i])
            if i == 0 or row != row_of(cells[i - 1]):
                if row >= key_count:
                    raise ValueError("a weight belongs to a feature that the model lacks")
                kept_keys.append64(keys[row])
                kept_count += 1
            new_cells.append64(make_cell(kept_count - 1, column_of(cells[i])))
    return kept_keys.view("Q"), new_cells.view("Q")


def lowest_cell(uint32_t row):
    """Returns the number that this row's cells start from. Adding it to a cell moves that down by so many rows."""
    return make_cell(row, 0)


def cells_in_rows(const uint64_t[::1] cells, const uint32_t[::1] rows):
    """Returns the cells of these ascending rows, numbered by their places in `rows`, and where each was in `cells`."""
    cdef Buffer taken = Buffer(8 * len(cells)), positions = Buffer(4 * len(cells))
    cdef size_t i, at = 0, count = len(cells)
    with nogil:
        for i in range(<size_t>len(rows)):
            if rows[i] == NONE:
                continue
            at = seek(&cells[0], at, count, make_cell(rows[i], 0))
            while at < count and row_of(cells[at]) == rows[i]:
                taken.append64(make_cell(i, column_of(cells[at])))
                positions.append32(at)
                at += 1
    return taken.view("Q"), positions.view("I")


def renumber_cells(const uint64_t[::1] cells, const uint32_t[::1] new_rows, size_t first):
    """Returns the cells with new numbers for their rows. `new_rows` has those of the rows from `first` on."""
    cdef Buffer renumbered = Buffer(8 * len(cells))
    cdef size_t i, place, limit = len(new_rows)
    with nogil:
        for i in range(<size_t>len(cells)):
            place = row_of(cells[i]) - first
            if place >= limit or new_rows[place] == NONE:
                raise ValueError("a row has no new number")
            renumbered.append64(make_cell(new_rows[place], column_of(cells[i])))
    return renumbered.view("Q")


def dense_column(
    const uint64_t[::1] cells, const float[::1] values, size_t feature_count, size_t label_count, bint are_independent=False
):
    """Returns the values of the cells in the dense layout."""
    if len(cells) != len(values):
        raise ValueError("the cells and their values differ in length")
    cdef size_t row, label, width = width_for(label_count, are_independent)
    result = zeros("f", feature_count * width)
    cdef float[::1] dense = result
    cdef Py_ssize_t i
    with nogil:
        for i in range(len(cells)):
            row = row_of(cells[i])
            label = column_of(cells[i])
            if row >= feature_count or label >= label_count:
                raise ValueError("a weight belongs to a feature or a label that the model lacks")
            if label_count == width:
                dense[row * width + label] = values[i]
            elif label == 1:
                dense[row] += values[i]
            else:  # A weight for the first label counts against the second.
                dense[row] -= values[i]
    return result


def sparse_columns(list columns, size_t label_count, bint are_independent=False):
    """Takes arrays in the dense layout. Returns the cells where any of them is not 0, and each one's values there."""
    cdef size_t at, size = len(columns[0]), width = width_for(label_count, are_independent)
    if any(len(each) != size for each in columns) or (size > 0 and width == 0):
        raise ValueError("the columns do not all have the shape [features, width]")
    cdef unsigned char[::1] is_used = zeros("B", size)
    for column in columns:
        mark_nonzero(column, is_used)
    cdef Buffer cells = Buffer(8 * size)
    for at in range(size):
        if not is_used[at]:
            continue
        if label_count != width:
            cells.append64(make_cell(at, 1))
        else:
            cells.append64(make_cell(at // width, at % width))
    return cells.view("Q"), [used_values(column, is_used) for column in columns]


cdef void mark_nonzero(const float[::1] column, unsigned char[::1] is_used) noexcept:
    cdef Py_ssize_t at
    for at in range(len(column)):
        is_used[at] |= column[at] != 0


cdef used_values(const float[::1] column, const unsigned char[::1] is_used):
    cdef Buffer values = Buffer(4 * len(column))
    cdef Py_ssize_t at
    for at in range(len(column)):
        if is_used[at]:
            values.append_float(column[at])
    return values.view("f")
