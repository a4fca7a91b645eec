"""Parsers for the formats that have one token a line, in columns: CoNLL and CoNLL-U."""

from libc.stdint cimport uint32_t
from libc.string cimport memcmp, memmove

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.data.kernels.builder cimport LONGEST_SENTENCE
from perceptron.data.kernels.parser cimport Parser
from perceptron.data.kernels.templates cimport Expander
from perceptron.data.kernels.text cimport Span, find, is_blank, is_digit, next_word, quote_text, starts_with, trimmed

from perceptron.core.kernels.buffers import array_of

cdef enum:
    LONGEST_CELL = 65535
    ABSENT = -1  # the place of a column that the file lacks


cdef class SentenceParser(Parser):
    """A SentenceParser collects the cells of a sentence, and expands the templates over them when it ends.

    A line has `width` fields. Templates see those at the places `seen`, and the label is at `label`, or None.
    """

    cdef Expander expander
    cdef const uint32_t[::1] seen
    cdef Py_ssize_t label_place
    cdef size_t width
    cdef Buffer field_memory
    cdef Span* fields   # [width + 1]: of the current line. The last takes the surplus of a line that is too long
    cdef Buffer cells   # [length, len(seen)] Span
    cdef Buffer labels  # [length] Span
    cdef size_t length  # how many tokens the current sentence has so far

    def __init__(self, spec, size_t width, list seen, label):
        if max(*seen, label or 0) >= width:
            raise ValueError("a place is past the last column")
        self.expander = Expander(spec)
        self.width = width
        self.seen = array_of("I", seen)
        self.label_place = ABSENT if label is None else label
        self.field_memory = Buffer()
        self.fields = <Span*>self.field_memory.extend((width + 1) * sizeof(Span))
        self.cells = Buffer()
        self.labels = Buffer()

    def parse(self, builder, text, starts, ends):
        super().parse(builder, text, starts, ends)
        self.expander.report_matches(builder)

    cdef inline size_t split_at_each_tab(self, Span line) noexcept nogil:
        """Fills `fields`, and returns how many the line has. Some may be empty."""
        cdef const char* stop
        cdef size_t count = 0
        while line.start <= line.end:
            stop = find(line.start, line.end, c"\t")
            self.fields[min(count, self.width)] = trimmed(line.start, stop)
            count += 1
            line.start = stop + 1
        return count

    cdef inline int add_token(self, Span label) except -1 nogil:
        """Adds the token that is in `fields`."""
        cdef Span* cell
        cdef Py_ssize_t column
        for column in range(len(self.seen)):
            cell = self.fields + self.seen[column]
            if cell.end - cell.start > LONGEST_CELL:
                with gil:
                    self.builder.refuse(f"a column is longer than {LONGEST_CELL:,} bytes")
            self.cells.append(cell, sizeof(Span))
        self.length += 1
        if self.length > LONGEST_SENTENCE:
            with gil:
                self.builder.refuse(
                    f"a sentence of over {LONGEST_SENTENCE:,} tokens; a blank line must end each sentence"
                )
        return self.labels.append(&label, sizeof(Span))

    cdef int end_record(self) except -1 nogil:
        self.expander.add_sentence(
            self.builder, <Span*>self.cells.data, len(self.seen), <Span*>self.labels.data, self.length
        )
        self.cells.size = self.labels.size = self.length = 0
        return 0


