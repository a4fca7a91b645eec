"""An option's name, default, check and help, declared together for make, the tools and Python."""

from __future__ import annotations

from perceptron.core.errors import UserError, suggestion

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Option:
    """`convert` raises ValueError with what it expected. Options whose default is False are switches."""

    def __init__(self, name: str, default: Any, convert: Callable[[str], Any], help: str) -> None:
        self.name = name
        self.default = default
        self.convert = convert
        self.help = help

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    def value(self, given: object, spelled: str | None = None) -> Any:
        """The checked value, or the default for None. `spelled` is the option's name as the user knows it."""
        if given is None:
            return self.default
        try:
            return self.convert(str(given))
        except ValueError as error:
            raise UserError(f"{spelled or self.flag}={given}: {error}") from None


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
        name = aliases.get(text.strip().lower(), text.strip().lower())
        if name not in names:
            raise ValueError(f"not known; {suggestion(text, list(names))}")
        return name

    return convert


def switch(text: str) -> bool:
    return one_of("true", "false")(text) == "true"


def encoding(text: str) -> str:
    import codecs

    try:
        "".encode(text)
    except LookupError:
        raise ValueError("not a known encoding; try utf-8, latin-1, cp1252, utf-16 or shift_jis") from None
    return codecs.lookup(text).name.removesuffix("-sig")


SHARD = Option("shard", 10, whole(1, 9999), "how many shards")
ITER = Option("iter", 10, whole(1, 9999), "rounds at most")
SEED = Option("seed", 0, whole(0, 2**63 - 1), "decides every random choice")
MIX = Option("mix", "adaptive", one_of("adaptive", "uniform"), "adaptive, or uniform for the plain mean")
MIN_COUNT = Option("min_count", 1, whole(1, 2**24), "features seen less often in all the data are dropped")
PATIENCE = Option("patience", None, whole(1), "stop after this many rounds without a better DEV score")
RANKS = Option("ranks", 1, whole(1, 9999), "MPI ranks, for a learner that can use them")
