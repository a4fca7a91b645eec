"""CRF++ feature templates, with Wapiti's additions, and macros for lower case, shape, affixes and lexicons."""

import re
from collections.abc import Iterable, Sequence

from perceptron.core.errors import UserError
from perceptron.core.records import Record
from perceptron.data.features.lexicons import LexiconKind
from perceptron.data.features.patterns import compiled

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
    "lexicon": ["row", "column", "lexicon", "length"],
    # Wapiti's. The capitals give lower case.
    "X": ["row", "column"],
    **{name: ["row", "column", '"pattern"'] for name in "tTmM"},
}
_MACRO = re.compile(r'%(?P<function>\w*)(\[(?P<numbers>[^\]"]*?)(,\s*"(?P<pattern>(\\.|[^"\\])*)"\s*)?\])?')
# How a line may start, and the templates that it then stands for.
_STARTS = {"U": "U", "u": "U", "B": "B", "b": "B", "*": "UB"}
_CLUSTER_PREFIXES = (4, 6, 10, 20)


class Macro(Record):
    """Such as %suffix[-1,0,3]."""

    function: str
    row: int  # relative to the token
    column: int
    length: int = _LONGEST_AFFIX  # of a prefix or suffix, or of the start of a lexicon's value, in characters
    lexicon: int = 0  # its number, from 1
    pattern: str = ""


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
        raise ValueError("a template starts with U (a weight per label), B (a weight per pair of labels) or * (both)")
    found = list(_MACRO.finditer(line))
    starts, ends = [0, *(each.end() for each in found)], [*(each.start() for each in found), len(line)]
    literals = [line[start:end] for start, end in zip(starts, ends, strict=True)]
    return Template(literals=literals, macros=list(map(_macro, found)))


def _macro(found: re.Match[str]) -> Macro:
    function, pattern = found["function"], found["pattern"]
    if function not in MACROS:
        raise ValueError(f"%{function[:20]} is not a macro; there are {', '.join(f'%{name}' for name in MACROS)}")
    try:
        numbers = [int(argument) for argument in (found["numbers"] or "").split(",")]
    except ValueError:
        numbers = []
    if function == "lexicon" and len(numbers) == 3:
        numbers.append(_LONGEST_AFFIX)
    names = [name for name in MACROS[function] if name.isalpha()]
    if len(numbers) != len(names) or (pattern is None) != (names == MACROS[function]):
        raise ValueError(f"expected %{function}[{','.join(MACROS[function])}], with whole numbers")
    compiled(pattern or "")
    function = "lower" if function == "X" else function
    macro = Macro(function=function, pattern=pattern or "", **dict(zip(names, numbers, strict=True)))
    if abs(macro.row) > FARTHEST_ROW or macro.column < 0 or not 1 <= macro.length <= _LONGEST_AFFIX:
        raise ValueError(f"rows reach {FARTHEST_ROW} tokens either way, columns count from 0 and lengths from 1")
    return macro


def checked(lines: Iterable[str], columns: int, origin: str, lexicons: Sequence[LexiconKind] = ()) -> list[str]:
    """The templates among the lines of a template file, for data of which they see this many columns."""
    templates = []
    for number, line in enumerate(lines, 1):
        line = line.strip(" \t")
        if not line or line.startswith("#"):
            continue
        for start in _STARTS.get(line[0], line[0]):
            try:
                _check_reach(parse(start + line[1:]), columns, lexicons)
            except ValueError as error:
                raise UserError(f"{origin}:{number}: {error}") from None
            templates.append(start + line[1:])
    distinct = list(dict.fromkeys(templates))
    if not 0 < len(distinct) <= MOST_TEMPLATES:
        raise UserError(f"{origin}: has {len(distinct):,} templates; expected 1 to {MOST_TEMPLATES:,}")
    return distinct


def _check_reach(template: Template, columns: int, lexicons: Sequence[LexiconKind]) -> None:
    for macro in template.macros:
        if macro.column >= columns:
            reach = "only column 0" if columns == 1 else f"columns 0 to {columns - 1}"
            raise ValueError(f"column {macro.column} is out of reach; templates see {reach}, and never the label")
        if macro.function != "lexicon":
            continue
        if not 1 <= macro.lexicon <= len(lexicons):
            raise ValueError(f"there is no lexicon {macro.lexicon}; LEXICON (--lexicon) gives {len(lexicons)}, from 1")
        if lexicons[macro.lexicon - 1].dimensions and (len(template.macros) > 1 or template.is_for_pairs):
            raise ValueError("a lexicon of vectors must be the only macro of a template that starts with U")


