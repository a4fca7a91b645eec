"""The tools' flags."""

import argparse
import re
from collections.abc import Iterable
from typing import NoReturn

from perceptron.core.errors import UserError
from perceptron.core.options import Option
from perceptron.data import formats
from perceptron.data.formats.sources import Source, find_sources
from perceptron.learning.model_files import model_for, read_model

TYPE_CHECKING = False
if TYPE_CHECKING:
    from perceptron.learning.model import Model

PART = Option("part", None, str, "which part of a model such as kmeans+pca; by default the first, and for eval-mp all")


class Arguments(argparse.ArgumentParser):
    def __init__(self, tool: str, description: str | None, example: str) -> None:
        super().__init__(
            tool,
            description=description,
            epilog=f"example:\n  {tool} {example}",
            allow_abbrev=False,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        # `--class-weight -1=3` has a value, not a second flag. This is argparse's own rule from Python 3.14.
        self._negative_number_matcher = re.compile(r"-\.?\d")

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
        described = "a file, a folder, a quoted glob, or - for standard input"
        self.add_argument("--input", required=True, action=_Once, help=described)
        self.add_options([formats.FORMAT, formats.ENCODING])


class _Checked(argparse.Action):
    def __call__(self, parser: object, namespace: argparse.Namespace, given: object, flag: str | None = None) -> None:
        setattr(namespace, self.dest, self.const.value(given))


class _Once(argparse.Action):
    def __call__(self, parser: object, namespace: argparse.Namespace, given: object, flag: str | None = None) -> None:
        if getattr(namespace, self.dest) is not None:
            raise UserError(f"{flag} is given twice; for several files, name a folder or a quoted glob")
        setattr(namespace, self.dest, given)


def check_standard_input(paths: list[str | None]) -> None:
    if paths.count("-") > 1:
        raise UserError("only one file can be -, the standard input; give the others by name")


def sources_of(arguments: argparse.Namespace) -> list[Source]:
    check_standard_input([getattr(arguments, name, None) for name in ("input", "model", "init", "template")])
    return find_sources(arguments.input, arguments.encoding)


def chosen_model(arguments: argparse.Namespace) -> "Model":
    bundle = read_model(arguments.model)
    if arguments.part is not None:
        if arguments.part not in bundle.meta["type"].split("+"):
            raise UserError(f"{arguments.model}: has no part {arguments.part}; its type is {bundle.meta['type']}")
        bundle.meta["type"] = arguments.part
    return model_for(bundle)


def model_of(arguments: argparse.Namespace) -> "Model":
    """The model, set to read the input that the flags describe."""
    model = chosen_model(arguments)
    if arguments.format and formats.reader_name(arguments.format) != model.reader.spec["format"]:
        raise UserError(f"{arguments.model}: the model reads {model.reader.spec['format']}, not {arguments.format}")
    if arguments.columns:
        if "columns" not in model.reader.settings:
            raise UserError(
                f"{arguments.model}: --columns is for tables, and the model reads {model.reader.spec['format']}"
            )
        from perceptron.data.formats.table import column_list

        model.reader.spec["given_names"] = column_list(arguments.columns)
    if arguments.bio:
        from perceptron.evaluation.scorer import are_chunk_labels

        if not (model.reader.sequences and are_chunk_labels(model.labels)):
            raise UserError(f"{arguments.model}: --bio needs a model of sequences, with labels such as B-PER and I-PER")
        model.options["bio"] = True
    return model
