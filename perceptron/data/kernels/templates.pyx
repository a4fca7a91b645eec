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
    CELL, LOWER, SHAPE, PREFIX, SUFFIX  # in the order of FUNCTIONS

cdef enum:
    # What follows a step's literal.
    MACRO, END_FEATURE, END_PAIR_FEATURE

cdef struct Piece:  # some text in a Buffer, by offset, since the Buffer may move
    uint32_t start
    uint32_t size

cdef struct View:  # a function of a column, worked out once a token however many templates use it
    int function
    int column
    int length

cdef struct Step:  # a template is a list of steps, each of which copies fixed text and then takes an action
    Piece literal
    int action
    Py_ssize_t offset  # for a macro: from the current token's first piece to the piece to copy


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


cdef inline uint32_t shape_of(uint32_t character) noexcept nogil:
    """Returns what stands for a character in a word's shape, such as `A` for any capital and `0` for any digit."""
    if c"a" <= character <= c"z" or Py_UNICODE_ISLOWER(character):
        return c"a"
    if Py_UNICODE_ISUPPER(character):
        return c"A"
    if Py_UNICODE_ISDIGIT(character):
        return c"0"
    if not Py_UNICODE_ISALPHA(character):
        return character
    # Japanese has scripts where others have case.
    if 0x3040 <= character < 0x30A0:  # hiragana
        return c"h"
    if 0x30A0 <= character < 0x3100:  # katakana
        return c"k"
    return c"x"


cdef int append_view(Buffer text, View view, Span cell) except -1 nogil:
    """Appends the result of the view's function on the cell."""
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
            if not continues_character(at[0]):
                count += 1
        text.append(at, cell.end - at)
    else:
        while at < cell.end:
            character = next_character(&at, cell.end)
            if view.function == LOWER:
                append_character(text, character if c"a" <= character <= c"z" else Py_UNICODE_TOLOWER(character))
            elif shape_of(character) != previous:
                previous = shape_of(character)
                append_character(text, previous)
    return 0


cdef inline char* copy_piece(char* target, const char* text, Piece piece) noexcept nogil:
    """Copies a piece of `text`, and returns the copy's end. Both are in Buffers, so SLACK bytes are always safe."""
    memcpy(target, text + piece.start, SLACK)
    if piece.size > SLACK:
        memcpy(target + SLACK, text + piece.start + SLACK, piece.size - SLACK)
    return target + piece.size


cdef Piece store_text(Buffer memory, str text) except *:
    """Appends the text to `memory`, and returns where it is."""
    cdef bytes encoded = text.encode()
    memory.append(<const char*>encoded, len(encoded))
    return Piece(memory.size - len(encoded), len(encoded))


cdef class Expander:
    """An Expander makes the features of a list of `Template`s for each token of a sentence."""

    def __init__(self, templates):
        self.literals = Buffer()
        self.steps = Buffer()
        self.views = Buffer()
        self.view_text = Buffer()
        self.edges = Buffer()
        self.pieces = Buffer()
        macros = [macro for template in templates for macro in template.macros]
        views = sorted({(macro.function, macro.column, macro.length) for macro in macros})
        self.view_count = len(views)
        self.most_macros = max([len(template.macros) for template in templates], default=0)
        self.max_offset = max([abs(macro.row) for macro in macros], default=0)
        for function, column, length in views:
            (<View*>self.views.extend(sizeof(View)))[0] = View(FUNCTIONS.index(function), column, length)
        cdef Step step
        for template in templates:
            ending = END_PAIR_FEATURE if template.is_for_pairs else END_FEATURE
            for literal, macro in zip(template.literals, [*template.macros, None]):
                step = Step(store_text(self.literals, literal), ending, 0)
                if macro is not None:
                    step.action = MACRO
                    step.offset = macro.row * len(views) + views.index((macro.function, macro.column, macro.length))
                self.steps.append(&step, sizeof(Step))
                self.step_count += 1
        # A macro that looks outside the sentence gets padding, such as _B-1 or _B+2, as in CRF++.
        cdef Piece edge
        for row in [*range(-self.max_offset, 0), *range(1, self.max_offset + 1)]:
            edge = store_text(self.view_text, f"_B{row:+d}")
            self.longest_view = max(self.longest_view, edge.size)
            for _ in views:
                self.edges.append(&edge, sizeof(Piece))

    cdef int compute_views(self, const Span* cells, size_t columns, size_t length) except -1 nogil:
        """Fills `pieces` with every view of every token, between the padding for the sentence's two ends."""
        cdef size_t token, i, start, half = self.edges.size // 2
        cdef const View* views = <View*>self.views.data
        self.pieces.size = 0
        self.pieces.append(self.edges.data, half)
        for token in range(length):
            for i in range(self.view_count):
                start = self.view_text.size
                append_view(self.view_text, views[i], cells[token * columns + views[i].column])
                (<Piece*>self.pieces.extend(sizeof(Piece)))[0] = Piece(start, self.view_text.size - start)
                self.longest_view = max(self.longest_view, self.view_text.size - start)
        return self.pieces.append(self.edges.data + half, half)

    cdef int add_sentence(
        self, Builder builder, const Span* cells, size_t columns, const Span* labels, size_t length
    ) except -1 nogil:
        """Adds a sentence to the builder. `cells` is [length, columns], and `labels` is [length]."""
        cdef size_t token, i, edge_text_size = self.view_text.size
        self.compute_views(cells, columns, length)
        cdef const Step* steps = <Step*>self.steps.data
        cdef const Piece* token_pieces = <Piece*>self.pieces.data + self.max_offset * self.view_count
        # These are locals for speed: the compiler would load a field again after every write through a char pointer.
        cdef const char* literals = self.literals.data
        cdef const char* view_text = self.view_text.data
        cdef size_t step_count = self.step_count
        cdef size_t longest_name = self.literals.size + self.most_macros * self.longest_view
        cdef char* at = NULL  # where the current feature's name goes on; NULL between features
        for token in range(length):
            if not builder.accepts_label(labels[token]):
                # It stays its neighbours' context, but no transition is learned across it.
                builder.end_sentence()
                token_pieces += self.view_count
                continue
            for i in range(step_count):
                if at == NULL:
                    at = builder.pending_names.extend(longest_name)
                at = copy_piece(at, literals, steps[i].literal)
                if steps[i].action == MACRO:
                    at = copy_piece(at, view_text, token_pieces[steps[i].offset])
                    continue
                builder.pending_names.size = at - builder.pending_names.data
                at = NULL
                if steps[i].action == END_FEATURE:
                    builder.add(1)
                else:
                    builder.add_pair()
            if builder.base and labels[token].start:
                builder.position = labels[token].start - builder.base
            builder.end_example(labels[token], 1)
            token_pieces += self.view_count
        self.view_text.size = edge_text_size
        return builder.end_sentence()
