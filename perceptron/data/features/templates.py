"""CRF++ feature templates, with macros for lower case, shape, prefix and suffix."""

from __future__ import annotations

from perceptron.core.errors import UserError
from perceptron.core.records import Record

TRANSITIONS = "B"
MOST_TEMPLATES = 1000
FARTHEST_ROW = 100
_LONGEST_AFFIX = 999
# Each macro's arguments.
MACROS = {
    "x": ["row", "column"],
    "lower": ["row", "column"],
    "shape": ["row", "column"],
    "prefix": ["row", "column", "length"],
    "suffix": ["row", "column", "length"],
}


class Macro(Record):
    """Such as %suffix[-1,0,3]."""

    function: str
    row: int  # relative to the token
    column: int
    length: int = 1  # of a prefix or suffix, in characters


class Template(Record):
    """A feature's name is literals[0], macros[0], literals[1] and so on, up to the last literal."""

    literals: list[str]
    macros: list[Macro]

    @property
    def is_for_pairs(self) -> bool:
        """Whether its features have a weight for each pair of neighbouring labels."""
        return self.literals[0].startswith("B")


def parse(line: str) -> Template:
    """Raises ValueError."""
    if line[0] not in "UB":
        raise ValueError("a template starts with U (a weight per label) or B (a weight per pair of labels)")
    first_literal, *pieces = line.split("%")
    literals, macros = [first_literal], []
    for piece in pieces:
        macro, literal = _macro_and_literal(piece)
        macros.append(macro)
        literals.append(literal)
    return Template(literals=literals, macros=macros)


def _macro_and_literal(piece: str) -> tuple[Macro, str]:
    """Of the text from one % up to the next."""
    function, opened, rest = piece.partition("[")
    arguments, closed, literal = rest.partition("]")
    if function not in MACROS or not opened:
        raise ValueError(f"%{function[:20]} is not a macro; there are {', '.join(f'%{name}' for name in MACROS)}")
    try:
        numbers = [int(argument) for argument in arguments.split(",")]
    except ValueError:
        numbers = []
    if not closed or len(numbers) != len(MACROS[function]):
        raise ValueError(f"expected %{function}[{','.join(MACROS[function])}], with whole numbers")
    macro = Macro(function=function, **dict(zip(MACROS[function], numbers, strict=True)))
    if abs(macro.row) > FARTHEST_ROW or macro.column < 0 or not 1 <= macro.length <= _LONGEST_AFFIX:
        raise ValueError(f"rows reach {FARTHEST_ROW} tokens either way, columns count from 0 and lengths from 1")
    return macro, literal


def checked(lines: list[str], columns: int, origin: str) -> list[str]:
    """The templates among the lines of a template file, for data with this many columns before the label."""
    templates = []
    for number, line in enumerate(lines, 1):
        line = line.strip(" \t")
        if not line or line.startswith("#"):
            continue
        try:
            _check_columns(parse(line), columns)
        except ValueError as error:
            raise UserError(f"{origin}:{number}: {error}") from None
        templates.append(line)
    distinct = list(dict.fromkeys(templates))
    if not 0 < len(distinct) <= MOST_TEMPLATES:
        raise UserError(f"{origin}: has {len(distinct):,} templates; expected 1 to {MOST_TEMPLATES:,}")
    return distinct


def _check_columns(template: Template, columns: int) -> None:
    for macro in template.macros:
        if macro.column >= columns:
            reach = "only column 0" if columns == 1 else f"columns 0 to {columns - 1}"
            raise ValueError(f"column {macro.column} is out of reach; templates see {reach}, and never the label")


def built_in(columns: int) -> list[str]:
    """Words, affixes and shapes in a window, and n-grams of each further column."""

    def ngram(name: str, function: str, column: int, *rows: int) -> str:
        places = ",".join(f"{row:+d}" if row else "0" for row in rows)
        return f"U{name}[{places}]:" + "/".join(f"%{function}[{row},{column}]" for row in rows)

    window = range(-2, 3)
    templates = ["Ubias", ngram("word", "x", 0, 0)]
    templates += [ngram("lower", "lower", 0, row) for row in window]
    templates += [ngram("lower", "lower", 0, row, row + 1) for row in (-1, 0)]
    templates += [ngram("shape", "shape", 0, row) for row in (-1, 0, 1)]
    templates += [ngram("shape", "shape", 0, -1, 0, 1)]
    templates += [f"Uprefix{length}[0]:%prefix[0,0,{length}]" for length in (1, 2, 3, 4)]
    templates += [f"Usuffix{length}[0]:%suffix[0,0,{length}]" for length in (1, 2, 3, 4)]
    templates += [f"Usuffix3[{row:+d}]:%suffix[{row},0,3]" for row in (-1, 1)]
    for column in range(1, columns):
        name = f"column{column}"
        templates += [ngram(name, "x", column, row) for row in window]
        templates += [ngram(name, "x", column, row, row + 1) for row in window[:-1]]
        templates += [ngram(name, "x", column, row, row + 1, row + 2) for row in window[:-2]]
        for word_row, row in (0, -1), (0, 0), (0, 1), (-1, 0), (1, 0):
            templates.append(f"Ulower[{word_row}]+{name}[{row}]:%lower[{word_row},0]/%x[{row},{column}]")
    return [*templates, TRANSITIONS]
