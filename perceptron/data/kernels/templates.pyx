"""Expands feature templates over a sentence."""

cimport cython
from libc.string cimport memcpy

from perceptron.core.kernels.buffers cimport NONE, SLACK
from perceptron.core.kernels.hashing cimport xxh64
from perceptron.data.kernels.characters cimport (
    DIGIT, LETTER, LOWER_CASE, UPPER_CASE, append_character, append_in_lower_case, continues_character, next_character,
    properties_of,
)
from perceptron.data.kernels.text cimport find

from perceptron.data.features.patterns import expansion
from perceptron.data.matching import lexicon_name

FUNCTIONS = ("x", "lower", "shape", "prefix", "suffix", "lexicon", "t", "T", "m", "M")

cdef enum:
    CELL, LOWER, SHAPE, PREFIX, SUFFIX, LEXICON  # in the order of FUNCTIONS; the rest are patterns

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
    int lexicon
    bint has_phrases

cdef struct VectorUse:
    Piece name  # the start of its features' names
    int row
    int column
    int lexicon
    size_t dimensions
    size_t first_number
    uint32_t field

cdef struct Step:  # a template is a list of steps, each of which copies fixed text and then takes an action
    Piece literal
    int action
    uint32_t field  # the number of its template
    Py_ssize_t offset  # for a macro: from the current token's first piece to the piece to copy


cdef inline uint32_t shape_of(uint32_t character) noexcept nogil:
    """Returns what stands for a character in a word's shape, such as `A` for any capital and `0` for any digit."""
    cdef uint32_t properties = LOWER_CASE if c"a" <= character <= c"z" else properties_of(character)
    if properties & LOWER_CASE:
        return c"a"
    if properties & UPPER_CASE:
        return c"A"
    if properties & DIGIT:
        return c"0"
    if not properties & LETTER:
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
                append_in_lower_case(text, character)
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


def view_of(macro):
    return FUNCTIONS.index(macro.function), macro.column, macro.length, macro.lexicon, macro.pattern


cdef class Lexicons:
    """Finds phrases among `LexiconEntries`."""

    def __init__(self, entries):
        self.keys = entries.keys
        self.entries = entries.entries
        self.values = entries.values
        self.value_ends = entries.value_ends
        self.vectors = entries.vectors
        self.lowered = Buffer()

    cdef Match longest_match(self, uint64_t lexicon, const Span* cell, size_t stride, size_t count) except * nogil:
        """Finds the longest phrase that starts at the first of `count` cells, as spelled or else in lower case."""
        cdef Match exact = self.match_in_case(lexicon, cell, stride, count, False)
        cdef Match lower = self.match_in_case(lexicon, cell, stride, count, True)
        self.matched |= <uint64_t>(exact.length + lower.length > 0) << lexicon % 64
        return lower if lower.length > exact.length else exact

    cdef Match match_in_case(
        self, uint64_t key, const Span* cell, size_t stride, size_t count, bint lower
    ) except * nogil:
        cdef Match match = Match(entry=NONE, length=0)
        cdef size_t token, at
        cdef Span text
        cdef const char* space
        for token in range(count):
            text = cell[token * stride]
            if lower:
                self.lowered.size = 0
                append_view(self.lowered, View(LOWER, 0, 0, 0, False), text)
                text = Span(self.lowered.data, self.lowered.data + self.lowered.size)
            while True:  # a token may itself be several words
                space = find(text.start, text.end, c" ")
                key = xxh64(text.start, space - text.start, key)
                if space == text.end:
                    break
                text.start = space + 1
            at = position_of(key, &self.keys[0], len(self.keys))
            if at == <size_t>len(self.keys):
                break
            if self.entries[at] != NONE:
                match = Match(entry=self.entries[at], length=token + 1)
        return match

    cdef Span value_of(self, uint32_t entry) noexcept nogil:
        cdef const char* values = <const char*>&self.values[0]
        if entry >= <size_t>len(self.value_ends):
            return Span(values, values)
        return Span(values + (self.value_ends[entry - 1] if entry else 0), values + self.value_ends[entry])


