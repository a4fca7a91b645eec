"""DIALECT: what the user says of how files are laid out, in place of our guesses."""

from collections.abc import Callable
from typing import Any

from perceptron.core.errors import suggestion
from perceptron.core.options import one_of, optional, whole
from perceptron.core.records import Record

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "bar": "|"}
_POINTS = {"point": ".", "comma": ","}
MOST_SKIPPED = 1000
CODE_POINTS, UTF16 = "codepoints", "utf16"


class Overrides(Record):
    """Each is None unless it is given. docs/tables.md describes those of tables."""

    separator: str | None = None
    quote: str | None = None
    decimal: str | None = None
    skip: int | None = None
    header: bool | None = None
    row_names: bool | None = None
    totals: bool | None = None
    unlabelled: str | None = None  # of conll
    offsets: str | None = None  # of spans

    def given(self) -> list[str]:
        return [name for name, value in self.field_values().items() if value is not None]


def _separator(text: str) -> str:
    character = _SEPARATORS.get(text.lower(), text)
    if len(character) != 1 or not character.isascii() or character.isalnum() or character in '"\\\0':
        raise ValueError("expected tab, space, or one ASCII sign such as , or ;")
    return character


def _decimal(text: str) -> str:
    return text if text in _POINTS.values() else _POINTS[one_of(*_POINTS)(text)]


def _mark(text: str) -> str:
    if not (text and text.isprintable()):
        raise ValueError("expected what stands in place of a label, such as ?")
    return text


def _yes_or_no(text: str) -> bool:
    return one_of("yes", "no", true="yes", false="no")(text) == "yes"


def _only_no(text: str) -> bool:
    if _yes_or_no(text):
        raise ValueError("a row of totals must be deleted; totals=no says that the last row is data")
    return False


_CONVERTERS: dict[str, Callable[[str], Any]] = {
    "separator": _separator,
    "quote": one_of("double", "backslash", "none"),
    "decimal": _decimal,
    "skip": whole(0, MOST_SKIPPED),
    "header": _yes_or_no,
    "row_names": _yes_or_no,
    "totals": _only_no,
    "unlabelled": _mark,
    "offsets": one_of(CODE_POINTS, UTF16, **{"utf-16": UTF16}),
}


def _parse(text: str) -> Overrides:
    values = {}
    for word in text.split():
        name, equals, value = word.partition("=")
        name = name.lower().replace("-", "_")
        if not equals:
            raise ValueError("expected settings such as 'separator=tab quote=none', with spaces between them")
        if name not in _CONVERTERS:
            raise ValueError(f"{name} is not known; {suggestion(name, list(_CONVERTERS))}")
        try:
            values[name] = _CONVERTERS[name](value)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    return Overrides(**values)


NO_OVERRIDES = Overrides()
DIALECT = optional("dialect", _parse, "how files are laid out, such as 'separator=tab quote=none'")
