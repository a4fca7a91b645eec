"""What a language must be able to say for a model to be written in it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike, NDArray

from perceptron.export.scoring.spellings import Spellings

Key = str | float
# Takes [keys of the table, numbers]. Gives each row the numbers of its key, or zeros if the table lacks that.
Table = Callable[[NDArray[Any]], "Value"]


@dataclass(frozen=True)
class Value:
    """So many numbers for each row, or one text or truth. Values of the width 1 combine with any, as in NumPy."""

    language: Language
    code: Any  # the language's own
    width: int = 1

    def __add__(self, other: Value | ArrayLike) -> Value:
        return self.language.apply("+", self, other)

    def __sub__(self, other: Value | ArrayLike) -> Value:
        return self.language.apply("-", self, other)

    def __mul__(self, other: Value | ArrayLike) -> Value:
        return self.language.apply("*", self, other)

    def __truediv__(self, other: Value | ArrayLike) -> Value:
        return self.language.apply("/", self, other)

    def __pow__(self, other: Value | ArrayLike) -> Value:
        return self.language.apply("^", self, other)


class Language(ABC):
    """NaN stands for SQL's NULL too. Arithmetic passes it on, and no comparison with it is true."""

    flag: str  # of dump-mp

    def __init__(self) -> None:
        self.faults: list[Value] = []  # each is 0, but NaN for a row that predict-mp would refuse

    def apply(self, operation: str, *operands: Value | ArrayLike) -> Value:
        """The operations are + - * / ^ < > = or log exp, and `where`, which takes a truth and two choices."""
        values = [each if isinstance(each, Value) else self.constant(each) for each in operands]
        return Value(self, self._applied(operation, values), max(value.width for value in values))

    def where(self, truth: Value, chosen: Value | ArrayLike, otherwise: Value | ArrayLike) -> Value:
        return self.apply("where", truth, chosen, otherwise)

    @abstractmethod
    def _applied(self, operation: str, operands: list[Value]) -> Any: ...

    @abstractmethod
    def constant(self, numbers: ArrayLike) -> Value: ...

    @abstractmethod
    def is_missing(self, column: str) -> Value:
        """For a column that is read as a number."""

    @abstractmethod
    def number(self, column: str) -> Value:
        """It may be used only where the cell is not missing."""

    @abstractmethod
    def level(self, column: str, spellings: Spellings) -> tuple[Value, Sequence[Key]]:
        """Returns a key for each row, and the key that each of the levels has."""

    @abstractmethod
    def bin(self, number: Value, edges: Sequence[float]) -> Value:
        """Counts the ascending edges that are below the number."""

    @abstractmethod
    def table(self, of_rows: Sequence[Value], keys: Sequence[tuple[Key, ...]]) -> Table:
        """Each of the distinct keys has a part for each of these values."""

    @abstractmethod
    def total(self, values: Sequence[Value]) -> Value: ...

    @abstractmethod
    def part(self, value: Value, first: int, end: int) -> Value: ...

    @abstractmethod
    def sum_across(self, value: Value) -> Value: ...
