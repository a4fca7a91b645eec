cimport cython
from libc.stdint cimport uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.data.kernels.text cimport Span

cdef struct Phrase:  # one or more words of `Words.text`
    uint64_t key
    size_t start
    size_t end

cdef int take_token(Span* text, Span* token) except -1 nogil


@cython.final
cdef class Words:
    cdef Buffer text     # the words in lower case, each followed by a space
    cdef Buffer phrases  # Phrase [count]
    cdef size_t count

    cdef int start(self) except -1 nogil
    cdef int add(self, Span text) except -1 nogil
    cdef int finish(self, size_t longest) except -1 nogil

    cdef inline Span at(self, size_t i) noexcept nogil:
        cdef Phrase phrase = (<Phrase*>self.phrases.data)[i]
        return Span(self.text.data + phrase.start, self.text.data + phrase.end)
