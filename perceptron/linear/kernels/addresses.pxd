from libc.stdint cimport uint32_t, uint64_t

# Model files hold cells, so these can never change. addresses.pyx describes them.
cdef enum:
    COLUMN_BITS = 32
    LABEL_BITS = 16
    LABEL_MASK = 0xFFFF


cdef inline uint64_t make_cell(uint32_t row, uint32_t column) noexcept nogil:
    return <uint64_t>row << COLUMN_BITS | column


cdef inline uint32_t row_of(uint64_t cell) noexcept nogil:
    return cell >> COLUMN_BITS


cdef inline uint32_t column_of(uint64_t cell) noexcept nogil:
    return <uint32_t>cell


cdef inline uint32_t pair_column(uint32_t previous, uint32_t label) noexcept nogil:
    """Returns the column of a pair of labels. The column of a single label is the label itself."""
    return (previous + 1) << LABEL_BITS | label


cdef inline bint is_pair(uint32_t column) noexcept nogil:
    return column > LABEL_MASK


cdef inline uint32_t label_of(uint32_t column) noexcept nogil:
    return column & LABEL_MASK


cdef inline uint32_t previous_label_of(uint32_t column) noexcept nogil:
    """Returns NONE if the column is that of a single label."""
    return (column >> LABEL_BITS) - 1


cdef inline bint fits_labels(uint32_t column, size_t label_count) noexcept nogil:
    """Says whether a model with this many labels has the label, or both labels, of the column."""
    if is_pair(column) and previous_label_of(column) >= label_count:
        return False
    return label_of(column) < label_count
