"""Parsers for the formats that have one token a line, in columns: CoNLL and CoNLL-U."""

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.data.kernels.builder cimport LONGEST_SENTENCE
from perceptron.data.kernels.parser cimport Parser
from perceptron.data.kernels.templates cimport Expander
from perceptron.data.kernels.text cimport Span, find, is_blank, is_digit, next_word, quote_text, trimmed

cdef enum:
    LONGEST_CELL = 65535
    CONLLU_COLUMNS = 10
    FORM_COLUMN = 1


cdef class SentenceParser(Parser):
    """A SentenceParser collects the cells of a sentence, and expands the templates over them when it ends."""

    cdef Expander expander
    cdef Buffer cells   # [length, columns] Span
    cdef Buffer labels  # [length] Span
    cdef size_t columns
    cdef size_t length  # how many tokens the current sentence has so far

    def __init__(self, templates, size_t columns):
        self.expander = Expander(templates)
        self.cells = Buffer()
        self.labels = Buffer()
        self.columns = columns

    cdef inline int add_cell(self, Span cell) except -1 nogil:
        if cell.end - cell.start > LONGEST_CELL:
            with gil:
                self.builder.refuse(f"a column is longer than {LONGEST_CELL:,} bytes")
        return self.cells.append(&cell, sizeof(Span))

    cdef inline int end_token(self, Span label) except -1 nogil:
        self.length += 1
        if self.length > LONGEST_SENTENCE:
            with gil:
                self.builder.refuse(
                    f"a sentence of over {LONGEST_SENTENCE:,} tokens; a blank line must end each sentence"
                )
        return self.labels.append(&label, sizeof(Span))

    cdef int end_record(self) except -1 nogil:
        self.expander.add_sentence(
            self.builder, <Span*>self.cells.data, self.columns, <Span*>self.labels.data, self.length
        )
        self.cells.size = self.labels.size = self.length = 0
        return 0


cdef class ConllParser(SentenceParser):
    """This parser reads `columns` cells a line, then a label if `labelled`. With `tabs`, a cell may have spaces."""

    cdef bint labelled, tabs

    def __init__(self, templates, size_t columns, bint labelled, bint tabs):
        super().__init__(templates, columns)
        self.labelled = labelled
        self.tabs = tabs

    cdef int read_line(self, Span line) except -1 nogil:
        line = trimmed(line.start, line.end)
        cdef Span cell, label = Span(NULL, NULL)
        cdef const char* at = line.start
        cdef size_t count = 0
        cdef size_t expected = self.columns + 1 if self.labelled else self.columns
        cdef char separator = c"\t" if self.tabs else c" "
        while at < line.end:
            if self.tabs:
                while is_blank(at[0]):
                    at += 1
                cell = trimmed(at, find(at, line.end, c"\t"))
            else:
                cell = next_word(at, line.end)
            if count < self.columns:
                self.add_cell(cell)
            else:
                label = cell
            at = cell.end
            count += 1
        if count != expected:
            with gil:
                self.builder.refuse(
                    f"expected {expected} {'tab-separated ' if self.tabs else ''}column{'s' if expected > 1 else ''}, "
                    f"found {count}: {quote_text(line)}"
                )
        self.builder.add_prediction_span(line.end, line.end, separator)
        return self.end_token(label)


cdef class ConlluParser(SentenceParser):
    """This parser reads CoNLL-U. Templates see only FORM, so that no gold annotation can leak into the features."""

    cdef int label_column

    def __init__(self, templates, int label_column):
        super().__init__(templates, 1)
        self.label_column = label_column

    cdef int read_line(self, Span line) except -1 nogil:
        cdef Span fields[CONLLU_COLUMNS]
        line = trimmed(line.start, line.end)
        if line.start < line.end and line.start[0] == c"#":
            return 0
        cdef const char* at = line.start
        cdef const char* stop
        cdef int count = 0
        while at < line.end:
            stop = find(at, line.end, c"\t")
            if count < CONLLU_COLUMNS:
                fields[count] = trimmed(at, stop)
            count += 1
            at = stop + 1
        if count != CONLLU_COLUMNS:
            with gil:
                self.builder.refuse(f"CoNLL-U has 10 tab-separated columns, found {count}: {quote_text(line)}")
        at = fields[0].start
        while at < fields[0].end and is_digit(at[0]):
            at += 1
        if at == fields[0].start or (at < fields[0].end and at[0] != c"-" and at[0] != c"."):
            with gil:
                self.builder.refuse(f"{quote_text(fields[0])} is not a CoNLL-U word id")
        # Files joined by `cat` may lack the blank line between them, but the ids start again.
        if self.length and at == fields[0].end == fields[0].start + 1 and fields[0].start[0] == c"1":
            self.end_record()
        if at < fields[0].end:  # a range or an empty node
            return 0
        cdef Span label = fields[self.label_column]
        if label.start == label.end and self.builder.training:
            with gil:
                self.builder.refuse(f"column {self.label_column + 1}, which is to be learned, is empty")
        self.add_cell(fields[FORM_COLUMN])
        self.builder.add_prediction_span(label.start, label.end, 0)
        return self.end_token(label)
