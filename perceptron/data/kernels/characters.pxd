# The characters of UTF-8 text.

from libc.stdint cimport uint32_t

from perceptron.core.kernels.buffers cimport Buffer

cpdef enum Property:
    LETTER = 0x1      # the general category L
    MARK = 0x2        # M
    NUMBER = 0x4      # N
    SIGN = 0x8        # P or S
    SEPARATOR = 0x10  # Z or Cc
    ASSIGNED = 0x20   # any but Cn
    # As `str.islower`, `isupper`, `isdigit` and `isdecimal`.
    LOWER_CASE = 0x40
    UPPER_CASE = 0x80
    DIGIT = 0x100
    DECIMAL = 0x200

cpdef uint32_t properties_of(uint32_t character) noexcept nogil
cpdef uint32_t lower_case(uint32_t character) noexcept nogil


cdef inline bint continues_character(char byte) noexcept nogil:
    return byte & 0xC0 == 0x80


cdef inline uint32_t next_character(const char** at, const char* end) noexcept nogil:
    """Decodes the UTF-8 character at `at`, and moves `at` past it."""
    cdef uint32_t character = <unsigned char>at[0][0]
    at[0] += 1
    if character >= 0xC0:
        if character < 0xE0:
            character &= 0x1F
        elif character < 0xF0:
            character &= 0x0F
        else:
            character &= 0x07
        while at[0] < end and continues_character(at[0][0]):
            character = character << 6 | at[0][0] & 0x3F
            at[0] += 1
    return character


cdef inline int append_character(Buffer text, uint32_t character) except -1 nogil:
    """Appends a character in UTF-8."""
    cdef int i
    # Booleans as numbers, for speed: there is no branch.
    cdef int size = 1 + (character >= 0x80) + (character >= 0x800) + (character >= 0x10000)
    cdef char* target = text.extend(size)
    for i in range(size - 1, 0, -1):
        target[i] = 0x80 | character & 0x3F
        character >>= 6
    target[0] = character if size == 1 else 0xF00 >> size | character  # a first byte starts with `size` ones
    return 0


cdef inline int append_in_lower_case(Buffer text, uint32_t character) except -1 nogil:
    return append_character(text, character if c"a" <= character <= c"z" else lower_case(character))
