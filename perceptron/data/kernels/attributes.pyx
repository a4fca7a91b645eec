"""Parsers for the formats that list their features: LIBSVM, Vowpal Wabbit and CRFsuite."""

cimport cython
from libc.stdint cimport UINT64_MAX, uint64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport qsort
from libc.string cimport memcpy

from perceptron.core.kernels.buffers cimport SLACK, Buffer
from perceptron.data.kernels.parser cimport Parser
from perceptron.data.kernels.text cimport Span, find, is_blank, is_digit, next_word, number_in, shown, starts_with, trimmed

cdef extern from * nogil:
    int trailing_zeros "__builtin_ctzll"(uint64_t word)

cdef struct Entry:
    uint64_t index
    Span digits
    double value


cdef int by_index(const void* first, const void* second) noexcept nogil:
    cdef const Entry* a = <Entry*>first
    cdef const Entry* b = <Entry*>second
    if a.index != b.index:
        return 1 if a.index > b.index else -1
    return (a.value > b.value) - (a.value < b.value)


cdef class LibsvmParser(Parser):
    """A row is put in order of index and its repeats added up, so every spelling of it trains alike."""

    cdef Buffer entries

    def __init__(self):
        self.entries = Buffer()

    cdef int read_line(self, Span line) except -1 nogil:
        cdef Span label = next_word(line.start, line.end)
        if label.start == label.end or label.start[0] == c"#":
            return 0
        if find(label.start, label.end, c":") < label.end:
            label.end = label.start
        elif find(label.start, label.end, c",") < label.end:
            with gil:
                self.builder.refuse(f"{shown(label)} is not one label; a row has one, without a comma")
        if not self.builder.wants(label):
            with gil:
                self.builder.refuse("the row has no label")
        line.end = find(label.end, line.end, c"#")  # C# is a label
        self.entries.size = 0
        cdef bint ascending = self.read_entries(label.end, line.end)
        cdef Entry* entries = <Entry*>self.entries.data
        cdef size_t i, count = self.entries.size // sizeof(Entry)
        if not ascending:
            qsort(entries, count, sizeof(Entry), by_index)
        for i in range(count):
            if not ascending and i + 1 < count and entries[i + 1].index == entries[i].index:
                entries[i + 1].value += entries[i].value
            elif entries[i].value != 0:
                self.builder.spell(entries[i].digits)
                self.builder.add(entries[i].value)
        return self.builder.end_example(label, 1)

    cdef int read_entries(self, const char* at, const char* end) except -1 nogil:
        """Fills `entries`, and tells whether their indices ascend."""
        cdef Entry entry
        cdef Span word
        cdef uint64_t previous = 0
        cdef bint ascending = True
        while True:
            while at < end and is_blank(at[0]):
                at += 1
            if at == end:
                return ascending
            entry.digits.start, entry.index = at, 0
            while at < end and is_digit(at[0]):
                if entry.index >= UINT64_MAX // 10 and entry.index > (UINT64_MAX - (at[0] - c"0")) // 10:
                    with gil:
                        self.builder.refuse(f"the index of {shown(next_word(entry.digits.start, end))} is over 64 bits")
                entry.index = 10 * entry.index + (at[0] - c"0")
                at += 1
            entry.digits.end = at
            if at == entry.digits.start or at == end or at[0] != c":":
                word = next_word(entry.digits.start, end)
                at = word.end
                if starts_with(word, "qid:", 4):
                    continue
                with gil:
                    self.builder.refuse(f"expected index:value, with a whole number as the index, found {shown(word)}")
            while entry.digits.start[0] == c"0" and entry.digits.start + 1 < at:
                entry.digits.start += 1
            word.start = at = at + 1
            while at < end and not is_blank(at[0]):
                at += 1
            word.end = at
            entry.value = 1 if at == word.start + 1 and word.start[0] == c"1" else self.value_of(word)
            ascending &= entry.index > previous or self.entries.size == 0
            previous = entry.index
            self.entries.append(&entry, sizeof(Entry))


cdef inline uint64_t bytes_equal(uint64_t word, uint64_t byte) noexcept nogil:
    """Its lowest set bit is in the first of the word's bytes that matches."""
    word ^= 0x0101010101010101ULL * byte
    return (word - 0x0101010101010101ULL) & ~word & 0x8080808080808080ULL


cdef inline const char* end_of_name(const char* at, const char* end) noexcept nogil:
    """The first blank or colon. Eight bytes are tried at once, since a loop over each mispredicts its end."""
    cdef uint64_t word, found
    while end - at >= 8:
        memcpy(&word, at, 8)
        found = bytes_equal(word, c" ") | bytes_equal(word, c"\t") | bytes_equal(word, c":")
        if found:
            return at + (trailing_zeros(found) >> 3)
        at += 8
    while at < end and not is_blank(at[0]) and at[0] != c":":
        at += 1
    return at


