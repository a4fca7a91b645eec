"""Finds records (lines or sentences) in text, and divides them among shards."""

from libc.stdint cimport UINT32_MAX, uint32_t, uint64_t
from libc.string cimport memcpy

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.core.kernels.hashing cimport random_below
from perceptron.data.kernels.quoting cimport quoted_cell
from perceptron.data.kernels.text cimport Span, find, is_blank, starts_with, trimmed

from perceptron.core.kernels.buffers import zeros


cdef class Framing:
    """A Framing says how a format's text divides into records.

    A record is a line, or with `paragraphs` the lines up to a blank one. Lines that begin with `ignored` count as
    blank, and with `markers` so do those that CoNLL puts between documents and sentences.

    With a `table`, which is a `TableDialect`, only lines that are all of `ignored` count as blank. So do lines of empty
    cells, unless every row is to be answered. A quoted cell may hold line breaks.
    """

    cdef readonly bint paragraphs
    cdef bint markers
    cdef bytes ignored
    cdef char delimiter
    cdef bint quotes, backslashes
    cdef size_t answered_width  # how many cells a row has that is a record even if all are empty; or 0

    def __init__(self, bint paragraphs=False, bytes ignored=b"", bint markers=False, table=None):
        self.paragraphs = paragraphs
        self.ignored = ignored
        self.markers = markers
        if table is not None:
            self.delimiter = ord(table.delimiter)
            self.quotes = table.quote != "none"
            self.backslashes = table.quote == "backslash"
            if table.answers_every_row and table.delimiter != " ":
                self.answered_width = len(table.names) - len(table.partition_names)

    def scan(self, const unsigned char[::1] text, bint final):
        """Finds the records, and returns (starts, ends, first lines, bytes used, lines used).

        Unless `final`, more text follows, so a last record that may be incomplete is left for the next call.
        """
        cdef Buffer starts = Buffer(), ends = Buffer(), lines = Buffer()
        cdef const char* base = <const char*>&text[0]
        cdef const char* end = base + len(text)
        cdef const char* ignored = self.ignored
        cdef Py_ssize_t ignored_size = len(self.ignored)
        cdef const char* at = base
        cdef const char* stop
        cdef const char* quote = find(base, end, c'"') if self.quotes else end
        cdef const char* record = NULL  # the start of the record that has not ended yet, if any
        cdef size_t line = 0, used = 0, used_lines = 0, inner_breaks
        cdef bint blank
        cdef Span content
        with nogil:
            while at < end:
                stop = find(at, end, c"\n")
                inner_breaks = 0
                if quote < stop:
                    stop = self.quoted_row_end(at, end, &inner_breaks)
                    quote = find(stop, end, c'"')
                if stop == end and not final:
                    break
                content = trimmed(at, stop)
                blank = self.is_empty(at, stop) or (self.markers and is_marker(content)) or (
                    ignored_size and starts_with(content, ignored, ignored_size)
                    and (not self.delimiter or content.end - content.start == ignored_size)
                )
                if not blank:
                    if record == NULL:
                        record = at
                        starts.append32(at - base)
                        lines.append32(line)
                    else:
                        ends.size -= sizeof(uint32_t)
                    ends.append32(stop - base)
                at = stop + 1 if stop < end else end
                line += 1 + inner_breaks
                if blank or not self.paragraphs:
                    record = NULL
                    used = at - base
                    used_lines = line
            if final:
                used = end - base
                used_lines = line
            elif record:  # it may go on in the next text, so take it back
                starts.size -= sizeof(uint32_t)
                ends.size -= sizeof(uint32_t)
                lines.size -= sizeof(uint32_t)
        return starts.view("I"), ends.view("I"), lines.view("I"), used, used_lines

    cdef inline bint is_empty(self, const char* at, const char* stop) noexcept nogil:
        """Tells whether a line has nothing but blanks and delimiters, and is no row to be answered."""
        cdef size_t cells = 1
        while at < stop and (is_blank(at[0]) or (self.delimiter and at[0] == self.delimiter)):
            cells += at[0] == self.delimiter
            at += 1
        return at == stop and cells != self.answered_width

    cdef const char* quoted_row_end(self, const char* at, const char* end, size_t* breaks) noexcept nogil:
        """Finds the first line break outside quotes, or `end`. The breaks inside quotes are counted in `breaks`."""
        cdef const char* line_end = find(at, end, c"\n")
        cdef bint may_open = True
        while at < line_end:
            if at[0] == c'"' and may_open:
                at = quoted_cell(at, end, self.delimiter, self.backslashes).closing
                while line_end < at:
                    breaks[0] += 1
                    line_end = find(line_end + 1, end, c"\n")
                may_open = False
            elif at[0] == self.delimiter or at[0] != c" ":
                may_open = at[0] == self.delimiter
            at += 1
        return line_end


cdef inline bint is_marker(Span line) noexcept nogil:
    """Tells whether a line of CoNLL starts a document, or is conlleval's boundary between sentences."""
    if starts_with(line, "-DOCSTART-", 10):
        return True
    return starts_with(line, "-X-", 3) and (line.start + 3 == line.end or is_blank(line.start[3]))


