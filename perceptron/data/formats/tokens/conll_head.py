"""What the first lines of a CoNLL file show: how they divide into columns, and which column may be which."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from perceptron.core.errors import UserError, listing, warn
from perceptron.data.chunk_labels import chunk_kinds
from perceptron.data.formats.tokens.reader import LEFT_OUT, USUAL_LABEL

if TYPE_CHECKING:
    from perceptron.data.io.sources import Source

_MARKER = re.compile(r"-DOCSTART-|-X-([ \t]|$)")
# Such as 7, or 2-7 for the seventh token of the second sentence.
_POSITION = re.compile(r"(?:[0-9]{1,9}[-.:_])*([0-9]{1,9})")
_LINES_LOOKED_AT = 1000
_COLUMNS_LOOKED_AT = 30


class TokenLine(NamedTuple):
    number: int
    text: str
    starts_sentence: bool


class Reading(NamedTuple):
    """One way to divide the first lines."""

    tabs: bool  # whether only tabs separate
    indented: bool
    width: int  # how many columns most lines then have; 0 if there are no tokens
    rows: list[list[str]]  # the cells of those lines
    lines: list[TokenLine]  # those lines

    @property
    def line(self) -> int:
        return self.lines[0].number if self.lines else 1

    def column(self, place: int) -> list[str]:
        return [row[place] for row in self.rows]


def token_lines(head: list[str]) -> list[TokenLine]:
    """Without the lines that may be comments, unless there are no others."""
    head = head[:_LINES_LOOKED_AT] if any(map(str.strip, head[:_LINES_LOOKED_AT])) else head
    return list(_token_lines(head, "#")) or list(_token_lines(head, ()))


def _token_lines(head: list[str], comment_start: str | tuple[()]) -> Iterator[TokenLine]:
    starts_sentence = True
    for number, line in enumerate(head, 1):
        content = line.strip(" \t")
        if not content or _MARKER.match(content):
            starts_sentence = True
        elif not (starts_sentence and content.startswith(comment_start)):
            yield TokenLine(number, line, starts_sentence)
            starts_sentence = False


def readings_of(source: Source) -> list[Reading]:
    """The likeliest comes first. A file with tabs has a second if every line has equally many spaces too."""
    separator, lines = source.overrides.separator, token_lines(source.head())
    if separator:
        if separator not in "\t ":
            raise UserError(f"DIALECT (--dialect): the separator of conll is tab or space, not {separator}")
        return [reading_of(lines, tabs=separator == "\t")]
    by_blanks = reading_of(lines, tabs=False)
    if 2 * sum("\t" in line.text.strip(" \t") for line in lines) < len(lines):
        return [by_blanks]
    by_tabs = reading_of(lines, tabs=True)
    has_spaces_throughout = by_blanks.width > by_tabs.width and len(by_blanks.rows) == len(lines)
    return [by_tabs, by_blanks] if has_spaces_throughout else [by_tabs]


def reading_of(lines: list[TokenLine], tabs: bool) -> Reading:
    texts = (line.text if tabs else line.text.replace(" ", "\t") for line in lines)
    rows = [[cell.strip(" ") for cell in text.split("\t") if cell.strip(" ")] for text in texts]
    width = max(counts := Counter(map(len, rows)), key=counts.__getitem__, default=0)
    usual = [place for place, row in enumerate(rows) if len(row) == width]
    indented = 2 * sum(line.text.startswith((" ", "\t")) for line in lines) > len(lines)
    return Reading(tabs, indented, width, [rows[place] for place in usual], [lines[place] for place in usual])


def check_default_columns(reading: Reading, file: str, has_own_templates: bool) -> None:
    """Unless columns are named, the first is the word and the last is the label. This doubts that where it should."""
    last = reading.width - 1
    kinds = {place: chunk_kinds(set(reading.column(place))) for place in [*range(min(last, _COLUMNS_LOOKED_AT)), last]}
    # Other chunk tags, of other kinds, are a usual feature. Those of the same kinds are the outer of nested entities.
    rivals = [
        place
        for place in kinds
        if kinds[place]
        and kinds[place] >= kinds[last]
        and _tagged_count(reading, place) > _tagged_count(reading, last) * bool(kinds[last])
    ]
    label = rivals[0] if rivals else last
    remedy = f"name the columns, as in COLUMNS={_likely_names(reading, label)} (--columns)"
    where = f"{file}:{reading.line}"
    if not has_own_templates and last > 1 and _counts_tokens(reading, 0):
        raise UserError(f"{where}: the first column counts the tokens, and would be taken for the word; {remedy}")
    if rivals:
        tags, labels = (listing(_commonest(reading, place), 3) for place in (label, last))
        doubt = (
            f"{where}: column {label + 1} has the chunk tags {tags}, but the last column is the label, with {labels}"
        )
        if not has_own_templates:  # whose author has counted the columns
            raise UserError(f"{doubt}; {remedy}")
        warn(f"{doubt}; to choose, {remedy}")


def _tagged_count(reading: Reading, place: int) -> int:
    return len(reading.rows) - reading.column(place).count("O")


def _commonest(reading: Reading, place: int) -> list[str]:
    return [cell for cell, _ in Counter(reading.column(place)).most_common()]


def _counts_tokens(reading: Reading, place: int) -> bool:
    matches = [_POSITION.fullmatch(cell) for cell in reading.column(place)]
    steps = [
        int(after[1]) - int(before[1]) if before and after else 0
        for (before, after), line in zip(pairwise(matches), reading.lines[1:], strict=True)
        if not line.starts_sentence
    ]
    return 2 * steps.count(1) > len(steps)


def _likely_names(reading: Reading, label: int) -> str:
    places = [place for place in range(reading.width) if place != label]
    varied = [place for place in places if len(set(reading.column(place))) > 1 and not _counts_tokens(reading, place)]
    names = {label: USUAL_LABEL, (varied or places)[0]: "word"}
    return ",".join(names.get(place, LEFT_OUT) for place in range(reading.width))
