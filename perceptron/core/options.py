"""An option's name, default, check and help, declared together for make, the tools and Python."""

from __future__ import annotations

import codecs
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from perceptron.core.errors import UserError, suggestion

OptionValue = bool | int | float | str | None
# Options by name, as a model keeps a learner's flags. Read one with `Option.value_in`.
OptionValues = dict[str, OptionValue]

Value = TypeVar("Value")


class Option(Generic[Value]):
    """`convert` makes the value from the user's text, or raises ValueError with what it expected."""

    def __init__(self, name: str, default: Value, convert: Callable[[str], Value], help: str) -> None:
        self.name = name
        self.default = default
        self.convert = convert
        self.help = help

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def help_with_default(self) -> str:
        has_default = self.default not in (None, "") and not isinstance(self.default, bool)
        return f"{self.help} (default {self.default})" if has_default else self.help

    @property
    def is_switch(self) -> bool:
        """Whether its flag alone, with no value, turns it on."""
        return self.convert is switch

    def parse(self, given: object, spelled: str | None = None) -> Value:
        """The checked value, or the default for None. `spelled` is the option's name as the user knows it."""
        if given is None:
            return self.default
        try:
            return self.convert(str(given))
        except ValueError as error:
            shown = str(given) if str(given).isprintable() else ascii(given)  # the message must stay one line
            raise UserError(f"{spelled or self.flag}={shown}: {error}") from None

    def value_in(self, options: OptionValues) -> Value:
        """Its value among options that have been checked, or else its default."""
        value: Any = options.get(self.name, self.default)
        return value


class ListOption(Option[str | None]):
    """Its value is a list between commas. A flag that is given again adds to it."""


def optional(name: str, convert: Callable[[str], Value], help: str) -> Option[Value | None]:
    """An option that is None unless it is given."""
    return Option(name, None, convert, help)


def whole(least: int, most: int = 2**31 - 1) -> Callable[[str], int]:
    def convert(text: str) -> int:
        digits = text.strip()
        if not (digits.isascii() and digits.isdigit() and least <= int(digits) <= most):
            raise ValueError(f"expected a whole number from {least} to {most:,}")
        return int(digits)

    return convert


def real(least: float, most: float = 1e12, *, above: bool = False) -> Callable[[str], float]:
    def convert(text: str) -> float:
        try:
            number = float(text)
        except ValueError:
            number = float("nan")
        if not least <= number <= most or (above and number == least):
            raise ValueError(f"expected a number {'above' if above else 'from'} {least:g}, up to {most:g}")
        return number

    return convert


def one_of(*names: str, **aliases: str) -> Callable[[str], str]:
    def convert(text: str) -> str:
        typed = text.strip().lower()
        name = aliases.get(typed, typed)
        if name not in names:
            raise ValueError(f"not known; {suggestion(text, list(names))}")
        return name

    return convert


def switch(text: str) -> bool:
    return one_of("true", "false")(text) == "true"


def encoding(text: str) -> str:
    try:
        "".encode(text)
    except (LookupError, ValueError):
        raise ValueError("not a known encoding; try utf-8, latin-1, cp1252, utf-16 or shift_jis") from None
    return codecs.lookup(text).name.removesuffix("-sig")


SHARD = Option("shard", 10, whole(1, 9999), "how many shards")
ITER = Option(
    "iter",
    10,
    whole(1, 9999),
    "rounds at most; unless it is given, 30 for fm or to learn a penalty, and no limit for tron and lbfgs",
)
SEED = Option("seed", 0, whole(0, 2**63 - 1), "decides every random choice")
MIX = Option("mix", "adaptive", one_of("adaptive", "uniform"), "adaptive, or uniform for the plain mean")
MIN_COUNT = Option("min_count", 1, whole(1, 2**24), "features seen less often in all the data are dropped")
PRIOR = optional("prior", str, "a model to penalise the distance from, instead of from zero")