cdef inline size_t position_of(uint64_t key, const uint64_t* keys, size_t count) noexcept nogil:
    """Returns `count` if it is not among the ascending keys."""
    cdef size_t low = 0, high = count, middle
    while low < high:
        middle = (low + high) // 2
        if keys[middle] < key:
            low = middle + 1
        else:
            high = middle
    return low if low < count and keys[low] == key else count


@cython.final
cdef class Expander:
    """An Expander makes the features of a `TemplateSpec` for each token of a sentence."""

    def __init__(self, spec):
        self.literals = Buffer()
        self.steps = Buffer()
        self.views = Buffer()
        self.view_text = Buffer()
        self.edges = Buffer()
        self.pieces = Buffer()
        self.vector_uses = Buffer()
        self.lexicons = Lexicons(spec.lexicon) if spec.lexicons else None
        templates = {}
        cdef VectorUse use
        for field, template in enumerate(spec.parsed_templates()):
            macro = template.macros[0] if template.macros else None
            kind = spec.lexicons[macro.lexicon - 1] if macro and macro.lexicon else None
            if kind and kind.dimensions:
                name = store_text(self.literals, "".join(template.literals))
                use = VectorUse(name, macro.row, macro.column, macro.lexicon, kind.dimensions, kind.first_number, field)
                self.vector_uses.append(&use, sizeof(VectorUse))
            else:
                templates[field] = template
        macros = [macro for template in templates.values() for macro in template.macros]
        views = sorted(set(map(view_of, macros)))
        self.view_count = len(views)
        self.plain_views = sum([view[0] < LEXICON for view in views])
        self.most_macros = max([len(template.macros) for template in templates.values()], default=0)
        self.max_offset = max([abs(macro.row) for macro in macros], default=0)
        self.expansions = []
        for function, column, length, lexicon, pattern in views:
            has_phrases = lexicon and spec.lexicons[lexicon - 1].has_phrases
            (<View*>self.views.extend(sizeof(View)))[0] = View(function, column, length, lexicon, has_phrases)
            self.expansions.append(expansion(FUNCTIONS[function], pattern) if function > LEXICON else None)
        cdef Step step
        for field, template in templates.items():
            ending = END_PAIR_FEATURE if template.is_for_pairs else END_FEATURE
            for literal, macro in zip(template.literals, [*template.macros, None]):
                step = Step(store_text(self.literals, literal), ending, field, 0)
                if macro is not None:
                    step.action = MACRO
                    step.offset = macro.row * len(views) + views.index(view_of(macro))
                self.steps.append(&step, sizeof(Step))
                self.step_count += 1
        # A macro that looks outside the sentence gets padding, such as _B-1 or _B+2, as in CRF++.
        cdef Piece edge
        for row in [*range(-self.max_offset, 0), *range(1, self.max_offset + 1)]:
            edge = store_text(self.view_text, f"_B{row:+d}")
            self.longest_view = max(self.longest_view, edge.size)
            for _ in views:
                self.edges.append(&edge, sizeof(Piece))

    cdef report_matches(self, Builder builder):
        """Tells the builder which lexicons have matched in the sentences that it was given."""
        if self.lexicons is not None:
            if builder.training:
                for number in range(64):
                    if self.lexicons.matched >> <int>number & 1:
                        builder.matched.add(lexicon_name(number))
            self.lexicons.matched = 0

    cdef int compute_views(self, const Span* cells, size_t columns, size_t length) except -1 nogil:
        """Fills `pieces` with every view of every token, between the padding for the sentence's two ends."""
        cdef size_t token, i, start, half = self.edges.size // 2
        cdef const View* views = <View*>self.views.data
        self.pieces.size = 0
        self.pieces.append(self.edges.data, half)
        self.pieces.extend(length * self.view_count * sizeof(Piece))
        for token in range(length):
            for i in range(self.plain_views):
                start = self.view_text.size
                append_view(self.view_text, views[i], cells[token * columns + views[i].column])
                self.set_piece(token, i, start)
        for i in range(self.plain_views, self.view_count):
            if views[i].function == LEXICON:
                self.look_up(i, cells + views[i].column, columns, length)
            else:
                with gil:
                    self.match_patterns(i, cells + views[i].column, columns, length)
        return self.pieces.append(self.edges.data + half, half)

    cdef int set_piece(self, size_t token, size_t view, size_t start) except -1 nogil:
        """Makes it the text from `start` to the end of `view_text`."""
        cdef size_t size = self.view_text.size - start
        (<Piece*>self.pieces.data)[(self.max_offset + token) * self.view_count + view] = Piece(start, size)
        self.longest_view = max(self.longest_view, size)
        return 0

    cdef int look_up(self, size_t view, const Span* cells, size_t columns, size_t length) except -1 nogil:
        """From left to right, the longest phrase at a token gives its value to all of its tokens."""
        cdef View lookup = (<View*>self.views.data)[view]
        cdef View start_of_value = View(PREFIX, 0, lookup.length, 0, False)
        cdef size_t token, start, first = 0
        cdef Match match = Match(entry=NONE, length=0)
        for token in range(length):
            if token >= first + match.length:
                first = token
                match = self.lexicons.longest_match(lookup.lexicon, cells + token * columns, columns, length - token)
            start = self.view_text.size
            if match.entry == NONE:
                self.view_text.append(<const char*>"_", 1)
            else:
                if lookup.has_phrases:
                    self.view_text.append(<const char*>"B-" if token == first else <const char*>"I-", 2)
                append_view(self.view_text, start_of_value, self.lexicons.value_of(match.entry))
            self.set_piece(token, view, start)
        return 0

    cdef int match_patterns(self, size_t view, const Span* cells, size_t columns, size_t length) except -1:
        cdef size_t token, start
        cdef Span cell
        cdef bytes text
        for token in range(length):
            cell = cells[token * columns]
            text = self.expansions[view](cell.start[: cell.end - cell.start])
            start = self.view_text.size
            self.view_text.append(<const char*>text, len(text))
            self.set_piece(token, view, start)
        return 0

    cdef int add_vectors(
        self, Builder builder, const Span* cells, size_t columns, size_t token, size_t length
    ) except -1 nogil:
        """A vector's numbers are the values of features that are named by their places."""
        cdef VectorUse use
        cdef Py_ssize_t other
        cdef size_t place, first, rest
        cdef uint32_t entry
        cdef char digits[8]
        cdef char* end = &digits[0] + sizeof(digits)
        cdef char* start
        for use in (<VectorUse*>self.vector_uses.data)[: self.vector_uses.size // sizeof(VectorUse)]:
            other = <Py_ssize_t>token + use.row
            if not 0 <= other < <Py_ssize_t>length:
                continue
            entry = self.lexicons.longest_match(use.lexicon, cells + other * columns + use.column, columns, 1).entry
            first = use.first_number + entry * use.dimensions
            if entry == NONE or first + use.dimensions > <size_t>len(self.lexicons.vectors):
                continue
            builder.field = use.field
            for place in range(use.dimensions):
                start, rest = end, place
                while rest or start == end:
                    start -= 1
                    start[0] = c"0" + rest % 10
                    rest //= 10
                builder.extend_name_padded(self.literals.data + use.name.start, use.name.size)
                builder.extend_name(Span(start, end))
                builder.add(self.lexicons.vectors[first + place])
        return 0

    cdef int add_sentence(
        self, Builder builder, const Span* cells, size_t columns, const Span* labels, size_t length
    ) except -1 nogil:
        """Adds a sentence to the builder. `cells` is [length, columns], and `labels` is [length]."""
        cdef size_t token, i, edge_text_size = self.view_text.size
        cdef bint has_label = False
        for token in range(length):
            has_label |= labels[token].start < labels[token].end
        if not builder.accepts_sentence(length, has_label):
            return 0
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
            for i in range(step_count):
                if at == NULL:
                    at = builder.pending_names.extend(longest_name)
                at = copy_piece(at, literals, steps[i].literal)
                if steps[i].action == MACRO:
                    at = copy_piece(at, view_text, token_pieces[steps[i].offset])
                    continue
                builder.pending_names.size = at - builder.pending_names.data
                at = NULL
                builder.field = steps[i].field
                if steps[i].action == END_FEATURE:
                    builder.add(1)
                else:
                    builder.add_pair()
            if self.vector_uses.size:
                self.add_vectors(builder, cells, columns, token, length)
            if builder.base and labels[token].start:
                builder.position = labels[token].start - builder.base
            builder.end_example(labels[token], 1)
            token_pieces += self.view_count
        self.view_text.size = edge_text_size
        return builder.end_sentence()
