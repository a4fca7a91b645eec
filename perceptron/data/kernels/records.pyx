"""Finds records (lines or sentences) in text, and deals them to shards."""

from libc.stdint cimport uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.core.kernels.hashing cimport random_below
from perceptron.data.kernels.text cimport Span, find, is_blank, starts_with, trimmed

from perceptron.core.kernels.buffers import zeros


cdef class Framing:
    """How a format's text divides into records.

    A record is a line, or with `paragraphs` the lines up to a blank one. Lines that begin with `ignored` count
    as blank. With a `delimiter`, only lines that are all of `ignored` do, as do lines of empty cells, and a quoted
    cell may hold line breaks.
    """

    cdef readonly bint paragraphs
    cdef bytes ignored
    cdef char delimiter

    def __init__(self, bint paragraphs=False, bytes ignored=b"", bytes delimiter=b""):
        self.paragraphs = paragraphs
        self.ignored = ignored
        self.delimiter = delimiter[0] if delimiter else 0

    def scan(self, const unsigned char[::1] text, bint final):
        """(starts, ends, lines, bytes used, lines used). Unless `final`, a record that may go on is left."""
        cdef Buffer starts = Buffer(), ends = Buffer(), lines = Buffer()
        cdef const char* base = <const char*>&text[0]
        cdef const char* end = base + len(text)
        cdef const char* ignored = self.ignored
        cdef Py_ssize_t ignored_size = len(self.ignored)
        cdef const char* at = base
        cdef const char* stop
        cdef const char* quote = find(base, end, c'"') if self.delimiter else end
        cdef const char* record = NULL
        cdef size_t line = 0, first_line = 0, used = 0, used_lines = 0, inner_breaks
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
                blank = self.is_empty(at, stop) or (
                    ignored_size and starts_with(content, ignored, ignored_size)
                    and (not self.delimiter or content.end - content.start == ignored_size)
                )
                if not blank:
                    if record == NULL:
                        record, first_line = at, line
                        starts.append32(at - base)
                        lines.append32(line)
                    else:
                        ends.size -= 4
                    ends.append32(stop - base)
                at = stop + (stop < end)
                line += 1 + inner_breaks
                if blank or not self.paragraphs:
                    record = NULL
                    used, used_lines = at - base, line
            if final:
                used, used_lines = end - base, line
            elif record:
                starts.size -= 4
                ends.size -= 4
                lines.size -= 4
        return starts.view("I"), ends.view("I"), lines.view("I"), used, used_lines

    cdef inline bint is_empty(self, const char* at, const char* stop) noexcept nogil:
        while at < stop and (is_blank(at[0]) or (self.delimiter and at[0] == self.delimiter)):
            at += 1
        return at == stop

    cdef const char* quoted_row_end(self, const char* at, const char* end, size_t* breaks) noexcept nogil:
        cdef bint quoted = False, may_open = True
        while at < end and (quoted or at[0] != c"\n"):
            if at[0] == c'"' and (quoted or may_open):
                quoted = not quoted
                may_open = True  # a doubled quote opens again
            elif quoted:
                breaks[0] += at[0] == c"\n"
            elif at[0] != c" ":
                may_open = at[0] == self.delimiter
            at += 1
        return at


cdef inline size_t shard_of(uint64_t number, uint64_t shards, uint64_t seed) noexcept nogil:
    # Each run of `shards` records goes round the shards from a random start: even sizes, and no order survives.
    return (number + random_below(seed, number // shards, shards)) % shards


def assign_shards(size_t count, uint64_t first_number, uint64_t shards, uint64_t seed):
    """The shard, from 0, of each of `count` records."""
    result = zeros("I", count)
    cdef uint32_t[::1] chosen = result
    cdef size_t i
    with nogil:
        for i in range(count):
            chosen[i] = shard_of(first_number + i, shards, seed)
    return result


def deal(
    const unsigned char[::1] text, const uint32_t[::1] starts, const uint32_t[::1] ends, const uint32_t[::1] lines,
    const uint32_t[::1] chosen, size_t shards, bytes terminator,
):
    """For each shard, the text of its records and the line at which each stood."""
    cdef uint64_t[::1] text_at = zeros("Q", shards + 1), line_at = zeros("Q", shards + 1)
    cdef size_t i, shard, size, gap = len(terminator), count = len(starts)
    cdef const char* ending = terminator
    cdef Buffer dealt = Buffer(), dealt_lines = Buffer()
    with nogil:
        for i in range(count):
            text_at[chosen[i] + 1] += ends[i] - starts[i] + gap
            line_at[chosen[i] + 1] += 1
        for shard in range(shards):
            text_at[shard + 1] += text_at[shard]
            line_at[shard + 1] += line_at[shard]
        dealt.reserve(text_at[shards])
        dealt_lines.extend(4 * count)
        for i in range(count):
            shard = chosen[i]
            dealt.size = text_at[shard]
            dealt.append(&text[starts[i]], ends[i] - starts[i])
            dealt.append(ending, gap)
            text_at[shard] = dealt.size
            (<uint32_t*>dealt_lines.data)[line_at[shard]] = lines[i]
            line_at[shard] += 1
        dealt.size = text_at[shards]
    all_text, all_lines = dealt.view("B"), dealt_lines.view("I")
    return [
        (all_text[text_at[i - 1] if i else 0 : text_at[i]], all_lines[line_at[i - 1] if i else 0 : line_at[i]])
        for i in range(shards)
    ]


def splice(const unsigned char[::1] text, const uint32_t[::1] spans, const uint32_t[::1] chosen, list words):
    """The text with each (start, end, separator) span replaced by the separator, if any, and the chosen word."""
    cdef Buffer out = Buffer(2 * len(text)), table = Buffer()
    cdef Span* spelled = <Span*>table.extend(len(words) * sizeof(Span))
    cdef Py_ssize_t i
    cdef size_t at = 0
    for i, word in enumerate(words):
        spelled[i] = Span(word, <const char*>word + len(word))
    with nogil:
        for i in range(len(chosen)):
            out.append(&text[at], spans[3 * i] - at)
            if spans[3 * i + 2]:
                out.extend(1)[0] = spans[3 * i + 2]
            out.append(spelled[chosen[i]].start, spelled[chosen[i]].end - spelled[chosen[i]].start)
            at = spans[3 * i + 1]
        out.append(&text[at], len(text) - at)
    return out.view("B")
