"""The number that a formula makes of a row's cells, as in `log(x)` or `I(a / b)`."""

cimport cython
from libc.math cimport INFINITY, NAN, fabs, floor, fmod, isfinite, sqrt
from libc.stdint cimport uint32_t

from perceptron.core.kernels.portable_math cimport portable_exp, portable_log
from perceptron.data.formats.tables.kernels.cells cimport is_missing, number_in
from perceptron.data.kernels.functions cimport applied, function_named

from perceptron.data.specs import FUNCTIONS, OPERAND, OPERATORS

cdef enum:
    ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER  # in the order of OPERATORS
    CONSTANT, CELL, FUNCTION

cdef enum:
    LARGEST_EXACT_POWER = 64
    LARGEST_EXPONENT = 700

cdef struct Step:
    int operation
    size_t argument  # the place of a CELL, or which FUNCTION
    double constant


@cython.final
cdef class Arithmetic:
    """An Arithmetic holds each transformed column of a spec as steps on a stack. The cells start with its `sources`."""

    def __init__(self, spec):
        self.steps, self.step_ends, self.stack = Buffer(), Buffer(), Buffer()
        self.step_ends.append32(0)
        places = {OPERAND + name: place for place, name in enumerate(spec.sources() if spec.transforms else [])}
        for column, transform in enumerate(spec.column_transforms()):
            if transform:
                self.add_steps(column, transform, places)
            self.step_ends.append32(self.steps.size // sizeof(Step))

    def add_steps(self, size_t column, transform, dict places):
        if not transform.postfix:
            self.add_step(CELL, column, 0)
        for word in transform.postfix or []:
            if not isinstance(word, str):
                self.add_step(CONSTANT, 0, word)
            elif word in OPERATORS:
                self.add_step(OPERATORS.index(word), 0, 0)
            elif word in FUNCTIONS:
                self.add_step(FUNCTION, function_named(word), 0)
            else:
                self.add_step(CELL, places[word], 0)
        if transform.function:
            self.add_step(FUNCTION, function_named(transform.function), 0)

    cdef add_step(self, int operation, size_t argument, double constant):
        cdef Step step = Step(operation, argument, constant)
        self.steps.append(&step, sizeof(Step))
        self.stack.extend(sizeof(double))

    cdef double value(self, Cells cells, size_t column) noexcept nogil:
        """For the row that was read last. It is NaN unless every step gives a finite number."""
        cdef const uint32_t* ends = <uint32_t*>self.step_ends.data
        cdef double* stack = <double*>self.stack.data
        cdef const Step* step
        cdef size_t at, depth = 0
        for at in range(ends[column], ends[column + 1]):
            step = <Step*>self.steps.data + at
            if step.operation == FUNCTION:
                stack[depth - 1] = applied(step.argument, stack[depth - 1])
            elif step.operation <= POWER:
                depth -= 1
                stack[depth - 1] = operated(step.operation, stack[depth - 1], stack[depth])
            else:
                stack[depth] = number_in(cells.at(step.argument), cells.point) if step.operation == CELL else step.constant
                depth += 1
            if not isfinite(stack[depth - 1]):
                return NAN
        return stack[0]

    cdef bint finds_non_number(self, Cells cells, size_t column, Span* found) noexcept nogil:
        """Among the column's cells. It prefers one that is not just missing."""
        cdef const uint32_t* ends = <uint32_t*>self.step_ends.data
        cdef const Step* step
        cdef bint has_found = False
        cdef size_t at
        for at in range(ends[column], ends[column + 1]):
            step = <Step*>self.steps.data + at
            if step.operation == CELL and not isfinite(number_in(cells.at(step.argument), cells.point)):
                if not has_found or is_missing(found[0]):
                    found[0] = cells.at(step.argument)
                has_found = True
        return has_found


cdef inline double operated(int operation, double left, double right) noexcept nogil:
    if operation == ADD:
        return left + right
    if operation == SUBTRACT:
        return left - right
    if operation == MULTIPLY:
        return left * right
    return left / right if operation == DIVIDE else power(left, right)


cdef double power(double base, double exponent) noexcept nogil:
    """Unlike `pow`, it gives the same bits on every host."""
    cdef double result = 1
    cdef bint is_whole = exponent == floor(exponent)
    cdef int _
    if is_whole and fabs(exponent) <= LARGEST_EXACT_POWER:
        for _ in range(<int>fabs(exponent)):
            result *= base
        return 1 / result if exponent < 0 else result
    if exponent == 0.5:
        return sqrt(base)
    if not base:
        return 0 if exponent > 0 else INFINITY
    if base < 0 and not is_whole:
        return NAN
    result = exponent * portable_log(fabs(base))
    result = INFINITY if result > LARGEST_EXPONENT else 0 if result < -LARGEST_EXPONENT else portable_exp(result)
    return -result if base < 0 and fmod(exponent, 2) else result