cdef class ConllParser(SentenceParser):
    """This parser reads CoNLL of a `ConllDialect`."""

    cdef bint tabs, indented
    cdef bytes unlabelled
    cdef Span mark_of_no_label  # its text

    def __init__(self, spec, dialect):
        super().__init__(spec, dialect.width, dialect.seen, dialect.label)
        self.tabs = dialect.tabs
        self.indented = dialect.indented
        self.unlabelled = (dialect.unlabelled or "").encode()
        self.mark_of_no_label = Span(self.unlabelled, <const char*>self.unlabelled + len(self.unlabelled))

    cdef int read_line(self, Span line) except -1 nogil:
        cdef Span content = trimmed(line.start, line.end)
        cdef size_t count = self.split(content)
        if self.length == 0 and self.is_comment(content, count):
            return 0
        if count != self.width and not self.split_with_blank_cells(line, count):
            with gil:
                self.builder.refuse(
                    f"expected {self.width} {'tab-separated ' if self.tabs else ''}"
                    f"column{'s' if self.width > 1 else ''}, found {count}: {quote_text(content)}"
                )
        cdef const char* end = self.fields[self.width - 1].end
        self.builder.add_prediction_span(end, end, c"\t" if self.tabs else c" ")
        if self.label_place == ABSENT or are_equal(self.fields[self.label_place], self.mark_of_no_label):
            return self.add_token(Span(NULL, NULL))
        return self.add_token(self.fields[self.label_place])

    cdef inline size_t split(self, Span line) noexcept nogil:
        """Fills `fields`, and returns how many the line has. A run of separators counts as one."""
        cdef Span cell
        cdef size_t count = 0
        while line.start < line.end:
            if self.tabs:
                while is_blank(line.start[0]):
                    line.start += 1
                cell = trimmed(line.start, find(line.start, line.end, c"\t"))
            else:
                cell = next_word(line.start, line.end)
            self.fields[min(count, self.width)] = cell
            line.start = cell.end
            count += 1
        return count

    cdef bint split_with_blank_cells(self, Span line, size_t filled) noexcept nogil:
        """Fills `fields` from a line that has too few filled cells, and tells whether it is a token all the same.

        Only the word, and the columns that are left out, may be blank.
        """
        cdef Py_ssize_t column
        if self.tabs:
            if self.split_at_each_tab(line) != self.width:
                return False
        elif filled + 1 == self.width and is_blank(line.start[0]) and not self.indented:
            memmove(self.fields + 1, self.fields, filled * sizeof(Span))
            self.fields[0] = Span(line.start, line.start)
        else:
            return False
        for column in range(1, len(self.seen)):
            if is_empty(self.fields[self.seen[column]]):
                return False
        return self.label_place == ABSENT or not is_empty(self.fields[self.label_place])

    cdef inline bint is_comment(self, Span line, size_t count) noexcept nogil:
        """Tells whether a line before a sentence is a comment. One that has a token's columns is usually a token."""
        if not starts_with(line, "#", 1):
            return False
        if count != self.width:
            return True
        if not starts_with(line, "# ", 2):
            return False
        if self.width == 1:
            return True
        # Such as `# sent_id = s1`, in a file of four columns.
        cdef Span third_word = next_word(next_word(line.start + 1, line.end).end, line.end)
        return is_mark(third_word, c"=")


cdef inline bint is_empty(Span cell) noexcept nogil:
    return cell.start == cell.end


cdef inline bint are_equal(Span cell, Span other) noexcept nogil:
    cdef size_t size = cell.end - cell.start
    return size == <size_t>(other.end - other.start) and memcmp(cell.start, other.start, size) == 0


cdef inline bint is_mark(Span cell, char mark) noexcept nogil:
    return cell.end - cell.start == 1 and cell.start[0] == mark


cdef class ConlluParser(SentenceParser):
    """This parser reads CoNLL-U, or CoNLL-U Plus, whose columns have these `names`."""

    cdef Py_ssize_t id_place
    cdef Py_ssize_t form_place  # only if the label is the lemma
    cdef bint underscore_is_label

    def __init__(self, spec, list names, list seen, str label, bint underscore_is_label):
        super().__init__(spec, len(names), [names.index(name) for name in seen], names.index(label))
        self.id_place = names.index("id") if "id" in names else ABSENT
        self.form_place = names.index("form") if "form" in names and label == "lemma" else ABSENT
        self.underscore_is_label = underscore_is_label

    cdef int read_line(self, Span line) except -1 nogil:
        line = trimmed(line.start, line.end)
        cdef size_t count = self.split_at_each_tab(line)
        if starts_with(line, "#", 1) and (self.id_place == 0 or count != self.width):
            return 0
        if count != self.width:
            with gil:
                self.builder.refuse(
                    f"expected {self.width} tab-separated columns, found {count}: {quote_text(line)}; "
                    "a first line such as '# global.columns = ID FORM NER' names other columns than CoNLL-U's ten"
                    + ("" if self.builder.training else ", and --format text reads a sentence a line")
                )
        if self.id_place != ABSENT and not self.read_id(self.fields[self.id_place]):
            return 0
        cdef Span label = self.fields[self.label_place]
        if is_empty(label) and self.builder.training:
            with gil:
                self.builder.refuse(f"column {self.label_place + 1}, which is to be learned, is empty")
        self.builder.add_prediction_span(label.start, label.end, 0)
        if is_mark(label, c"_") and not self.underscore_is_label and not self.is_lemma_of_underscore():
            label.end = label.start
        return self.add_token(label)

    cdef inline bint is_lemma_of_underscore(self) noexcept nogil:
        return self.form_place != ABSENT and is_mark(self.fields[self.form_place], c"_")

    cdef inline int read_id(self, Span word_id) except -1 nogil:
        """Tells whether it is that of a token, and not of a range or an empty node."""
        cdef const char* at = word_id.start
        while at < word_id.end and is_digit(at[0]):
            at += 1
        if at == word_id.start or (at < word_id.end and at[0] != c"-" and at[0] != c"."):
            with gil:
                self.builder.refuse(f"{quote_text(word_id)} is not a CoNLL-U word id")
        # Files joined by `cat` may lack the blank line between them, but the ids start again.
        if self.length and is_mark(word_id, c"1"):
            self.end_record()
        return at == word_id.end
