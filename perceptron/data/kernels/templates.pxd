from perceptron.core.kernels.buffers cimport Buffer
from perceptron.data.kernels.builder cimport Builder
from perceptron.data.kernels.text cimport Span


cdef class Expander:
    cdef Buffer literals        # the templates' fixed text
    cdef Buffer steps           # [step_count] Step
    cdef Buffer views           # [view_count] View
    cdef Buffer view_text       # the padding's text, and then that of the current sentence's views
    cdef Buffer edges           # [2 * max_offset, view_count] Piece: the padding before and after a sentence
    cdef Buffer pieces          # [max_offset + tokens + max_offset, view_count] Piece, of view_text
    cdef size_t step_count, view_count
    cdef size_t most_macros     # in one template
    cdef size_t longest_view    # in bytes, so far
    cdef Py_ssize_t max_offset  # how many tokens away a macro looks, at most

    cdef int add_sentence(
        self, Builder builder, const Span* cells, size_t columns, const Span* labels, size_t length
    ) except -1 nogil
    cdef int compute_views(self, const Span* cells, size_t columns, size_t length) except -1 nogil