cdef inline size_t shard_of(uint64_t number, uint64_t shards, uint64_t seed) noexcept nogil:
    # Each run of `shards` records is assigned round-robin from a random shard. So the shards are even in size,
    # and a pattern that repeats in the input does not end up in one of them.
    return (number + random_below(seed, number // shards, shards)) % shards


def assign_shards(size_t count, uint64_t first_number, uint64_t shards, uint64_t seed):
    """Returns the shard, counted from 0, of each of `count` records that are numbered from `first_number`."""
    result = zeros("I", count)
    cdef uint32_t[::1] chosen = result
    cdef size_t i
    with nogil:
        for i in range(count):
            chosen[i] = shard_of(first_number + i, shards, seed)
    return result


def set_aside(
    uint32_t[::1] chosen, uint64_t first_number, uint64_t taken, uint64_t of_each, uint64_t first_shard,
    uint64_t shards, uint64_t seed,
):
    """Moves `taken` records at random, of each run of `of_each`, to these further shards."""
    cdef size_t i
    with nogil:
        for i in range(<size_t>len(chosen)):
            if shard_of(first_number + i, of_each, seed) < taken:
                chosen[i] = first_shard + chosen[i] % shards


# Where a shard's next record goes.
cdef struct Destination:
    char* text
    uint32_t* lines


def partition(
    const unsigned char[::1] text, const uint32_t[::1] starts, const uint32_t[::1] ends, const uint32_t[::1] lines,
    const uint32_t[::1] chosen, size_t shards, bytes terminator,
):
    """Returns (text, line numbers) for each shard. Record i goes to shard chosen[i], followed by `terminator`."""
    cdef uint64_t[::1] text_sizes = zeros("Q", shards), record_counts = zeros("Q", shards)
    cdef size_t i, shard, size
    cdef size_t terminator_size = len(terminator), count = len(starts)
    cdef const char* ending = terminator
    with nogil:
        for i in range(count):
            text_sizes[chosen[i]] += ends[i] - starts[i] + terminator_size
            record_counts[chosen[i]] += 1

    # Each shard gets buffers of its own, so that they can be freed as soon as it is prepared.
    cdef Buffer own_text, own_lines, memory = Buffer(shards * sizeof(Destination))
    cdef Destination* destinations = <Destination*>memory.data
    cdef Destination* to
    parts = []
    for shard in range(shards):
        own_text, own_lines = Buffer(text_sizes[shard]), Buffer(sizeof(uint32_t) * record_counts[shard])
        destinations[shard].text = own_text.extend(text_sizes[shard])
        destinations[shard].lines = <uint32_t*>own_lines.extend(sizeof(uint32_t) * record_counts[shard])
        parts.append((own_text.view("B"), own_lines.view("I")))
    with nogil:
        for i in range(count):
            to, size = destinations + chosen[i], ends[i] - starts[i]
            memcpy(to.text, &text[starts[i]], size)
            memcpy(to.text + size, ending, terminator_size)
            to.text += size + terminator_size
            to.lines[0] = lines[i]
            to.lines += 1
    return parts


def splice(const unsigned char[::1] text, const uint32_t[::1] spans, const uint32_t[::1] chosen, list words):
    """Returns the text with span i replaced by its separator, unless that is 0, and then words[chosen[i]].

    `spans` is [len(chosen), 3]: the start, end and separator of each.
    """
    cdef Buffer out = Buffer(2 * len(text)), table = Buffer()
    cdef Span* word_spans = <Span*>table.extend(len(words) * sizeof(Span))
    cdef Py_ssize_t i
    cdef size_t at = 0
    cdef Span replacement
    for i, word in enumerate(words):
        word_spans[i] = Span(word, <const char*>word + len(word))
    with nogil:
        for i in range(len(chosen)):
            out.append(&text[at], spans[3 * i] - at)
            if spans[3 * i + 2]:
                out.extend(1)[0] = spans[3 * i + 2]
            replacement = word_spans[chosen[i]]
            out.append(replacement.start, replacement.end - replacement.start)
            at = spans[3 * i + 1]
        out.append(&text[at], len(text) - at)
    return out.view("B")


def extend_records(const unsigned char[::1] text, const uint32_t[::1] starts, const uint32_t[::1] ends, bytes suffix):
    """Returns (text, starts, ends) with the suffix at the end of each record."""
    cdef Buffer out = Buffer(len(text)), new_starts = Buffer(), new_ends = Buffer()
    cdef const char* added = suffix
    cdef size_t size = len(suffix), at = 0
    cdef Py_ssize_t i
    if len(text) + len(starts) * size > UINT32_MAX:
        raise MemoryError()
    with nogil:
        for i in range(len(starts)):
            new_starts.append32(out.size + starts[i] - at)
            out.append(&text[at], ends[i] - at)
            out.append(added, size)
            new_ends.append32(out.size)
            at = ends[i]
        out.append(&text[at], len(text) - at)
    return out.view("B"), new_starts.view("I"), new_ends.view("I")
