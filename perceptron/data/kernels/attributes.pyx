"""Parsers for the formats that list their features: LIBSVM, Vowpal Wabbit and CRFsuite."""

cimport cython
from libc.math cimport isnan
from libc.stdint cimport UINT64_MAX, uint64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport qsort
from libc.string cimport memcpy

from perceptron.core.kernels.buffers cimport SLACK, Buffer
from perceptron.data.kernels.parser cimport Parser
from perceptron.data.kernels.text cimport (
    Span, find, is_blank, is_digit, next_word, parse_number, quote_text, starts_with, trimmed,
)

cdef extern from * nogil:
    int trailing_zeros "__builtin_ctzll"(uint64_t word)

cdef struct Entry:  # one index:value of a LIBSVM row
    uint64_t index
    Span digits  # the index as text, without leading zeros
    double value


cdef int compare_entries(const void* first, const void* second) noexcept nogil:
    """Orders entries by index and then by value, so that repeats are always added up in the same order."""
    cdef const Entry* a = <Entry*>first
    cdef const Entry* b = <Entry*>second
    if a.index != b.index:
        return 1 if a.index > b.index else -1
    if a.value != b.value:
        return 1 if a.value > b.value else -1
    return 0


cdef class LibsvmParser(Parser):
    """This parser reads lines of `label index:value index:value`.

    A row is sorted by index and its repeats are added up, so that the order in the file does not change the model.
    """

    cdef Buffer entries  # Entry: those of the current row

    def __init__(self):
        self.entries = Buffer()

    cdef int read_line(self, Span line) except -1 nogil:
        cdef Span label = next_word(line.start, line.end)
        if label.start == label.end or label.start[0] == c"#":
            return 0
        if find(label.start, label.end, c":") < label.end:
            label.end = label.start  # the first word is a feature, so there is no label
        elif find(label.start, label.end, c",") < label.end:
            with gil:
                self.builder.refuse(f"{quote_text(label)} is not one label; a row has one, without a comma")
        if not self.builder.accepts_label(label):
            with gil:
                self.builder.refuse("the row has no label")
        line.end = find(label.end, line.end, c"#")  # a comment can only start after the label, which may be C#
        self.entries.size = 0
        cdef bint ascending = self.read_entries(label.end, line.end)
        cdef Entry* entries = <Entry*>self.entries.data
        cdef size_t i, count = self.entries.size // sizeof(Entry)
        if not ascending:
            qsort(entries, count, sizeof(Entry), compare_entries)
        for i in range(count):
            if not ascending and i + 1 < count and entries[i + 1].index == entries[i].index:
                entries[i + 1].value += entries[i].value
            elif entries[i].value != 0:
                self.builder.extend_name(entries[i].digits)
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
            entry.digits.start = at
            entry.index = 0
            while at < end and is_digit(at[0]):
                # The first test is for speed: it nearly always saves the division.
                if entry.index >= UINT64_MAX // 10 and entry.index > (UINT64_MAX - (at[0] - c"0")) // 10:
                    with gil:
                        word = next_word(entry.digits.start, end)
                        self.builder.refuse(f"the index of {quote_text(word)} is over 64 bits")
                entry.index = 10 * entry.index + (at[0] - c"0")
                at += 1
            entry.digits.end = at
            if at == entry.digits.start or at == end or at[0] != c":":
                word = next_word(entry.digits.start, end)
                at = word.end
                if starts_with(word, "qid:", 4):
                    continue
                with gil:
                    self.builder.refuse(
                        f"expected index:value, with a whole number as the index, found {quote_text(word)}"
                    )
            while entry.digits.start[0] == c"0" and entry.digits.start + 1 < at:
                entry.digits.start += 1
            at += 1  # the colon
            word.start = at
            while at < end and not is_blank(at[0]):
                at += 1
            word.end = at
            if at == word.start + 1 and word.start[0] == c"1":  # the commonest value, which needs no parsing
                entry.value = 1
            else:
                entry.value = self.value_of(word)
            ascending &= entry.index > previous or self.entries.size == 0
            previous = entry.index
            self.entries.append(&entry, sizeof(Entry))


cdef inline uint64_t bytes_equal(uint64_t word, uint64_t byte) noexcept nogil:
    """Returns 0 if no byte of the word is `byte`, or else a mask whose lowest set bit is in the first that is."""
    word ^= 0x0101010101010101ULL * byte
    return (word - 0x0101010101010101ULL) & ~word & 0x8080808080808080ULL


cdef inline const char* end_of_name(const char* at, const char* end) noexcept nogil:
    """Finds the first blank or colon. It tests eight bytes at once, since a loop over each mispredicts its end."""
    cdef uint64_t word, found
    while end - at >= <Py_ssize_t>sizeof(word):
        memcpy(&word, at, sizeof(word))
        found = bytes_equal(word, c" ") | bytes_equal(word, c"\t") | bytes_equal(word, c":")
        if found:
            return at + (trailing_zeros(found) >> 3)  # from bits to bytes
        at += sizeof(word)
    while at < end and not is_blank(at[0]) and at[0] != c":":
        at += 1
    return at


