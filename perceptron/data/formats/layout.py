"""How a CSV file is laid out, from its first lines: its separator, its header and its decimal point."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple
from unicodedata import normalize

from perceptron.core.errors import UserError, suggestion
from perceptron.core.store import Meta
from perceptron.data.formats.blocks import LONGEST_RECORD, UNDECODABLE
from perceptron.data.formats.sources import Source

# In order of preference: a comma may also be a decimal point, or part of a text.
_DELIMITERS = "\t;|,"
_LINES_LOOKED_AT = 200
_CHARACTERS_LOOKED_AT = 1 << 16
_NUMBER = re.compile(r"[-+]?\d*([.,]?)\d+([eE][-+]?\d+)?")
_MAY_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


class Row(NamedTuple):
    start: int  # lines, from 0
    end: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


class Names:
    """A header's names, found as they are spelled or else in any letter case."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self.places = _places(names)

    @cached_property
    def folded(self) -> dict[str, list[int]]:
        return _places(map(_fold, self.names))

    def __contains__(self, name: str | None) -> bool:
        return name is not None and (name in self.places or _fold(name) in self.folded)

    def place(self, name: str, file: str) -> int:
        places = self.places.get(name) or self.folded.get(_fold(name), [])
        if len(places) > 1:
            raise UserError(f"{file}: has {len(places)} columns named {name}; rename all but one")
        if not places:
            if any(map(_is_undecodable, self.names)) and not name.isascii():
                raise UserError(f"{file}: has no column {name}, and its header has {UNDECODABLE}")
            headless = "; if it has no header, name its columns with COLUMNS (--columns)" * self.are_data()
            raise UserError(f"{file}: has no column {name}; {suggestion(name, self.names)}{headless}")
        if _is_undecodable(self.names[places[0]]):
            raise UserError(f"{file}: its header has {UNDECODABLE}")
        return places[0]

    def are_data(self) -> bool:
        return any(map(_NUMBER.fullmatch, self.names))


def _fold(name: str) -> str:
    return normalize("NFC", name).casefold()


def _places(names: Iterable[str]) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        places.setdefault(name, []).append(place)
    return places


def _is_undecodable(name: str) -> bool:
    return not name.isascii() and re.search("[\udc80-\udcff]", name) is not None


def find_layout(source: Source, wanted: Iterable[str], headless: list[list[str]]) -> Meta:
    """A dialect. The header is known by the `wanted` names; a file with none may have one of the `headless` lists."""
    csv.field_size_limit(LONGEST_RECORD)
    lines, folded = _first_lines(source), {_fold(name) for name in wanted}

    def found(row: Row) -> int:
        return len(folded.intersection(map(_fold, row.cells)))

    def fit(reading: tuple[str, list[Row]]) -> tuple[int, bool, int]:
        width, count = _usual_width(reading[1])
        return max(map(found, reading[1]), default=0) * (not headless), width > 1, count

    present = [delimiter for delimiter in _DELIMITERS if any(delimiter in line for line in lines)]
    delimiter, rows = max(((delimiter, _rows(lines, delimiter)) for delimiter in present or ","), key=fit)
    if not rows:
        raise UserError(f"{source.name}: has no rows")
    width, _ = _usual_width(rows)
    # A title fills a cell or two, even where a spreadsheet has padded it with separators.
    header = max(rows, key=lambda row: (found(row), 2 * row.filled > width))
    dialect: Meta = {"delimiter": delimiter}
    if headless:
        # Cells may happen to be spelled like columns, so only a first row without numbers can be a header.
        header = next((row for row in rows if 2 * row.filled > width and len(row.cells) == width), header)
        others = [cell for cell in header.cells if cell not in headless[0]] if found(header) < width else []
    if headless and (2 * found(header) <= len(folded) or any(map(_NUMBER.fullmatch, others))):
        names = next((names for names in headless if len(names) == width), None)
        if names is None:
            raise UserError(f"{source.name}: has {width} columns, and COLUMNS (--columns) names {len(headless[0])}")
        first = next(row for row in rows if row.filled > 1 or row is rows[-1] or _is_bare_row(row, width))
        dialect |= {"names": names, "header": "", "skip": first.start}
    else:
        dialect |= {"names": header.cells, "header": "\n".join(lines[header.start : header.end]), "skip": header.end}
    body = [row for row in rows if row.start >= dialect["skip"]]
    return dialect | {"point": _decimal_point(body, delimiter)}


def _first_lines(source: Source) -> list[str]:
    """A wide table has few rows to show, but they are enough."""
    lines = source.head()[:_LINES_LOOKED_AT]
    short = sum(size < _CHARACTERS_LOOKED_AT for size in accumulate(map(len, lines)))
    return lines[: short + 4]


def _is_bare_row(row: Row, width: int) -> bool:
    """Whether a row with one filled cell is data, and not a title."""
    return len(row.cells) == width and (width <= 2 or not row.cells[0] or bool(_NUMBER.fullmatch(row.cells[0])))


def _rows(lines: list[str], delimiter: str) -> list[Row]:
    """Those that are not empty."""
    reader = csv.reader((line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    rows, start = [], 0
    for cells in reader:
        if any(cells := [cell.strip(" \t") for cell in cells]):
            rows.append(Row(start, reader.line_num, cells))
        start = reader.line_num
    return rows


def _usual_width(rows: list[Row]) -> tuple[int, int]:
    """(cells, how many rows have that many)."""
    counts = Counter(len(row.cells) for row in rows)
    return max(counts.items(), key=lambda item: (item[0] > 1 and item[1] > 1, item[1], item[0]), default=(0, 0))


def _decimal_point(rows: list[Row], delimiter: str) -> str:
    """Cells such as 1,234 say nothing. A later number with the other point is refused, and never guessed at."""
    cells = [cell for row in rows for cell in row.cells[:100]]
    votes = Counter(
        found[1] for found in map(_NUMBER.fullmatch, cells) if found and not _MAY_BE_THOUSANDS.fullmatch(found[0])
    )
    if votes[","] == votes["."]:
        return "," if delimiter == ";" else "."
    return max(",.", key=votes.__getitem__)