@cython.final
cdef class VwParser(Parser):
    """A feature is named `namespace^feature`, as in Vowpal Wabbit's own audit output."""

    cdef int read_line(self, Span line) except -1 nogil:
        cdef const char* bar = find(line.start, line.end, c"|")
        if bar == line.end:
            with gil:
                self.builder.refuse(f"expected | before the features: {shown(line)}")
        # The tag is the word that touches the bar or starts with a quote. A lone number there is surely the label.
        cdef const char* end = find(line.start, bar, c"'")
        while line.start < end < bar and not is_blank((end - 1)[0]):
            end = find(end + 1, bar, c"'")
        cdef Span label = next_word(line.start, end)
        if end == bar and not (label.end == bar and number_in(label, c".") == number_in(label, c".")):
            while end > line.start and not is_blank((end - 1)[0]):
                end -= 1
            label = next_word(line.start, end)
        cdef Span importance = next_word(label.end, end), rest = trimmed(importance.end, end)
        if rest.start < rest.end or find(label.start, label.end, c":") < label.end:
            with gil:
                self.builder.refuse(f"expected label [importance] ['tag] before |, found {shown(Span(line.start, bar))}")
        if find(label.start, label.end, c",") < label.end:
            with gil:
                self.builder.refuse(f"{shown(label)} is not one label; a row has one, without a comma")
        if not self.builder.wants(label):
            return 0
        while bar < line.end:
            end = find(bar + 1, line.end, c"|")
            self.read_namespace(Span(bar + 1, end))
            bar = end
        return self.builder.end_example(label, self.value_of(importance) if importance.start < importance.end else 1)

    cdef int read_namespace(self, Span text) except -1 nogil:
        cdef Span namespace, name
        cdef double value, scale = self.read_feature(&text, &namespace)
        cdef const char* caret = "^"
        cdef char position[24]
        cdef size_t nameless = 0
        cdef bint roomy
        while True:
            while text.start < text.end and is_blank(text.start[0]):
                text.start += 1
            if text.start == text.end:
                return 0
            value = scale * self.read_feature(&text, &name)
            roomy = text.end - name.start >= SLACK
            if name.start == name.end:  # dense values, such as `:0.5 :2`, are told apart by their place
                name.start = &position[0]
                name.end = name.start + snprintf(position, sizeof(position), ":%zu", nameless)
                nameless += 1
            if value != 0:
                if namespace.start < namespace.end:
                    self.builder.spell(namespace)
                    self.builder.spell(Span(caret, caret + 1))
                if roomy:
                    self.builder.spell_quickly(name.start, name.end - name.start)
                else:
                    self.builder.spell(name)
                self.builder.add(value)

    cdef inline double read_feature(self, Span* text, Span* name) except? -1 nogil:
        """Takes `name` or `name:value` off the front of the text, and returns the value; 1 if there is none."""
        name[0] = Span(text.start, end_of_name(text.start, text.end))
        text.start = name.end
        if name.end == text.end or name.end[0] != c":":
            return 1
        text.start = next_word(name.end, text.end).end
        return self.value_of(Span(name.end + 1, text.start))


cdef inline bint is_escape(const char* at, const char* end) noexcept nogil:
    return at[0] == c"\\" and at + 1 < end and (at[1] == c":" or at[1] == c"\\")


cdef class CrfsuiteParser(Parser):
    cdef Buffer label

    def __init__(self):
        self.label = Buffer()

    cdef int read_line(self, Span line) except -1 nogil:
        cdef const char* at = find(line.start, line.end, c"\t")
        cdef const char* end
        cdef Span label = trimmed(line.start, at)
        if not self.builder.wants(label):
            with gil:
                self.builder.refuse("the token has no label before the first tab")
        if at == line.end and find(label.start, label.end, c" ") < label.end:
            with gil:
                self.builder.refuse(f"the crfsuite format separates by tabs, and this line has none: {shown(line)}")
        while at < line.end:
            end = find(at + 1, line.end, c"\t")
            self.read_attribute(trimmed(at + 1, end))
            at = end
        end = trimmed(line.start, line.end).end
        self.builder.mark(end, end, c"\t")
        self.unescape(&label)
        return self.builder.end_example(label, 1)

    cdef int unescape(self, Span* label) except -1 nogil:
        self.label.size = 0
        while label.start < label.end:
            label.start += is_escape(label.start, label.end)
            self.label.append(label.start, 1)
            label.start += 1
        label[0] = Span(self.label.data, self.label.data + self.label.size)
        return 0

    cdef int read_attribute(self, Span text) except -1 nogil:
        if text.start == text.end:
            return 0
        cdef const char* at = text.start
        while at < text.end and at[0] != c":":
            if is_escape(at, text.end):
                self.builder.spell(Span(text.start, at))
                text.start = at = at + 1
            at += 1
        self.builder.spell(Span(text.start, at))
        cdef double value = number_in(Span(at + 1, text.end), c".") if at < text.end else 1
        if value != value:
            with gil:
                self.builder.refuse(f"{shown(Span(at + 1, text.end))} is not a number; write a colon in a name as \\:")
        return self.builder.add(value)

    cdef int end_record(self) except -1 nogil:
        return self.builder.end_sentence()
