"""Parsers for the formats that list their features: LIBSVM, Vowpal Wabbit, CRFsuite and fastText."""

cimport cython
from libc.math cimport isfinite, isnan
from libc.stdint cimport UINT64_MAX, uint32_t, uint64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport qsort
from libc.string cimport memcmp, memcpy

from perceptron.core.kernels.buffers cimport SLACK, Buffer
from perceptron.data.kernels.builder cimport LONGEST_SENTENCE
from perceptron.data.kernels.fields cimport append_field
from perceptron.data.kernels.parser cimport Parser
from perceptron.data.kernels.text cimport (
    Span, find, is_blank, is_digit, next_word, parse_number, quote_text, starts_with, trimmed,
)
from perceptron.data.kernels.words cimport Words

include "crosses.pxi"

cdef extern from * nogil:
    int trailing_zeros "__builtin_ctzll"(uint64_t word)

cdef extern from "<strings.h>" nogil:
    int strncasecmp(const char* first, const char* second, size_t size)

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
    """This parser reads lines of `label index:value index:value`, or with labels such as `1,3`.

    A row is sorted by index and its repeats are added up, so that the order in the file does not change the model.
    """

    cdef Buffer entries  # Entry: those of the current row
    cdef double weight   # of that row

    def __init__(self):
        self.entries = Buffer()

    cdef int read_line(self, Span line) except -1 nogil:
        cdef Span label = next_word(line.start, line.end)
        if label.start == label.end or label.start[0] == c"#":
            return 0
        cdef Span first_word = label
        if find(label.start, label.end, c":") < label.end:
            label.end = label.start  # the first word is a feature, so there is no label
        # Where rows have any number of labels, one that has none starts with a space.
        cdef bint may_have_none = first_word.start > line.start and not self.builder.has_targets
        if not (may_have_none or self.builder.accepts_label(label)):
            with gil:
                self.builder.refuse(
                    f"the row has no label; if {quote_text(first_word)} is a label and its weight, as XGBoost writes "
                    "them, write the label alone and then cost:weight"
                )
        line.end = find(label.end, line.end, c"#")  # a comment can only start after the label, which may be C#
        self.entries.size = 0
        self.weight = 1
        cdef bint ascending = self.read_entries(label.end, line.end)
        if not self.builder.accepts_weight(self.weight):
            return 0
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
        if not self.builder.has_targets and find(label.start, label.end, c",") < label.end:
            return self.builder.end_example_with_labels(label, self.weight)
        return self.builder.end_example(label, self.weight)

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
                if starts_with(word, "qid:", 4) or starts_with(word, "sid:", 4):
                    continue
                if starts_with(word, "cost:", 5):  # as in SVMlight
                    self.weight = self.value_of(Span(word.start + 5, word.end))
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
                entry.value = parse_number(word, c".")
                if not isfinite(entry.value):
                    with gil:
                        self.refuse_value(Span(entry.digits.start, word.end), word)
            ascending &= entry.index > previous or self.entries.size == 0
            previous = entry.index
            self.entries.append(&entry, sizeof(Entry))

    cdef int refuse_value(self, Span entry, Span value) except -1:
        if find(value.start, value.end, c":") < value.end:
            self.builder.refuse(
                f"{quote_text(entry)} is libffm's field:index:value; LIBSVM has index:value, so leave out the fields"
            )
        return self.builder.refuse(f"{quote_text(value)} is not a finite number")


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


cdef inline Span without_tag(const char* start, const char* bar) noexcept nogil:
    """Returns the words of a vw line that come before its tag, which starts with a quote or touches the bar."""
    cdef const char* end = find(start, bar, c"'")
    while start < end < bar and not is_blank((end - 1)[0]):
        end = find(end + 1, bar, c"'")
    cdef Span first = next_word(start, end)
    if end == bar and (first.end != bar or isnan(parse_number(first, c"."))):  # a lone number is surely the label
        while end > start and not is_blank((end - 1)[0]):
            end -= 1
    return trimmed(start, end)


def vw_tags(const unsigned char[::1] text, const uint32_t[::1] starts, const uint32_t[::1] ends):
    """Returns the tag of each row, without its quote and with a tab after it."""
    cdef Buffer field = Buffer()
    cdef const char* base = <const char*>&text[0]
    cdef const char* bar
    cdef Span tag
    cdef Py_ssize_t row
    tags = []
    for row in range(len(starts)):
        bar = find(base + starts[row], base + ends[row], c"|")
        tag = trimmed(without_tag(base + starts[row], bar).end, bar)
        if starts_with(tag, "'", 1):
            tag.start += 1
        field.size = 0
        append_field(field, tag)
        tags.append(field.data[: field.size])
    return tags


cdef inline bint is_word(Span value) noexcept nogil:
    """Tells whether a vw value is text, and not a number or a failed attempt at one."""
    cdef Py_ssize_t size = value.end - value.start
    if size == 0 or is_digit(value.start[0]) or value.start[0] in b"+-.":
        return False
    if size == 3 and strncasecmp(value.start, "nan", 3) == 0:
        return False
    return not ((size == 3 or size == 8) and strncasecmp(value.start, "infinity", size) == 0)


