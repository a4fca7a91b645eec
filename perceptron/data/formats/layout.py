"""How a CSV file is laid out, from its first lines: its separator, its header and its decimal point."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from perceptron.core.errors import UserError
from perceptron.data.formats.blocks import LONGEST_RECORD
from perceptron.data.formats.dialects import TableDialect
from perceptron.data.formats.header import NUMBER, folded
from perceptron.data.formats.sources import Source

# In order of preference: a comma may also be a decimal point, or part of a text.
_DELIMITERS = "\t;|,"
_LINES_LOOKED_AT = 200
_CHARACTERS_LOOKED_AT = 1 << 16
_CELLS_LOOKED_AT = 100  # in a row, for the decimal point
_MAY_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


class _Row(NamedTuple):
    start: int  # its first line, from 0
    end: int  # the line after its last
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    def count_names(self, folded_names: set[str]) -> int:
        return len(folded_names.intersection(map(folded, self.cells)))


def find_layout(source: Source, wanted_names: Iterable[str], given_names: list[list[str]]) -> TableDialect:
    """A dialect that reads no labels. The header is the row with most of the `wanted_names`.

    If the user has named the columns, the file may have no header. Its names are then the first of the lists in
    `given_names` that has as many names as a row has cells.
    """
    csv.field_size_limit(LONGEST_RECORD)
    lines, wanted = _first_lines(source), {folded(name) for name in wanted_names}
    delimiter, rows = _best_delimiter(lines, set() if given_names else wanted)
    if not rows:
        raise UserError(f"{source.name}: has no rows")
    width, _ = _usual_width(rows)
    # A title above the header fills a cell or two, even where a spreadsheet has padded it with separators.
    header = max(rows, key=lambda row: (row.count_names(wanted), 2 * row.filled > width))
    if given_names:
        # Cells may happen to be spelled like columns, so only the first full row can be a header.
        header = next((row for row in rows if 2 * row.filled > width and len(row.cells) == width), header)

    if given_names and _is_data(header, width, wanted, given_names[0]):
        names = next((names for names in given_names if len(names) == width), None)
        if names is None:
            raise UserError(f"{source.name}: has {width} columns, and COLUMNS (--columns) names {len(given_names[0])}")
        header_text = ""
        skip = next((row for row in rows if not _is_title(row, width)), rows[-1]).start
    else:
        names, header_text, skip = header.cells, "\n".join(lines[header.start : header.end]), header.end
    point = _decimal_point([row for row in rows if row.start >= skip], delimiter)
    return TableDialect(delimiter=delimiter, point=point, names=names, header=header_text, skip=skip, labelled=False)


def _first_lines(source: Source) -> list[str]:
    """Of a wide table this is just a few, which are enough."""
    lines = source.head()[:_LINES_LOOKED_AT]
    within_limit = sum(size < _CHARACTERS_LOOKED_AT for size in accumulate(map(len, lines)))
    return lines[: within_limit + 4]


def _best_delimiter(lines: list[str], wanted: set[str]) -> tuple[str, list[_Row]]:
    """The one that finds most of the wanted names, and then gives most rows the same width; and those rows."""

    def merit(delimiter: str) -> tuple[int, bool, int]:
        rows = rows_by_delimiter[delimiter]
        width, rows_so_wide = _usual_width(rows)
        return max((row.count_names(wanted) for row in rows), default=0), width > 1, rows_so_wide

    present = [delimiter for delimiter in _DELIMITERS if any(delimiter in line for line in lines)]
    rows_by_delimiter = {delimiter: _filled_rows(lines, delimiter) for delimiter in present or [","]}
    best = max(rows_by_delimiter, key=merit)
    return best, rows_by_delimiter[best]


def _filled_rows(lines: list[str], delimiter: str) -> list[_Row]:
    reader = csv.reader((line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    rows, start = [], 0
    for padded_cells in reader:
        cells = [cell.strip(" \t") for cell in padded_cells]
        if any(cells):
            rows.append(_Row(start, reader.line_num, cells))
        start = reader.line_num
    return rows


def _usual_width(rows: list[_Row]) -> tuple[int, int]:
    """(a number of cells, how many rows have that many). Two rows of several cells outvote any number of titles."""
    counts = Counter(len(row.cells) for row in rows)
    usual = max(counts, key=lambda width: (width > 1 and counts[width] > 1, counts[width], width), default=0)
    return usual, counts[usual]


def _is_data(row: _Row, width: int, wanted: set[str], given_names: list[str]) -> bool:
    """A header has over half of the wanted names, and no number but those that the user gave as names."""
    names_found = row.count_names(wanted)
    if 2 * names_found <= len(wanted):
        return True
    return names_found < width and any(NUMBER.fullmatch(cell) for cell in row.cells if cell not in given_names)


def _is_title(row: _Row, width: int) -> bool:
    """A row with one filled cell is a title, unless it could be data whose other cells are missing."""
    if row.filled > 1:
        return False
    starts_with_word = bool(row.cells[0]) and not NUMBER.fullmatch(row.cells[0])
    return len(row.cells) != width or (width > 2 and starts_with_word)


def _decimal_point(rows: list[_Row], delimiter: str) -> str:
    """Cells such as 1,234 say nothing. A later number with the other point is refused, and never guessed at."""
    cells = [cell for row in rows for cell in row.cells[:_CELLS_LOOKED_AT] if not _MAY_BE_THOUSANDS.fullmatch(cell)]
    votes = Counter(number[1] for number in map(NUMBER.fullmatch, cells) if number)
    if votes[","] == votes["."]:
        return "," if delimiter == ";" else "."
    return "," if votes[","] > votes["."] else "."
