"""The one parser of flags, for the tools' command lines and for make's OPTS."""

import argparse
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from perceptron.core.errors import UserError
from perceptron.core.options import ListOption, Option, OptionValues


class FlagParser(argparse.ArgumentParser):
    """Flags are never abbreviated, and a mistake raises UserError."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **settings)
        self._flags_with_values: set[str] = set()

    def error(self, message: str) -> NoReturn:
        raise UserError(message)

    def add_options(self, options: Iterable[Option[Any]], defaults: bool = True) -> None:
        """Without `defaults`, an option that is not given reads as None."""
        for option in options:
            settings: dict[str, Any] = {
                "help": option.help_with_default.replace("%", "%%"),
                "default": option.default if defaults else None,
            }
            if option.is_switch:
                settings |= {"nargs": "?", "const": "true", "metavar": "true|false"}
            else:
                self._flags_with_values.add(option.flag)
            self.add_argument(option.flag, action=_ParseOption, option=option, **settings)

    def attach_values(self, words: Sequence[str]) -> list[str]:
        """Joins `--class-weight -1=3` into one word, since argparse would take its value for a second flag."""
        attached: list[str] = []
        for word in words:
            looks_like_flag = word.startswith("-") and not word.startswith("--")
            if looks_like_flag and attached and attached[-1] in self._flags_with_values:
                attached[-1] += f"={word}"
            else:
                attached.append(word)
        return attached


def given_values(arguments: argparse.Namespace, options: Iterable[Option[Any]]) -> OptionValues:
    """Picks the values that the user gave. The options must have been added without their defaults."""
    values = {option.name: getattr(arguments, option.name) for option in options}
    return {name: value for name, value in values.items() if value is not None}


class _ParseOption(argparse.Action):
    def __init__(self, option: Option[Any], **settings: Any) -> None:
        super().__init__(**settings)
        self.option = option

    def __call__(self, parser: object, namespace: argparse.Namespace, given: object, flag: str | None = None) -> None:
        if isinstance(self.option, ListOption) and (earlier := getattr(namespace, self.dest)):
            given = f"{earlier},{given}"
        setattr(namespace, self.dest, self.option.parse(given))