@cython.final
cdef class VwParser(Parser):
    """This parser reads lines of `label [importance] ['tag] |namespace feature[:value] ...`.

    A feature is named `namespace^feature`, as in Vowpal Wabbit's own audit output.
    """

    cdef int read_line(self, Span line) except -1 nogil:
        cdef const char* bar = find(line.start, line.end, c"|")
        if bar == line.end:
            with gil:
                self.builder.refuse(f"expected | before the features: {quote_text(line)}")
        # The tag is the word that touches the bar or starts with a quote. A lone number there is surely the label.
        cdef const char* end = find(line.start, bar, c"'")
        while line.start < end < bar and not is_blank((end - 1)[0]):
            end = find(end + 1, bar, c"'")
        cdef Span label = next_word(line.start, end)
        if end == bar and (label.end != bar or isnan(parse_number(label, c"."))):
            while end > line.start and not is_blank((end - 1)[0]):
                end -= 1
            label = next_word(line.start, end)
        cdef Span importance = next_word(label.end, end)
        cdef Span rest = trimmed(importance.end, end)
        if rest.start < rest.end or find(label.start, label.end, c":") < label.end:
            with gil:
                self.builder.refuse(
                    f"expected label [importance] ['tag] before |, found {quote_text(Span(line.start, bar))}"
                )
        if find(label.start, label.end, c",") < label.end:
            with gil:
                self.builder.refuse(f"{quote_text(label)} is not one label; a row has one, without a comma")
        if not self.builder.accepts_label(label):
            return 0
        while bar < line.end:
            end = find(bar + 1, line.end, c"|")
            self.read_namespace(Span(bar + 1, end))
            bar = end
        cdef double weight = self.value_of(importance) if importance.start < importance.end else 1
        return self.builder.end_example(label, weight)

    cdef int read_namespace(self, Span text) except -1 nogil:
        """Adds the features that follow one bar. A word that touches the bar is `namespace` or `namespace:scale`."""
        cdef Span namespace, name
        cdef double value
        cdef double scale = self.read_feature(&text, &namespace)
        cdef const char* caret = "^"
        cdef char position[24]
        cdef size_t unnamed_count = 0
        cdef bint is_padded
        while True:
            while text.start < text.end and is_blank(text.start[0]):
                text.start += 1
            if text.start == text.end:
                return 0
            value = scale * self.read_feature(&text, &name)
            is_padded = text.end - name.start >= SLACK
            if name.start == name.end:  # dense values, such as `:0.5 :2`, are told apart by their place
                name.start = &position[0]
                name.end = name.start + snprintf(position, sizeof(position), ":%zu", unnamed_count)
                unnamed_count += 1
            if value != 0:
                if namespace.start < namespace.end:
                    self.builder.extend_name(namespace)
                    self.builder.extend_name(Span(caret, caret + 1))
                if is_padded:
                    self.builder.extend_name_padded(name.start, name.end - name.start)
                else:
                    self.builder.extend_name(name)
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
    """Tells whether `at` is a backslash that escapes a colon or another backslash."""
    return at[0] == c"\\" and at + 1 < end and (at[1] == c":" or at[1] == c"\\")


cdef class CrfsuiteParser(Parser):
    """This parser reads one token a line: its label, and then `name[:value]` attributes, separated by tabs."""

    cdef Buffer label  # the current label, without its escapes

    def __init__(self):
        self.label = Buffer()

    cdef int read_line(self, Span line) except -1 nogil:
        cdef const char* at = find(line.start, line.end, c"\t")
        cdef const char* end
        cdef Span label = trimmed(line.start, at)
        if not self.builder.accepts_label(label):
            with gil:
                self.builder.refuse("the token has no label before the first tab")
        if at == line.end and find(label.start, label.end, c" ") < label.end:
            with gil:
                self.builder.refuse(
                    f"the crfsuite format separates by tabs, and this line has none: {quote_text(line)}"
                )
        while at < line.end:
            end = find(at + 1, line.end, c"\t")
            self.read_attribute(trimmed(at + 1, end))
            at = end
        end = trimmed(line.start, line.end).end
        self.builder.add_prediction_span(end, end, c"\t")
        self.unescape(&label)
        return self.builder.end_example(label, 1)

    cdef int unescape(self, Span* label) except -1 nogil:
        """Points `label` at a copy of it without escapes, which lasts until the next call."""
        self.label.size = 0
        while label.start < label.end:
            if is_escape(label.start, label.end):
                label.start += 1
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
                self.builder.extend_name(Span(text.start, at))
                at += 1  # leaves out the backslash
                text.start = at
            at += 1
        self.builder.extend_name(Span(text.start, at))
        cdef double value = parse_number(Span(at + 1, text.end), c".") if at < text.end else 1
        if isnan(value):
            with gil:
                self.builder.refuse(
                    f"{quote_text(Span(at + 1, text.end))} is not a number; write a colon in a name as \\:"
                )
        return self.builder.add(value)

    cdef int end_record(self) except -1 nogil:
        return self.builder.end_sentence()
