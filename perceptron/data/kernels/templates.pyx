"""Expands feature templates over a sentence."""

from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from perceptron.core.kernels.buffers cimport SLACK

cdef extern from "Python.h" nogil:
    # Plain table look-ups, safe without the GIL.
    uint32_t Py_UNICODE_TOLOWER(uint32_t character)
    bint Py_UNICODE_ISUPPER(uint32_t character)
    bint Py_UNICODE_ISLOWER(uint32_t character)
    bint Py_UNICODE_ISALPHA(uint32_t character)
    bint Py_UNICODE_ISDIGIT(uint32_t character)

FUNCTIONS = ("x", "lower", "shape", "prefix", "suffix")

cdef enum:
    CELL, LOWER, SHAPE, PREFIX, SUFFIX

cdef enum:
    # What follows a step's literal.
    MACRO, END_FEATURE, END_PAIR_FEATURE

cdef struct Piece:  # of a Buffer
    uint32_t start
    uint32_t size

cdef struct View:  # a function of a column, worked out once a token however many templates use it
    int function
    int column
    int length

cdef struct Step:
    Piece literal
    int then
    Py_ssize_t offset  # for a macro: from the token's own pieces to the one wanted


cdef inline bint continues_character(char byte) noexcept nogil:
    return byte & 0xC0 == 0x80


cdef inline uint32_t next_character(const char** at, const char* end) noexcept nogil:
    cdef uint32_t character = <unsigned char>at[0][0]
    at[0] += 1
    if character >= 0xC0:
        character &= 0x1F if character < 0xE0 else 0x0F if character < 0xF0 else 0x07
        while at[0] < end and continues_character(at[0][0]):
            character = character << 6 | at[0][0] & 0x3F
            at[0] += 1
    return character


cdef inline int append_character(Buffer text, uint32_t character) except -1 nogil:
    cdef int i, size = 1 + (character >= 0x80) + (character >= 0x800) + (character >= 0x10000)
    cdef char* target = text.extend(size)
    for i in range(size - 1, 0, -1):
        target[i] = 0x80 | character & 0x3F
        character >>= 6
    target[0] = character if size == 1 else 0xF00 >> size | character
    return 0


cdef inline uint32_t class_of(uint32_t character) noexcept nogil:
    if c"a" <= character <= c"z" or Py_UNICODE_ISLOWER(character):
        return c"a"
    if Py_UNICODE_ISUPPER(character):
        return c"A"
    if Py_UNICODE_ISDIGIT(character):
        return c"0"
    if not Py_UNICODE_ISALPHA(character):
        return character
    # Japanese has scripts where others have case.
    return c"h" if 0x3040 <= character < 0x30A0 else c"k" if 0x30A0 <= character < 0x3100 else c"x"


cdef int append_view(Buffer text, View view, Span cell) except -1 nogil:
    cdef const char* at = cell.end if view.function == SUFFIX else cell.start
    cdef uint32_t character, previous = 0
    cdef int count = 0
    if view.function == CELL:
        text.append(cell.start, cell.end - cell.start)
    elif view.function == PREFIX:
        while at < cell.end and count < view.length:
            next_character(&at, cell.end)
            count += 1
        text.append(cell.start, at - cell.start)
    elif view.function == SUFFIX:
        while at > cell.start and count < view.length:
            at -= 1
            count += not continues_character(at[0])
        text.append(at, cell.end - at)
    else:
        while at < cell.end:
            character = next_character(&at, cell.end)
            if view.function == LOWER:
                append_character(text, character if c"a" <= character <= c"z" else Py_UNICODE_TOLOWER(character))
            elif class_of(character) != previous:
                previous = class_of(character)
                append_character(text, previous)
    return 0


cdef inline char* copy_piece(char* target, const char* text, Piece piece) noexcept nogil:
    """Both lie in a Buffer, so a short copy can have a fixed size."""
    memcpy(target, text + piece.start, SLACK)
    if piece.size > SLACK:
        memcpy(target + SLACK, text + piece.start + SLACK, piece.size - SLACK)
    return target + piece.size


