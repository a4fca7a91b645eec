# Small pieces that every parser needs.

from libc.math cimport NAN
from libc.stdint cimport uint64_t
from libc.string cimport memchr, memcmp

cdef struct Span:  # bytes that something else owns, from `start` up to but not including `end`
    const char* start
    const char* end


cdef inline bint is_blank(char byte) noexcept nogil:
    return byte == c" " or byte == c"\t"


cdef inline bint is_digit(char byte) noexcept nogil:
    return c"0" <= byte <= c"9"


cdef inline const char* find(const char* start, const char* end, char byte) noexcept nogil:
    """Returns the address of the first such byte, or `end` if there is none."""
    cdef const char* found = <const char*>memchr(start, byte, end - start)
    return found if found else end


cdef inline bint starts_with(Span text, const char* prefix, Py_ssize_t size) noexcept nogil:
    return text.end - text.start >= size and text.start[0] == prefix[0] and memcmp(text.start, prefix, size) == 0


cdef inline Span trimmed(const char* start, const char* end) noexcept nogil:
    while start < end and is_blank(start[0]):
        start += 1
    while start < end and is_blank((end - 1)[0]):
        end -= 1
    return Span(start, end)


cdef inline Span next_word(const char* start, const char* end) noexcept nogil:
    """Returns the first run of bytes without a blank. If there is none, it is the empty span at `end`."""
    while start < end and is_blank(start[0]):
        start += 1
    cdef const char* stop = start
    while stop < end and not is_blank(stop[0]):
        stop += 1
    return Span(start, stop)


cdef inline double power_of_ten(long exponent) noexcept nogil:
    """Returns 10 ** exponent. It is exact up to 1e22, and unlike libm's `pow` the same on every host."""
    cdef double result = 1, base = 10
    while exponent:
        if exponent & 1:
            result *= base
        base *= base
        exponent >>= 1
    return result


cdef inline double parse_number(Span text, char point) noexcept nogil:
    """Returns the decimal number that is all of `text`, or else NaN. `point` is the decimal point, in any locale."""
    cdef const char* at = text.start
    if text.end - at == 1 and is_digit(at[0]):
        return at[0] - c"0"
    cdef bint negative = at < text.end and at[0] == c"-"
    cdef bint after_point = False, any_digit = False
    cdef uint64_t mantissa = 0
    cdef long exponent = 0, written_exponent = 0, exponent_sign = 1
    if negative or (at < text.end and at[0] == c"+"):
        at += 1
    while at < text.end:
        if is_digit(at[0]):
            any_digit = True
            # Digits that do not fit in 64 bits are dropped. For speed, booleans serve as steps of the exponent.
            if mantissa < 1000000000000000000ULL:
                mantissa = 10 * mantissa + (at[0] - c"0")
                exponent -= after_point
            else:
                exponent += not after_point
        elif at[0] == point and not after_point:
            after_point = True
        else:
            break
        at += 1
    if text.end - at >= 2 and (at[0] == c"e" or at[0] == c"E"):
        at += 1
        if text.end - at >= 2 and (at[0] == c"-" or at[0] == c"+"):
            exponent_sign = -1 if at[0] == c"-" else 1
            at += 1
        while at < text.end and is_digit(at[0]):
            written_exponent = min(10 * written_exponent + (at[0] - c"0"), 100000000)
            at += 1
    if at != text.end or not any_digit:
        return NAN
    exponent += exponent_sign * written_exponent
    cdef double magnitude = mantissa
    if mantissa:
        if exponent < 0:
            magnitude /= power_of_ten(-exponent)
        else:
            magnitude *= power_of_ten(exponent)
    return -magnitude if negative else magnitude


cdef inline str quote_text(Span text):
    """Returns the text in quotes for an error message, shortened if it is long."""
    cdef str whole = text.start[: min(text.end - text.start, 200)].decode("utf-8", "replace")
    return repr(whole if len(whole) <= 40 else whole[:40] + "...")
