"""The tools' flags."""

import argparse
from collections.abc import Iterable
from typing import NoReturn

from perceptron import formats
from perceptron.errors import UserError
from perceptron.formats.sources import Source, find_sources
from perceptron.models import model_for, read_model
from perceptron.options import Option

TYPE_CHECKING = False
if TYPE_CHECKING:
    from perceptron.models.base import Model


class Arguments(argparse.ArgumentParser):
    def __init__(self, tool: str, description: str | None, example: str) -> None:
        super().__init__(
            tool,
            description=description,
            epilog=f"example:\n  {tool} {example}",
            allow_abbrev=False,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see {self.prog} --help")

    def add_options(self, options: Iterable[Option], defaults: bool = True) -> None:
        """Without `defaults`, an option that is not given reads as None."""
        for option in options:
            default = option.default if defaults else None
            if option.default is False:
                self.add_argument(option.flag, action="store_true", default=default, help=option.help)
                continue
            note = "" if option.default is None else f" (default {option.default})"
            self.add_argument(option.flag, action=_Checked, const=option, default=default, help=option.help + note)

    def add_input(self) -> None:
        self.add_argument("--input", required=True, help="a file, a folder, a glob, or - for standard input")
        self.add_options([formats.FORMAT, formats.ENCODING])


class _Checked(argparse.Action):
    def __call__(self, parser: object, namespace: argparse.Namespace, given: object, flag: str | None = None) -> None:
        setattr(namespace, self.dest, self.const.value(given))


def sources_of(arguments: argparse.Namespace) -> list[Source]:
    return find_sources(arguments.input, arguments.encoding)


def model_of(arguments: argparse.Namespace) -> "Model":
    """The model, set to read the input that the flags describe."""
    model = model_for(read_model(arguments.model))
    if arguments.format not in (None, model.reader.spec["format"]):
        raise UserError(f"{arguments.model}: the model reads {model.reader.spec['format']}, not {arguments.format}")
    if arguments.bio:
        model.options["bio"] = True
    return model