cdef Piece keep(Buffer memory, str text) except *:
    cdef bytes encoded = text.encode()
    memory.append(<const char*>encoded, len(encoded))
    return Piece(memory.size - len(encoded), len(encoded))


cdef class Expander:
    """Makes the features of a list of `Template`s."""

    def __init__(self, templates):
        self.literals, self.steps, self.views = Buffer(), Buffer(), Buffer()
        self.edges, self.viewed, self.pieces = Buffer(), Buffer(), Buffer()
        macros = [macro for template in templates for macro in template.macros]
        views = sorted({(macro.function, macro.column, macro.length) for macro in macros})
        self.view_count = len(views)
        self.most_macros = max([len(template.macros) for template in templates], default=0)
        self.reach = max([abs(macro.row) for macro in macros], default=0)
        for function, column, length in views:
            (<View*>self.views.extend(sizeof(View)))[0] = View(FUNCTIONS.index(function), column, length)
        cdef Step step
        for template in templates:
            ending = END_PAIR_FEATURE if template.is_for_pairs else END_FEATURE
            for literal, macro in zip(template.literals, [*template.macros, None]):
                step = Step(keep(self.literals, literal), ending, 0)
                if macro is not None:
                    step.then = MACRO
                    step.offset = macro.row * len(views) + views.index((macro.function, macro.column, macro.length))
                self.steps.append(&step, sizeof(Step))
                self.step_count += 1
        cdef Piece edge
        for row in [*range(-self.reach, 0), *range(1, self.reach + 1)]:
            edge = keep(self.viewed, f"_B{row:+d}")
            self.longest_view = max(self.longest_view, edge.size)
            for _ in views:
                self.edges.append(&edge, sizeof(Piece))

    cdef int look_at(self, const Span* cells, size_t columns, size_t length) except -1 nogil:
        """Fills `pieces`, [reach + length + reach, views], with the text of every view."""
        cdef size_t token, i, start, half = self.edges.size // 2
        cdef const View* views = <View*>self.views.data
        self.pieces.size = 0
        self.pieces.append(self.edges.data, half)
        for token in range(length):
            for i in range(self.view_count):
                start = self.viewed.size
                append_view(self.viewed, views[i], cells[token * columns + views[i].column])
                (<Piece*>self.pieces.extend(sizeof(Piece)))[0] = Piece(start, self.viewed.size - start)
                self.longest_view = max(self.longest_view, self.viewed.size - start)
        return self.pieces.append(self.edges.data + half, half)

    cdef int add_sentence(
        self, Builder builder, const Span* cells, size_t columns, const Span* labels, size_t length
    ) except -1 nogil:
        cdef size_t token, i, edge_text = self.viewed.size
        self.look_at(cells, columns, length)
        cdef const Step* steps = <Step*>self.steps.data
        cdef const Piece* own = <Piece*>self.pieces.data + self.reach * self.view_count
        # Locals, since the compiler must take any write of a name to change the fields.
        cdef const char* literals = self.literals.data
        cdef const char* viewed = self.viewed.data
        cdef size_t step_count = self.step_count, room = self.literals.size + self.most_macros * self.longest_view
        cdef char* at = NULL
        for token in range(length):
            for i in range(step_count):
                if at == NULL:
                    at = builder.waiting.extend(room)
                at = copy_piece(at, literals, steps[i].literal)
                if steps[i].then == MACRO:
                    at = copy_piece(at, viewed, own[steps[i].offset])
                    continue
                builder.waiting.size, at = at - builder.waiting.data, NULL
                if steps[i].then == END_FEATURE:
                    builder.add(1)
                else:
                    builder.add_pair()
            builder.end_example(labels[token], 1)
            own += self.view_count
        self.viewed.size = edge_text
        return builder.end_sentence()
