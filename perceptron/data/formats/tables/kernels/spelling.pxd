# One spelling for each value that programs write in several ways. Saved models depend on these rules.
#
# A function that takes `room` may write its result there, and returns any other cell as it is.

from libc.math cimport isfinite
from libc.string cimport memcpy, memmove, memset
from libc.time cimport time_t, tm

from perceptron.data.formats.tables.kernels.cells cimport equals, matches
from perceptron.data.kernels.text cimport Span, is_digit, parse_number

cdef extern from "<time.h>" nogil:
    time_t timegm(tm* time)

cdef enum:
    LONGEST_CELL = 40
    LARGEST_EXPONENT = 22
    ROOM = 64  # enough for the digits of the longest cell, moved by the largest exponent
    DATE_SIZE = 10  # 2024-01-13
    TIME_SIZE = 19  # 2024-01-13 09:30:00


cdef inline Span standard_form(Span cell, char point, char* room) noexcept nogil:
    """Spells a time, or a number with an exponent, in one way."""
    cdef Py_ssize_t size = cell.end - cell.start
    if size < 4 or size > LONGEST_CELL:
        return cell
    if size > DATE_SIZE and cell.start[4] == c"-" and matches(cell.start, cell.end, "0000-00-00"):
        return standard_time(cell, room)
    if cell.start[2] == c":" and matches(cell.start, cell.end, "00:00:00.0"):
        return Span(cell.start, end_without_zeros(cell.start + 8, cell.end))
    if cell.start[size - 2] in b"+-" or cell.start[size - 3] in b"+-":
        return without_exponent(cell, point, room)
    return cell


cdef inline Span without_zero_fraction(Span cell, char point) noexcept nogil:
    """Turns 7.0 into 7, since programs write the code 7 as 7.0 when its column has missing cells."""
    cdef const char* end = cell.end
    while end > cell.start and (end - 1)[0] == c"0":
        end -= 1
    if cell.start + 1 < end < cell.end and (end - 1)[0] == point and isfinite(parse_number(cell, point)):
        cell.end = end - 1
    return cell


cdef inline size_t digit_count(Span cell) noexcept nogil:
    """Returns 0 if the cell has anything else."""
    cdef const char* at = cell.start
    while at < cell.end and is_digit(at[0]):
        at += 1
    return at - cell.start if at == cell.end else 0


cdef inline Span with_code_width(Span cell, size_t width, char* room) noexcept nogil:
    """Adds or drops leading zeros, so that a cell of digits has at least `width`, and no more zeros than that takes."""
    cdef size_t digits = digit_count(cell)
    while digits > width and cell.start[0] == c"0":
        cell.start, digits = cell.start + 1, digits - 1
    if not 0 < digits < width <= ROOM:
        return cell
    memmove(room + width - digits, cell.start, digits)  # the cell may be in the room already
    memset(room, c"0", width - digits)
    return Span(room, room + width)


cdef inline const char* end_without_zeros(const char* point, const char* end) noexcept nogil:
    """Returns where a fraction ends without its last zeros, and without its point if it has nothing else."""
    while end > point + 1 and (end - 1)[0] == c"0":
        end -= 1
    return point if end == point + 1 else end


cdef inline Span without_exponent(Span cell, char point, char* room) noexcept nogil:
    """Turns 1e+05 into 100000, by moving the point. Without a sign, as in 12E3, it is a code and not an exponent."""
    cdef const char* sign = cell.end - (2 if (cell.end - 2)[0] in b"+-" else 3)
    if (sign - 1)[0] not in b"eE" or not isfinite(parse_number(cell, point)):
        return cell
    cdef const char* at = cell.start + (cell.start[0] == c"-")
    if not (c"1" <= at[0] <= c"9" and (at + 2 == sign or at[1] == point)):
        return cell
    cdef Py_ssize_t exponent = <Py_ssize_t>parse_number(Span(sign, cell.end), point)
    if not -LARGEST_EXPONENT <= exponent <= LARGEST_EXPONENT:
        return cell
    memset(room, c"0", ROOM)
    room[0] = c"-" if at > cell.start else c"0"
    cdef char* new_point = room + (at - cell.start) + 1 + max(exponent, 0)
    cdef char* digit = room + (at - cell.start) if exponent >= 0 else new_point - exponent
    while at < sign - 1:
        if is_digit(at[0]):
            digit += digit == new_point
            digit[0] = at[0]
            digit += 1
        at += 1
    new_point[0] = point
    return Span(room, end_without_zeros(new_point, max(digit, new_point + 1)))


