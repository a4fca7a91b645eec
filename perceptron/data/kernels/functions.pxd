# The functions that a formula may apply to a number.

from libc.float cimport DBL_MAX, DBL_MIN
from libc.math cimport NAN

from perceptron.core.kernels.portable_math cimport portable_log

cdef enum:
    IDENTITY, LOG, LOG1P


cdef inline int function_named(name) except -1:
    return (None, "log", "log1p").index(name)


cdef inline double applied(int function, double number) noexcept nogil:
    """Returns NaN for a number that the function does not take."""
    if function == IDENTITY:
        return number
    number += function == LOG1P
    return portable_log(number) if DBL_MIN <= number <= DBL_MAX else NAN


cdef inline str domain_of(int function):
    return ("a number", "a number above 0", "a number above -1")[function]
