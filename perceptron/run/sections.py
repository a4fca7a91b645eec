"""Cutting the input into sections of about equal size, which jobs split side by side."""

import re
from itertools import pairwise

from perceptron.core.records import replace
from perceptron.data.formats.reader import AnyReader, TextReader
from perceptron.data.io.dialects import TableDialect
from perceptron.data.io.sources import Source
from perceptron.graph.job_counts import section_count
from perceptron.workspace.plan import InputFile, Section

_BYTES_TO_OPEN_A_FILE = 1 << 14  # as many could be split in the same time
_BYTES_SEARCHED = 1 << 18
_END_OF_LINE = re.compile(rb"\n")
_END_OF_SENTENCE = re.compile(rb"\n[ \t]*\r?\n")


def sections_of(
    reader: AnyReader, files: list[InputFile], encoding: str, shard_count: int, scale: float
) -> list[Section]:
    if not isinstance(reader, TextReader):
        return []
    whole = [Section(first_file=0, file_count=len(files))]
    total = sum(map(_cost, files))
    share = total / section_count(total, shard_count, scale)

    sections: list[Section] = []
    sizes: list[int] = []
    for position, file in enumerate(files):
        part_count = round(_cost(file) / share) if reader.can_be_cut(file.dialect) else 1
        cuts = _cuts(file, encoding, part_count, reader.has_paragraphs)
        if cuts:
            for start, end in pairwise([0, *cuts, file.size]):
                sections.append(Section(first_file=position, start=start, end=None if end == file.size else end))
                sizes.append(end - start)
        elif sections and not sections[-1].start and sizes[-1] + _cost(file) / 2 <= share:
            sections[-1] = replace(sections[-1], file_count=sections[-1].file_count + 1)
            sizes[-1] += _cost(file)
        else:
            sections.append(Section(first_file=position))
            sizes.append(_cost(file))
    # A divided input is read twice, first to count its records. That is a loss if one section is most of it.
    return whole if max(sizes) > 0.6 * total else sections


def _cost(file: InputFile) -> int:
    return file.size + _BYTES_TO_OPEN_A_FILE


def _cuts(file: InputFile, encoding: str, part_count: int, has_paragraphs: bool) -> list[int]:
    """Positions at which a record seems to start. One may yet be inside a quoted cell, which counting finds out."""
    if part_count < 2 or not Source(file.path, encoding).is_plain_text():
        return []
    ending, cuts = _END_OF_SENTENCE if has_paragraphs else _END_OF_LINE, set()
    with open(file.path, "rb") as opened:
        for _ in range(file.dialect.skip if isinstance(file.dialect, TableDialect) else 0):
            opened.readline(_BYTES_SEARCHED)
        first_record = opened.tell()
        for part in range(1, part_count):
            start = opened.seek(max(first_record, part * file.size // part_count))
            if found := ending.search(opened.read(_BYTES_SEARCHED)):
                cuts.add(start + found.end())
        # The last section must have the last record, which in a table is checked for totals.
        tail_start = opened.seek(max(0, file.size - _BYTES_SEARCHED))
        last_record = tail_start + len(opened.read().rstrip(b' \t\r\n,;|"'))
    return sorted(cut for cut in cuts if cut < last_record)