@cython.final
cdef class VwParser(Parser):
    """This parser reads lines of `label [importance [base]] ['tag] |namespace feature[:value] ...`.

    A feature is named `namespace^feature`, as in Vowpal Wabbit's own audit output. One whose value is text is named
    `namespace^feature^text`.
    """

    cdef Crosses crosses  # None if there are none

    def __init__(self, crosses):
        self.crosses = Crosses(crosses) if crosses else None

    cdef int read_line(self, Span line) except -1 nogil:
        cdef const char* bar = find(line.start, line.end, c"|")
        if bar == line.end:
            with gil:
                self.builder.refuse(f"expected | before the features: {quote_text(line)}")
        cdef Span words = without_tag(line.start, bar)
        # Vowpal Wabbit skips a key before a tab, as Hadoop writes one. A word before only a tab is still the label.
        cdef const char* tab = find(words.start, words.end, c"\t")
        if tab < words.end:
            words.start = tab
        cdef Span label = next_word(words.start, words.end)
        cdef Span importance = next_word(label.end, words.end)
        cdef Span base = next_word(importance.end, words.end)
        if base.end < words.end or find(label.start, label.end, c":") < label.end:
            with gil:
                self.builder.refuse(
                    f"expected label [importance [base]] ['tag] before |, found {quote_text(Span(line.start, bar))}"
                )
        if find(label.start, label.end, c",") < label.end:
            with gil:
                self.builder.refuse(f"{quote_text(label)} is not one label; a row has one, without a comma")
        cdef double weight = self.value_of(importance) if importance.start < importance.end else 1
        if not (self.builder.accepts_weight(weight) and self.builder.accepts_label(label)):
            return 0
        cdef const char* end
        while bar < line.end:
            end = find(bar + 1, line.end, c"|")
            self.read_namespace(Span(bar + 1, end))
            bar = end
        if self.crosses is not None:
            self.crosses.end_row(self.builder)
        if base.start < base.end and self.value_of(base) != 0:
            self.builder.set_base_score(self.value_of(base))
        return self.builder.end_example(label, weight)

    cdef int read_namespace(self, Span text) except -1 nogil:
        """Adds the features that follow one bar. A word that touches the bar is `namespace` or `namespace:scale`."""
        cdef Span name, written
        cdef Span namespace = take_name(&text)
        cdef double value
        cdef double scale = self.value_of(take_value(&text)) if has_value(text) else 1
        cdef const char* caret = "^"
        cdef char position[24]
        cdef size_t unnamed_count = 0
        cdef bint is_padded
        self.builder.enter_field(namespace)
        while True:
            while text.start < text.end and is_blank(text.start[0]):
                text.start += 1
            if text.start == text.end:
                return 0
            name = take_name(&text)
            value = scale
            written.start = NULL
            if has_value(text):
                written = take_value(&text)
                if is_word(written):
                    value = 1  # Vowpal Wabbit does not scale it
                else:
                    value *= self.value_of(written)
                    written.start = NULL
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
                if written.start:
                    self.builder.extend_name(Span(caret, caret + 1))
                    self.builder.extend_name(written)
                if self.crosses is not None:
                    self.crosses.note(namespace, self.builder.pending_name(), value)
                self.builder.add(value)


cdef inline Span take_name(Span* text) noexcept nogil:
    """Takes the name of `name` or `name:value` off the front of the text."""
    cdef Span name = Span(text.start, end_of_name(text.start, text.end))
    text.start = name.end
    return name


cdef inline bint has_value(Span text) noexcept nogil:
    return text.start < text.end and text.start[0] == c":"


cdef inline Span take_value(Span* text) noexcept nogil:
    """Takes `:value` off the front of the text."""
    cdef Span value = Span(text.start + 1, next_word(text.start, text.end).end)
    text.start = value.end
    return value


cdef inline bint is_escape(const char* at, const char* end) noexcept nogil:
    """Tells whether `at` is a backslash that escapes a colon or another backslash."""
    return at[0] == c"\\" and at + 1 < end and (at[1] == c":" or at[1] == c"\\")


cdef class CrfsuiteParser(Parser):
    """This parser reads one token a line: its label, and then `name[:value]` attributes, separated by tabs."""

    cdef Buffer label   # the current label, without its escapes
    cdef double weight  # of the current sentence

    def __init__(self):
        self.label = Buffer()
        self.weight = 1

    cdef int read_line(self, Span line) except -1 nogil:
        cdef const char* at = find(line.start, line.end, c"\t")
        cdef const char* end
        cdef Span label = trimmed(line.start, at)
        if starts_with(label, "@weight:", 8):
            self.weight = self.value_of(trimmed(label.start + 8, line.end))
            return 0
        if not self.builder.accepts_weight(self.weight):
            return 0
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
        if self.builder.example_count - self.builder.sentence_start() > LONGEST_SENTENCE:
            self.builder.end_sentence()  # which refuses it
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
        if self.weight != 1:
            self.builder.weigh_from(self.builder.sentence_start(), self.weight)
            self.weight = 1
        return self.builder.end_sentence()


@cython.final
cdef class FasttextParser(Parser):
    """This parser reads lines of text, in which a word such as `__label__spam` gives a label."""

    cdef Words words

    def __init__(self):
        self.words = Words()

    cdef int read_line(self, Span line) except -1 nogil:
        cdef Span label = Span(line.start, line.start), word = next_word(line.start, line.end)
        cdef size_t i
        cdef const char* last_label = line.start  # where it ends, if it is not the first
        self.words.start()
        while word.start < word.end:
            if not starts_with(word, "__label__", 9):
                self.words.add(word)
            elif label.start < label.end:
                last_label = word.end
            else:
                label = Span(word.start + 9, word.end)
            word = next_word(word.end, line.end)
        if not self.builder.accepts_label(label):
            return 0
        self.words.finish(1)
        for i in range(self.words.count):
            self.builder.extend_name(self.words.at(i))
            self.builder.add(1)
        self.builder.end_example(label, 1)
        word = label
        while word.end < last_label:
            word = next_word(word.end, line.end)
            if starts_with(word, "__label__", 9):
                self.builder.add_further_label(Span(word.start + 9, word.end))
        return 0
