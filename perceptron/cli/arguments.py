"""The flags that several tools share."""

import argparse
from typing import NoReturn

from perceptron.core.errors import UserError
from perceptron.core.flags import FlagParser
from perceptron.core.options import Option
from perceptron.core.privacy import restrict_new_files
from perceptron.data.description import ENCODING, FORMAT, LEXICON
from perceptron.data.io.command_files import CommandFiles
from perceptron.data.io.overrides import DIALECT, NO_OVERRIDES
from perceptron.data.io.sources import Source


class ToolParser(FlagParser):
    def __init__(self, tool: str, description: str | None, example: str) -> None:
        super().__init__(prog=tool, description=description, epilog=f"example:\n  {tool} {example}")

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see {self.prog} --help")

    def add_output(self) -> None:
        described = "where to write (default: standard output); for a model of a netCDF field, a name may end in .nc"
        self.add_argument("--output", default="-", help=described)

    def add_input(self, format: Option[str | None] = FORMAT) -> None:
        described = "a file, a folder, a quoted glob, or - for standard input"
        self.add_argument("--input", required=True, action=_GivenOnce, help=described)
        self.add_options([format, ENCODING, DIALECT])

    def parse(self, words: list[str]) -> argparse.Namespace:
        arguments = self.parse_flags(words)
        guard_files(arguments)
        return arguments

    def parse_flags(self, words: list[str]) -> argparse.Namespace:
        """Looks at no file."""
        if sum(word.partition("=")[0] == LEXICON.flag for word in words) > 1:
            raise UserError("--lexicon is given twice; for several files, put commas between them")
        return self.parse_intermixed_args(self.attach_values(words))


def guard_files(arguments: argparse.Namespace) -> None:
    """Finds all that the flags say to read, as `arguments.files`, and guards any --output by that."""
    given = vars(arguments).get
    arguments.files = files = CommandFiles(
        given("input"),
        template=given("template"),
        lexicon=given("lexicon"),
        model=given("model"),
        starting_models=[given("init"), given("prior")],
        encoding=given("encoding", ENCODING.default),
        overrides=given("dialect") or NO_OVERRIDES,
    )
    if (output := given("output")) is not None:
        files.check_output(output)
    if written := output or given("prefix"):
        restrict_new_files(files.privacy_mask(written))


class _GivenOnce(argparse.Action):
    def __call__(self, parser: object, namespace: argparse.Namespace, given: object, flag: str | None = None) -> None:
        if getattr(namespace, self.dest) is not None:
            raise UserError(f"{flag} is given twice; for several files, name a folder or a quoted glob")
        setattr(namespace, self.dest, given)


def is_netcdf(output: str) -> bool:
    return output.lower().endswith((".nc", ".nc4"))


def sources_of(arguments: argparse.Namespace) -> list[Source]:
    return arguments.files.input
