"""CRF++ feature templates, with macros for lower case, shape, prefix and suffix."""

from __future__ import annotations

from perceptron.core.errors import UserError

TRANSITIONS = "B"
MOST_TEMPLATES = 1000
FARTHEST_ROW = 100
# Each macro's arguments.
MACROS = {
    "x": "row,column",
    "lower": "row,column",
    "shape": "row,column",
    "prefix": "row,column,length",
    "suffix": "row,column,length",
}

Macro = tuple[str, int, int, int]  # function, row, column, length


def parse(line: str) -> list[str | Macro]:
    """Literals, with a macro between each two. Raises ValueError."""
    if line[0] not in "UB":
        raise ValueError("a template starts with U (a weight per label) or B (a weight per pair of labels)")
    literal, *pieces = line.split("%")
    parts: list[str | Macro] = []
    for piece in pieces:
        function, bracket, rest = piece.partition("[")
        arguments, closed, rest = rest.partition("]")
        if function not in MACROS or not bracket:
            raise ValueError(f"%{function[:20]} is not a macro; there are {', '.join(f'%{name}' for name in MACROS)}")
        try:
            numbers = [int(argument) for argument in arguments.split(",")]
        except ValueError:
            numbers = []
        if not closed or len(numbers) != MACROS[function].count(",") + 1:
            raise ValueError(f"expected %{function}[{MACROS[function]}], with whole numbers")
        row, column, length = [*numbers, 1][:3]
        if abs(row) > FARTHEST_ROW or column < 0 or not 0 < length < 1000:
            raise ValueError(f"rows reach {FARTHEST_ROW} tokens either way, columns count from 0 and lengths from 1")
        parts += [literal, (function, row, column, length)]
        literal = rest
    return [*parts, literal]


def checked(lines: list[str], columns: int, origin: str) -> list[str]:
    """The templates among the lines of a template file, for data with this many columns before the label."""
    templates: dict[str, None] = {}
    for number, line in enumerate(lines, 1):
        if not (line := line.strip(" \t")) or line.startswith("#"):
            continue
        try:
            for part in parse(line):
                if isinstance(part, tuple) and part[2] >= columns:
                    reach = "only column 0" if columns == 1 else f"columns 0 to {columns - 1}"
                    raise ValueError(f"column {part[2]} is out of reach; templates see {reach}, and never the label")
        except ValueError as error:
            raise UserError(f"{origin}:{number}: {error}") from None
        templates[line] = None
    if not 0 < len(templates) <= MOST_TEMPLATES:
        raise UserError(f"{origin}: has {len(templates):,} templates; expected 1 to {MOST_TEMPLATES:,}")
    return list(templates)


def built_in(columns: int) -> list[str]:
    """Words, affixes and shapes in a window, and runs of each further column."""

    def run(name: str, function: str, column: int, *rows: int) -> str:
        places = ",".join(f"{row:+d}" if row else "0" for row in rows)
        return f"U{name}[{places}]:" + "/".join(f"%{function}[{row},{column}]" for row in rows)

    window = range(-2, 3)
    templates = ["Ubias", run("word", "x", 0, 0)]
    templates += [run("lower", "lower", 0, row) for row in window]
    templates += [run("lower", "lower", 0, row, row + 1) for row in (-1, 0)]
    templates += [run("shape", "shape", 0, row) for row in (-1, 0, 1)]
    templates += [run("shape", "shape", 0, -1, 0, 1)]
    templates += [f"Uprefix{length}[0]:%prefix[0,0,{length}]" for length in (1, 2, 3, 4)]
    templates += [f"Usuffix{length}[0]:%suffix[0,0,{length}]" for length in (1, 2, 3, 4)]
    templates += [f"Usuffix3[{row:+d}]:%suffix[{row},0,3]" for row in (-1, 1)]
    for column in range(1, columns):
        name = f"column{column}"
        templates += [run(name, "x", column, row) for row in window]
        templates += [run(name, "x", column, row, row + 1) for row in window[:-1]]
        templates += [run(name, "x", column, row, row + 1, row + 2) for row in window[:-2]]
        for word, other in (0, -1), (0, 0), (0, 1), (-1, 0), (1, 0):
            templates.append(f"Ulower[{word}]+{name}[{other}]:%lower[{word},0]/%x[{other},{column}]")
    return [*templates, TRANSITIONS]