def built_in(columns: int, lexicons: Sequence[LexiconKind] = (), longest_affix: int = 4) -> list[str]:
    """Words, affixes and shapes in a window, n-grams of each further column, and what the lexicons say."""

    def ngram(name: str, function: str, column: int, *rows: int) -> str:
        places = ",".join(f"{row:+d}" if row else "0" for row in rows)
        return f"U{name}[{places}]:" + "/".join(f"%{function}[{row},{column}]" for row in rows)

    window, lengths = range(-2, 3), range(1, longest_affix + 1)
    templates = ["Ubias", ngram("word", "x", 0, 0)]
    templates += [ngram("lower", "lower", 0, row) for row in window]
    templates += [ngram("lower", "lower", 0, row, row + 1) for row in (-1, 0)]
    templates += [ngram("shape", "shape", 0, row) for row in (-1, 0, 1)]
    templates += [ngram("shape", "shape", 0, -1, 0, 1)]
    templates += [f"Uprefix{length}[0]:%prefix[0,0,{length}]" for length in lengths]
    templates += [f"Usuffix{length}[0]:%suffix[0,0,{length}]" for length in lengths]
    templates += [f"Usuffix3[{row:+d}]:%suffix[{row},0,3]" for row in (-1, 1)]
    for column in range(1, columns):
        name = f"column{column}"
        templates += [ngram(name, "x", column, row) for row in window]
        templates += [ngram(name, "x", column, row, row + 1) for row in window[:-1]]
        templates += [ngram(name, "x", column, row, row + 1, row + 2) for row in window[:-2]]
        for word_row, row in (0, -1), (0, 0), (0, 1), (-1, 0), (1, 0):
            templates.append(f"Ulower[{word_row}]+{name}[{row}]:%lower[{word_row},0]/%x[{row},{column}]")
    for number, lexicon in enumerate(lexicons, 1):
        templates += _of_lexicon(number, lexicon)
    return [*templates, TRANSITIONS]


def for_joint_tagger() -> list[str]:
    """What it has besides the built-in ones, for words that agree with their neighbours."""
    templates = [f"Usuffix{size}[{row:+d}]:%suffix[{row},0,{size}]" for size, row in ((1, -1), (1, 1), (2, -1), (2, 1))]
    templates += [f"Ulower[{row:+d}]+suffix2[0]:%lower[{row},0]/%suffix[0,0,2]" for row in (-1, 1)]
    templates += [f"Ulower[0]+suffix2[{row:+d}]:%lower[0,0]/%suffix[{row},0,2]" for row in (-1, 1)]
    templates += [f"Ulower[0]+shape[{row:+d}]:%lower[0,0]/%shape[{row},0]" for row in (-1, 1)]
    return [*templates, "Ulower[-1,+1]:%lower[-1,0]/%lower[1,0]", "Ushape+suffix2[0]:%shape[0,0]/%suffix[0,0,2]"]


def attributes_for_parsing(columns: int) -> list[str]:
    """What a parser's features combine, each by the name between U and the colon. Column 1 is the tag."""
    tag = "%x[{},1]" if columns > 1 else "%suffix[{},0,2]"
    templates = ["Uword:%lower[0,0]", "Usuffix:%suffix[0,0,3]", "Ushape:%shape[0,0]", "Utag:" + tag.format(0)]
    templates += ["Utag_before:" + tag.format(-1), "Utag_after:" + tag.format(1)]
    templates += ["Uword_before:%lower[-1,0]", "Uword_after:%lower[1,0]"]
    return templates + [f"Ucolumn{column}:%x[0,{column}]" for column in range(2, columns)]


def _of_lexicon(number: int, lexicon: LexiconKind) -> list[str]:
    name = f"Ulexicon{number}"
    if lexicon.dimensions:
        return [f"{name}[0]:%lexicon[0,0,{number}]"]
    if lexicon.has_paths:
        sizes = [(row, length) for row in (-1, 0, 1) for length in _CLUSTER_PREFIXES]
        return [f"{name}.{length}[{row}]:%lexicon[{row},0,{number},{length}]" for row, length in sizes]
    templates = [f"{name}[{row}]:%lexicon[{row},0,{number}]" for row in (-1, 0, 1)]
    return [*templates, f"{name}+shape[0]:%lexicon[0,0,{number}]/%shape[0,0]"]
