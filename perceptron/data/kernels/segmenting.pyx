"""Divides raw text into tokens and sentences. A saved model's predictions depend on these rules, so they must not change.

Tokens are small, since an entity can be several of them but never a part of one. Offsets count code points.
"""

from perceptron.data.kernels.characters cimport (
    DECIMAL, LETTER, LOWER_CASE, MARK, NUMBER, SEPARATOR, UPPER_CASE, properties_of,
)

cdef enum:
    SPACE
    ALPHABETIC
    NUMERAL
    ATTACHED  # belongs to the character before it
    SINGLE    # a token by itself

LONGEST_SENTENCE = 2000  # tokens

cdef enum:
    JOINER = 0x200D
    LONGEST_CLITIC = 2        # letters, as in 'll
    LONGEST_ABBREVIATION = 4  # letters, as in Prof
    SHORTEST_WRAPPED_LINE = 50


cdef inline int kind_of(Py_UCS4 character) noexcept:
    if "a" <= character <= "z":
        return ALPHABETIC
    cdef unsigned int code = character, properties = properties_of(code)
    if properties & SEPARATOR or is_invisible(code):
        return SPACE
    # Accents, joiners, the soft hyphen, and the skin tones and tags of emoji.
    if properties & MARK or code in (0x200C, JOINER, 0xAD) or 0x1F3FB <= code <= 0x1F3FF or 0xE0020 <= code <= 0xE007F:
        return ATTACHED
    if properties & DECIMAL:
        return NUMERAL
    return ALPHABETIC if properties & (LETTER | NUMBER) and not has_no_spaces(code) else SINGLE


cdef inline bint is_invisible(unsigned int code) noexcept:
    """Spaces of no width, and marks of direction."""
    return code in (0x200B, 0x200E, 0x200F, 0x61C, 0xFEFF) or 0x202A <= code <= 0x202E or 0x2060 <= code <= 0x2069


cdef inline bint has_no_spaces(unsigned int code) noexcept:
    """Thai, Lao, Burmese, Khmer, Japanese and Chinese."""
    return (
        0xE00 <= code < 0xF00 or 0x1000 <= code < 0x10A0 or 0x1780 <= code < 0x1800 or 0x3000 <= code < 0x3100
        or 0x3400 <= code < 0xA000 or 0xF900 <= code < 0xFB00 or 0xFF66 <= code < 0xFFA0 or 0x20000 <= code < 0x40000
    )


cdef inline int kind_at(str text, Py_ssize_t at) noexcept:
    return kind_of(text[at]) if at < len(text) else SPACE


def token_bounds(str text not None):
    """Returns the start of each token, and the end of each."""
    cdef list starts = [], ends = []
    cdef Py_ssize_t at = 0
    cdef int kind
    while at < len(text):
        kind = kind_of(text[at])
        if kind == SPACE:
            at += 1
            continue
        starts.append(at)
        if kind == ALPHABETIC:
            at = end_of_word(text, at)
        elif kind == NUMERAL:
            at = end_of_number(text, at)
        else:
            at = end_of_sign(text, at)
        ends.append(at)
    return starts, ends


cdef Py_ssize_t end_of_word(str text, Py_ssize_t at) noexcept:
    """A word may have digits after its first letter."""
    while kind_at(text, at) in (ALPHABETIC, NUMERAL, ATTACHED):
        at += 1
    return at


cdef Py_ssize_t end_of_number(str text, Py_ssize_t at) noexcept:
    """Such as 1,200.5 or 9:30. A unit after it is another token."""
    while kind_at(text, at) in (NUMERAL, ATTACHED) or (kind_at(text, at + 1) == NUMERAL and text[at] in ".,:"):
        at += 1
    return at


cdef Py_ssize_t end_of_sign(str text, Py_ssize_t start) noexcept:
    """One character as a reader sees it; or a run of dots or dashes; or an apostrophe with a clitic, as in 's."""
    cdef Py_UCS4 sign = text[start]
    cdef Py_ssize_t at = start + 1
    if sign in "'’" and start and kind_of(text[start - 1]) != SPACE and kind_at(text, at) == ALPHABETIC:
        if "a" <= text[at] <= "z" and end_of_short_word(text, at):
            return end_of_short_word(text, at)
    while sign in ".-" and at < len(text) and text[at] == sign:
        at += 1
    if is_flag_letter(sign) and at < len(text) and is_flag_letter(text[at]):
        at += 1
    while kind_at(text, at) == ATTACHED:
        at += 2 if text[at] == JOINER and kind_at(text, at + 1) == SINGLE else 1
    return at


cdef Py_ssize_t end_of_short_word(str text, Py_ssize_t start) noexcept:
    """Returns 0 unless the word is a few ASCII letters."""
    cdef Py_ssize_t at = start
    while at < len(text) and at - start < LONGEST_CLITIC and "a" <= text[at] <= "z":
        at += 1
    return at if kind_at(text, at) in (SPACE, SINGLE) else 0


cdef inline bint is_flag_letter(Py_UCS4 character) noexcept:
    return 0x1F1E6 <= <unsigned int>character <= 0x1F1FF


def sentence_starts(str text not None, list starts not None, list ends not None):
    """Returns the first token of each sentence. In doubt it does not divide, since no entity can cross a division."""
    cdef list firsts = [0] if starts else []
    cdef Py_ssize_t token, start, end_before, breaks, line_start = 0, first = 0, longest = LONGEST_SENTENCE
    cdef bint is_after_stop = False, needs_space = True, divides
    cdef Py_UCS4 last
    for token in range(1, len(starts)):
        start, end_before = starts[token], ends[token - 1]
        last = text[end_before - 1]
        if not is_closing(last):
            is_after_stop = is_stop(last) or (last == "." and not is_abbreviation(text, end_before - 1))
            needs_space = last not in "。！？"
        breaks = line_breaks(text, end_before, start)
        divides = is_after_stop and (end_before < start or not (needs_space or is_closing(text[start]) or is_stop(text[start])))
        divides |= breaks > 0 and end_before - line_start < SHORTEST_WRAPPED_LINE
        if (divides and not properties_of(text[start]) & LOWER_CASE) or breaks > 1 or token - first >= longest:
            firsts.append(token)
            first = token
        if breaks:
            line_start = start
    return firsts


cdef inline bint is_stop(Py_UCS4 character) noexcept:
    """A dot may be one too."""
    return character in "!?…。！？।؟"


cdef inline bint is_closing(Py_UCS4 character) noexcept:
    return character in "\"'”’»)]）」』"


cdef bint is_abbreviation(str text, Py_ssize_t dot) noexcept:
    """Tells whether the dot may be that of `J.`, `Mr.` or `U.S.`."""
    cdef Py_ssize_t at = dot, letters = 0
    while at and letters <= LONGEST_ABBREVIATION and kind_of(text[at - 1]) in (ALPHABETIC, ATTACHED):
        at -= 1
        letters += kind_of(text[at]) == ALPHABETIC
    return letters == 1 or (0 < letters <= LONGEST_ABBREVIATION and properties_of(text[at]) & UPPER_CASE != 0)


cdef Py_ssize_t line_breaks(str text, Py_ssize_t start, Py_ssize_t end) noexcept:
    cdef Py_ssize_t at, count = 0
    for at in range(start, end):
        count += text[at] in "\r\u2028\u2029" or (text[at] == "\n" and not (at and text[at - 1] == "\r"))
    return count
