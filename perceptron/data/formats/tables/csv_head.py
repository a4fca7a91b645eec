"""How a CSV file is laid out, from its first lines: its separator, quotes, header and decimal point."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate
from typing import Any, NamedTuple

from perceptron.core.errors import UserError
from perceptron.data.formats.tables.header import NUMBER, folded, unquoted
from perceptron.data.io.blocks import LONGEST_RECORD
from perceptron.data.io.dialects import TableDialect
from perceptron.data.io.overrides import Overrides
from perceptron.data.io.sources import Source

# In order of preference: a comma may also be a decimal point, or part of a text.
_DELIMITERS = "\t;|,"
_NO_DELIMITER = "\x1f"  # a control code, for a table of one column
_LINES_LOOKED_AT = 200
_CHARACTERS_LOOKED_AT = 1 << 16
_CELLS_LOOKED_AT = 100  # in a row, for the decimal point
_MAY_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")

# As R's write.table writes a header.
_QUOTED_NAMES = re.compile(r'"[^"]*"( "[^"]*")* *')


class _Row(NamedTuple):
    start: int  # its first line, from 0
    end: int  # the line after its last
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    def count_names(self, folded_names: set[str]) -> int:
        return len(folded_names.intersection(map(folded, self.cells)))


class TableHead(NamedTuple):
    dialect: TableDialect  # it reads no labels
    rows: list[list[str]]  # the cells of the first few below the header

    def column(self, name: str) -> list[str]:
        places = [place for place, each in enumerate(self.dialect.names) if folded(each) == folded(name)]
        return [row[place] for place in places for row in self.rows]

    def has_decimal_commas(self) -> bool:
        """Where all is like 1,250, the commas are decimal, unless a column has plain numbers such as 900 too."""
        if not self.dialect.doubts_commas:
            return self.dialect.point == ","
        columns = [list(filter(NUMBER.fullmatch, column)) for column in zip(*self.rows, strict=True)]
        with_commas = [cell for numbers in columns if any("," in cell for cell in numbers) for cell in numbers]
        return bool(with_commas) and all("," in cell for cell in with_commas)


def find_layout(source: Source, wanted_names: Iterable[str], given_names: list[list[str]]) -> TableHead:
    """The header is the row with most of the `wanted_names`.

    If the user has named the columns, the file may have no header. Its names are then the first of the lists in
    `given_names` that has as many names as a row has cells.
    """
    csv.field_size_limit(LONGEST_RECORD)
    overrides, wanted = source.overrides, {folded(name) for name in wanted_names}
    lines = _first_lines(source)
    delimiter = overrides.separator or _best_delimiter(lines, overrides, wanted, given_names)
    quote = overrides.quote or _quoting(lines, delimiter)
    rows = _filled_rows(lines, delimiter, quote)
    if not rows:
        raise UserError(f"{source.name}: has no rows")
    width, _ = _usual_width(rows)
    # A title above the header fills a cell or two, even where a spreadsheet has padded it with separators.
    header = max(rows, key=lambda row: (row.count_names(wanted), 2 * row.filled > width))
    if overrides.skip is not None:
        header = rows[0]
    elif given_names and not (len(header.cells) == width - 1 and header.count_names(wanted) == len(wanted)):
        # Cells may happen to be spelled like columns, so only the first full row can be a header.
        header = next((row for row in rows if 2 * row.filled > width and len(row.cells) == width), header)

    if overrides.header is False and not given_names:
        raise UserError(f"{source.name}: with no header, its columns need names; give them with COLUMNS (--columns)")
    header_text, skip = "\n".join(lines[header.start : header.end]), header.end
    if overrides.header is False or (given_names and _is_data(header, width, wanted, given_names[0])):
        ends_in_separator = not any(row.cells[-1] for row in rows if len(row.cells) == width)
        choices = given_names + [[*names, ""] for names in given_names if ends_in_separator]
        names = next((names for names in choices if len(names) == width), None)
        if names is None:
            raise UserError(f"{source.name}: has {width} columns, and COLUMNS (--columns) names {len(given_names[0])}")
        header_text = ""
        if not overrides.header:
            is_skip_given = overrides.skip is not None
            skip = next((row for row in rows if is_skip_given or not _is_title(row, width)), rows[-1]).start
    else:
        below = [row.cells for row in rows if row.start >= skip and len(row.cells) == width]
        names = _with_nameless_column(header.cells, below, header_text.startswith('"'), overrides.row_names)
    if len(names) == 1 and not (overrides.separator or source.partition):
        delimiter = _NO_DELIMITER
        rows = _filled_rows(lines, delimiter, quote)
    data = [row for row in rows if row.start >= skip]
    single_quotes = any(unquoted(name) != name for name in names)
    point = overrides.decimal or _decimal_point(data)
    dialect = TableDialect(
        delimiter=delimiter,
        quote=quote,
        point=point or ("," if delimiter == ";" else "."),
        names=list(map(unquoted, names)),
        header=header_text,
        skip=skip,
        checks_totals=overrides.totals is None,
        checks_quotes=overrides.quote is None,
        single_quotes=single_quotes,
        doubts_commas=not point and delimiter == ";",
    )
    cells = [row.cells for row in data if len(row.cells) == len(names)]
    return TableHead(dialect, [list(map(unquoted, row)) for row in cells] if single_quotes else cells)


def _first_lines(source: Source) -> list[str]:
    """A wide table gives just a few lines, which are enough. Lines that the user skips are blank."""
    skipped = source.overrides.skip or 0
    lines = source.head()[skipped : skipped + _LINES_LOOKED_AT]
    within_limit = sum(size < _CHARACTERS_LOOKED_AT for size in accumulate(map(len, lines)))
    return [""] * skipped + lines[: within_limit + 4]


def _best_delimiter(lines: list[str], overrides: Overrides, wanted: set[str], given_names: list[list[str]]) -> str:
    """The one that finds most of the wanted names, and then gives most rows the same width."""

    def merit(delimiter: str) -> tuple[int, bool, int]:
        rows = _filled_rows(lines, delimiter, overrides.quote or "double")
        width, rows_so_wide = _usual_width(rows)
        names_found = 0 if given_names else max((row.count_names(wanted) for row in rows), default=0)
        return names_found, width > 1, rows_so_wide

    present = [delimiter for delimiter in _DELIMITERS if any(delimiter in line for line in lines)]
    merits = {delimiter: merit(delimiter) for delimiter in present or [","]}
    best = max(merits, key=merits.__getitem__)
    # Any text has spaces, so they separate only on better evidence.
    names_found, has_columns, _ = merits[best]
    first_line = next(filter(None, lines), "")
    if '" "' in first_line and _QUOTED_NAMES.fullmatch(first_line):
        return " "
    if given_names:
        return " " if not has_columns and min(map(len, given_names)) > 1 else best
    return " " if wanted and not names_found and merit(" ")[0] == len(wanted) else best


def _reader(lines: list[str], delimiter: str, quote: str, strict: bool = False) -> Any:
    return csv.reader(
        ((line.rstrip(" ") if delimiter == " " else line) + "\n" for line in lines),
        delimiter=delimiter,
        skipinitialspace=True,
        quoting=csv.QUOTE_NONE if quote == "none" else csv.QUOTE_MINIMAL,
        escapechar="\\" if quote == "backslash" else None,
        strict=strict,
    )


def _quoting(lines: list[str], delimiter: str) -> str:
    """Spark and R write a backslash before a quote. That is so here if the lines make sense in no other way."""

    def makes_sense(quote: str) -> bool:
        try:
            list(_reader(lines, delimiter, quote, strict=True))
        except csv.Error:
            return False
        return True

    has_escapes = any('\\"' in line for line in lines) and not makes_sense("double") and makes_sense("backslash")
    return "backslash" if has_escapes else "double"


def _filled_rows(lines: list[str], delimiter: str, quote: str) -> list[_Row]:
    reader = _reader(lines, delimiter, quote)
    rows, start = [], 0
    for padded_cells in reader:
        cells = [cell.strip(" \t") for cell in padded_cells]
        if any(cells):
            rows.append(_Row(start, reader.line_num, cells))
        start = reader.line_num
    return rows


def _with_nameless_column(
    names: list[str], rows: list[list[str]], is_quoted: bool, row_names: bool | None
) -> list[str]:
    """A header is one cell short above R's row names, and above rows that all end in a separator."""
    if not rows or len(rows[0]) != len(names) + 1:
        return ["", *names[1:]] if row_names else names
    if not row_names and not any(row[-1] for row in rows):
        return [*names, ""]
    if row_names is None:
        # One name above two cells may also be a column of numbers with decimal commas.
        row_names = len({row[0] for row in rows}) == len(rows) and (is_quoted or len(names) > 1)
    return ["", *names] if row_names else names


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


def _decimal_point(rows: list[_Row]) -> str | None:
    """Cells such as 1,234 say nothing. A later number with the other point is refused, and never guessed at."""
    cells = [cell for row in rows for cell in row.cells[:_CELLS_LOOKED_AT] if not _MAY_BE_THOUSANDS.fullmatch(cell)]
    votes = Counter(number[1] for number in map(NUMBER.fullmatch, cells) if number)
    if votes[","] == votes["."]:
        return None
    return "," if votes[","] > votes["."] else "."
