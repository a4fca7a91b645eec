cimport cython
from libc.stdint cimport uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.data.kernels.builder cimport Builder
from perceptron.data.kernels.text cimport Span

cdef struct Match:  # of a lexicon, at some token
    uint32_t entry   # NONE if there is none
    uint32_t length  # in tokens


cdef class Lexicons:
    cdef const uint64_t[::1] keys
    cdef const uint32_t[::1] entries
    cdef const unsigned char[::1] values
    cdef const uint64_t[::1] value_ends
    cdef const float[::1] vectors
    cdef Buffer lowered
    cdef uint64_t matched  # a bit for each lexicon, by its number, that has matched since the last report

    cdef Match longest_match(self, uint64_t lexicon, const Span* cell, size_t stride, size_t count) except * nogil
    cdef Match match_in_case(
        self, uint64_t key, const Span* cell, size_t stride, size_t count, bint lower
    ) except * nogil
    cdef Span value_of(self, uint32_t entry) noexcept nogil


@cython.final
cdef class Expander:
    cdef Buffer literals        # the templates' fixed text
    cdef Buffer steps           # [step_count] Step
    cdef Buffer views           # [view_count] View
    cdef Buffer view_text       # the padding's text, and then that of the current sentence's views
    cdef Buffer edges           # [2 * max_offset, view_count] Piece: the padding before and after a sentence
    cdef Buffer pieces          # [max_offset + tokens + max_offset, view_count] Piece, of view_text
    cdef Buffer vector_uses     # VectorUse: the templates of vectors, which have no steps
    cdef Lexicons lexicons
    cdef list expansions        # for each view of a pattern, the function that works it out
    cdef size_t step_count, view_count
    cdef size_t plain_views     # how many need only their own cell, and no Python. They come first
    cdef size_t most_macros     # in one template
    cdef size_t longest_view    # in bytes, so far
    cdef Py_ssize_t max_offset  # how many tokens away a macro looks, at most

    cdef int add_sentence(
        self, Builder builder, const Span* cells, size_t columns, const Span* labels, size_t length
    ) except -1 nogil
    cdef report_matches(self, Builder builder)
    cdef int compute_views(self, const Span* cells, size_t columns, size_t length) except -1 nogil
    cdef int look_up(self, size_t view, const Span* cells, size_t columns, size_t length) except -1 nogil
    cdef int match_patterns(self, size_t view, const Span* cells, size_t columns, size_t length) except -1
    cdef int set_piece(self, size_t token, size_t view, size_t start) except -1 nogil
    cdef int add_vectors(
        self, Builder builder, const Span* cells, size_t columns, size_t token, size_t length
    ) except -1 nogil
