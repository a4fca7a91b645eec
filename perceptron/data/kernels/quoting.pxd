# Where a quoted cell of CSV ends. Finding rows and finding cells must agree on that.

from perceptron.data.kernels.text cimport find, is_blank

cdef enum:
    SHORT_CELL = 8

cdef struct Quoted:
    const char* closing  # its last quote, or the text's end if it is left open
    bint backslashes     # whether a backslash escapes a quote or another backslash in it
    bint doubled         # whether it has a doubled quote


cdef inline Quoted quoted_cell(const char* opening, const char* end, char delimiter, bint backslashes) noexcept nogil:
    """Even without `backslashes`, a backslash is an escape from where a quote after it can mean nothing else."""
    cdef Quoted cell = Quoted(next_quote(opening + 1, end), backslashes, False)
    cdef bint after_backslash
    while cell.closing < end:
        after_backslash = is_after_backslash(cell.closing)
        if after_backslash and not may_follow_quote(cell.closing + 1, end, delimiter):
            cell.backslashes = True
        if after_backslash and cell.backslashes:
            cell.closing = next_quote(cell.closing + 1, end)
        elif cell.closing + 1 < end and cell.closing[1] == c'"':
            cell.doubled = True
            cell.closing = next_quote(cell.closing + 2, end)
        else:
            break
    return cell


cdef inline const char* next_quote(const char* at, const char* end) noexcept nogil:
    """Is like `find`. Most cells end sooner than a call of memchr pays."""
    cdef int i
    if end - at > SHORT_CELL:
        for i in range(SHORT_CELL):
            if at[i] == c'"':
                return at + i
    return find(at, end, c'"')


cdef inline bint is_after_backslash(const char* quote) noexcept nogil:
    """Tells whether an odd number of backslashes come before it. The cell's opening quote ends the search."""
    cdef const char* at = quote
    while (at - 1)[0] == c"\\":
        at -= 1
    return (quote - at) % 2


cdef inline bint may_follow_quote(const char* at, const char* end, char delimiter) noexcept nogil:
    """Tells whether the text doubles the quote before it, or ends the cell."""
    if at < end and at[0] == c'"':
        return True
    while at < end and at[0] != delimiter and is_blank(at[0]):
        at += 1
    return at == end or at[0] == delimiter or at[0] == c"\n"
