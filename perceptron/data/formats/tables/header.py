"""The names of a table's columns."""

import csv
import re
from collections.abc import Collection, Iterable
from functools import cached_property
from unicodedata import normalize

from perceptron.core.errors import UserError, suggestion
from perceptron.data.io.blocks import UNDECODABLE
from perceptron.data.specs import is_text

# Its first group is the decimal point, if the number has one.
NUMBER = re.compile(r"[-+]?\d*([.,]?)\d+([eE][-+]?\d+)?")
# What pandas and R's readr call a column that had no name, which nearly always holds the numbers of the rows.
_NAMELESS = re.compile(r"(Unnamed: \d+(\.\d+)?|\.\.\.\d+)?")


class Header:
    """A column is found by its name as it is spelled, or else in any letter case."""

    def __init__(self, names: list[str], file: str, index: Collection[str] = ()) -> None:
        """`index` has the columns that only identify the rows, as the index of a pandas frame does."""
        self.names = names
        self.file = file
        self._index = index
        self._places = _places_by_name(names)

    @property
    def variables(self) -> list[str]:
        """The columns that the dot of a formula may stand for."""
        return [name for name in self.names if name not in self._index and not _NAMELESS.fullmatch(name)]

    @cached_property
    def _folded_places(self) -> dict[str, list[int]]:
        return _places_by_name(map(folded, self.names))

    def __contains__(self, name: str) -> bool:
        return name in self._places or folded(name) in self._folded_places

    def place_of(self, name: str) -> int:
        places = self._places.get(name) or self._folded_places.get(folded(name), [])
        if not places:
            raise self._no_column(name)
        if len(places) > 1:
            raise UserError(f"{self.file}: has {len(places)} columns named {name}; rename all but one")
        if not is_text(self.names[places[0]]):
            raise UserError(f"{self.file}: its header has {UNDECODABLE}")
        return places[0]

    def spelling_of(self, name: str) -> str:
        return self.names[self.place_of(name)]

    def looks_like_data(self) -> bool:
        return any(map(NUMBER.fullmatch, self.names))

    def _no_column(self, name: str) -> UserError:
        if not name.isascii() and not all(map(is_text, self.names)):
            return UserError(f"{self.file}: has no column {name}, and its header has {UNDECODABLE}")
        message = f"{self.file}: has no column {name}; {suggestion(name, self.names)}"
        if self.looks_like_data():
            message += "; if it has no header, name its columns with COLUMNS (--columns)"
        return UserError(message)


def parse_column_names(text: str | None) -> list[str] | None:
    """COLUMNS: names between commas, or between spaces if there is no comma."""
    if text is None:
        return None
    names = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True)) if "," in text else text.split()
    return [name.strip().strip("`") for name in names]


def folded(name: str) -> str:
    return normalize("NFC", unquoted(name)).casefold()


def unquoted(name: str) -> str:
    """The name without any single quotes around it."""
    return name[1:-1] if len(name) > 1 and name[0] == name[-1] == "'" else name


def _places_by_name(names: Iterable[str]) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        places.setdefault(name, []).append(place)
    return places