cdef inline Span standard_time(Span cell, char* room) noexcept nogil:
    """Turns any ISO 8601 time into 2024-01-13 09:30:00.5, in UTC if it has a zone. Midnight is just its date."""
    cdef const char* at = &cell.start[DATE_SIZE]
    if at[0] not in b" T" or not matches(at + 1, cell.end, "00"):
        return cell
    at += 3
    while at < &cell.start[TIME_SIZE] and matches(at, cell.end, ":00"):
        at += 3
    memcpy(room, b"0000-00-00 00:00:00.", TIME_SIZE + 1)
    if at == &cell.start[TIME_SIZE] and matches(at, cell.end, ".0"):
        at += 1
        while at < cell.end and is_digit(at[0]):
            at += 1
    cdef Py_ssize_t size = at - cell.start
    memcpy(room, cell.start, size)
    room[DATE_SIZE] = c" "
    cdef Span zone = Span(at + matches(at, cell.end, " "), cell.end)
    if not (zone.start == zone.end or equals(zone, "Z", 1) or equals(zone, "UTC", 3) or move_to_utc(room, zone)):
        return cell
    cdef const char* end = end_without_zeros(&room[TIME_SIZE], &room[max(size, TIME_SIZE + 1)])
    cdef const char* date_end = &room[DATE_SIZE]
    if equals(Span(date_end, end), " 00:00:00", 9):
        end = date_end
    return Span(room, end)


cdef inline bint move_to_utc(char* time, Span zone) noexcept nogil:
    """Subtracts a zone such as +01, +0100 or +01:00 from a time. Tells whether it is such a zone."""
    cdef const char* digits = zone.start + 1
    cdef Py_ssize_t size = zone.end - digits
    if zone.start[0] not in b"+-" or not (
        (size == 2 and matches(digits, zone.end, "00"))
        or (size == 4 and matches(digits, zone.end, "0000"))
        or (size == 5 and matches(digits, zone.end, "00:00"))
    ):
        return False
    cdef int minutes = 60 * two_digits(digits) + (two_digits(zone.end - 2) if size > 2 else 0)
    cdef tm parts
    memset(&parts, 0, sizeof(parts))
    parts.tm_year = 100 * two_digits(time) + two_digits(time + 2) - 1900
    parts.tm_mon = two_digits(time + 5) - 1
    parts.tm_mday = two_digits(time + 8)
    parts.tm_hour = two_digits(time + 11)
    parts.tm_min = two_digits(time + 14) + (minutes if zone.start[0] == c"-" else -minutes)
    timegm(&parts)  # which carries the minutes into the other fields
    write_two_digits(time, (parts.tm_year + 1900) // 100)
    write_two_digits(time + 2, parts.tm_year + 1900)
    write_two_digits(time + 5, parts.tm_mon + 1)
    write_two_digits(time + 8, parts.tm_mday)
    write_two_digits(time + 11, parts.tm_hour)
    write_two_digits(time + 14, parts.tm_min)
    return True


cdef inline int two_digits(const char* at) noexcept nogil:
    return 10 * (at[0] - c"0") + at[1] - c"0"


cdef inline void write_two_digits(char* at, unsigned int number) noexcept nogil:
    at[0] = c"0" + number // 10 % 10
    at[1] = c"0" + number % 10
