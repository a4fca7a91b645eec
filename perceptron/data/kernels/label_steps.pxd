cimport cython
from libc.stdint cimport uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport Buffer

cdef enum:
    ROLES = 6  # as in chunk_labels.py

cdef struct LabelParts:
    uint32_t role
    uint32_t kind

cdef struct Step:
    uint64_t count
    # Of the first such step.
    size_t position
    uint32_t before
    uint32_t after


@cython.final
cdef class StepTally:
    cdef list names       # of the labels; the first stands for the edge of a sentence
    cdef dict kinds       # numbers their kinds
    cdef Buffer parts     # [labels] LabelParts
    cdef Step steps[ROLES * ROLES * 2]  # by the two roles, and by whether the kinds are the same
    cdef dict places      # of the first of each step
    cdef uint32_t previous
    cdef size_t previous_position
    cdef bint is_after_gap  # whether the last token had no label

    cdef int add_label(self, str name) except -1

    cdef inline void count_label(self, uint32_t label, size_t position) noexcept nogil:
        """Counts the step to a token, whose label is numbered in the order of `add_label`."""
        self.step_to(label + 1, position)
        self.is_after_gap = False

    cdef inline void skip_token(self) noexcept nogil:
        """A token without a label might have any, so the steps to it and from it show nothing."""
        self.is_after_gap = True

    cdef inline void end_sentence(self) noexcept nogil:
        self.step_to(0, self.previous_position)
        self.is_after_gap = False

    cdef inline void step_to(self, uint32_t label, size_t position) noexcept nogil:
        cdef LabelParts before = (<LabelParts*>self.parts.data)[self.previous]
        cdef LabelParts after = (<LabelParts*>self.parts.data)[label]
        cdef Step* step = &self.steps[2 * (ROLES * before.role + after.role) + (before.kind == after.kind)]
        if step.count == 0:
            step[0] = Step(count=0, position=position, before=self.previous, after=label)
        step.count += not self.is_after_gap
        self.previous = label
        self.previous_position = position
