"""Divides plain text into tokens. A saved model's predictions depend on these rules, so they must not change."""

cimport cython
from libc.stdlib cimport qsort

from perceptron.core.kernels.hashing cimport xxh64
from perceptron.data.kernels.characters cimport SEPARATOR, SIGN, append_in_lower_case, next_character, properties_of

cdef enum:
    SPACE, LETTER, SINGLE  # a SINGLE character is a token by itself


cdef inline int kind_of(uint32_t character) noexcept nogil:
    if c"a" <= character <= c"z":
        return LETTER
    # Chinese and Japanese have no spaces, so a character stands for a word.
    if 0x3040 <= character < 0x3100 or 0x3400 <= character < 0xA000 or 0x20000 <= character < 0x40000:
        return SINGLE
    cdef uint32_t properties = properties_of(character)
    if properties & SEPARATOR:
        return SPACE
    return SINGLE if properties & SIGN and character != c"_" else LETTER


cdef int take_token(Span* text, Span* token) except -1 nogil:
    """Takes a run of letters and digits, or one other sign, off the front of the text. Returns 0 if there is none."""
    cdef int kind = SPACE
    cdef const char* at
    while kind == SPACE:
        if text.start == text.end:
            return 0
        token.start = text.start
        kind = kind_of(next_character(&text.start, text.end))
    at = text.start
    while kind == LETTER and at < text.end and kind_of(next_character(&at, text.end)) == LETTER:
        text.start = at
    token.end = text.start
    return 1


cdef int compare_phrases(const void* first, const void* second) noexcept nogil:
    cdef uint64_t a = (<const Phrase*>first).key, b = (<const Phrase*>second).key
    return (a > b) - (a < b)


@cython.final
cdef class Words:
    """The distinct words of one row's text, in lower case. Call `start`, `add` and `finish`, and then read `at`."""

    def __init__(self):
        self.text = Buffer()
        self.phrases = Buffer()

    cdef int start(self) except -1 nogil:
        self.text.size = self.phrases.size = 0
        return 0

    cdef int add(self, Span text) except -1 nogil:
        cdef Span token
        cdef Phrase word
        while take_token(&text, &token):
            word.start = self.text.size
            while token.start < token.end:
                append_in_lower_case(self.text, next_character(&token.start, token.end))
            word.end = self.text.size
            self.text.append(<const char*>" ", 1)
            self.phrases.append(&word, sizeof(Phrase))
        return 0

    cdef int finish(self, size_t longest) except -1 nogil:
        """Adds the runs of up to `longest` words, and drops repeats."""
        cdef size_t i, length, word_count = self.phrases.size // sizeof(Phrase)
        cdef Phrase run
        for length in range(2, min(longest, word_count) + 1):
            for i in range(word_count - length + 1):
                run.start = (<Phrase*>self.phrases.data)[i].start
                run.end = (<Phrase*>self.phrases.data)[i + length - 1].end
                self.phrases.append(&run, sizeof(Phrase))
        cdef Phrase* phrases = <Phrase*>self.phrases.data
        cdef size_t total = self.phrases.size // sizeof(Phrase)
        for i in range(total):
            phrases[i].key = xxh64(self.text.data + phrases[i].start, phrases[i].end - phrases[i].start, 0)
        if total:
            qsort(phrases, total, sizeof(Phrase), compare_phrases)
        self.count = 0
        for i in range(total):
            if not self.count or phrases[i].key != phrases[self.count - 1].key:
                phrases[self.count] = phrases[i]
                self.count += 1
        return 0
