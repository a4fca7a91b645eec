"""Mixes linear models by feature and label name, including ones that were trained apart."""

import argparse
import os
import re
import sys

from perceptron.cli.arguments import ToolParser
from perceptron.core.errors import UserError
from perceptron.core.options import MIX, optional, real
from perceptron.core.privacy import restrict_new_files
from perceptron.data.io.command_files import CommandFiles
from perceptron.linear.mixing import checked_alike, mix_models
from perceptron.models.files import open_model, save_model
from perceptron.registry import TYPE


def _parse_shares(text: str) -> list[float]:
    return [real(0)(number) for number in text.split(",")]


_WEIGHTS = optional("weights", _parse_shares, "one for each model, such as 2,1")
_TYPE = optional("type", TYPE.convert, "refuse models of any other type; only linear models can be mixed")


def main(words: list[str]) -> None:
    parser = ToolParser("merge-mp", __doc__, "--init round1.mp --output round2.mp shard1.mp shard2.mp")
    parser.add_argument("models", nargs="*", help="the models to mix")
    parser.add_argument("--dir", help="instead, mix the files in this folder ...")
    parser.add_argument("--prefix", help="... whose names start with this")
    parser.add_argument("--output", required=True, help="the model to write")
    parser.add_argument(
        "--init",
        help="the model that all were trained from. With it, and --mix adaptive, their changes are mixed as make "
        "mixes them; otherwise a weight is the mean over all",
    )
    parser.add_argument("--debug", action="store_true", help="list the models")
    parser.add_options([MIX, _WEIGHTS, _TYPE])
    arguments = parser.parse(words)
    paths = _paths(arguments)
    files = CommandFiles(None, starting_models=[*paths, arguments.init])
    files.check_model_output(arguments.output)
    restrict_new_files(files.privacy_mask(arguments.output))
    shares = arguments.weights or [1.0] * len(paths)
    if len(shares) != len(paths) or not any(shares):
        raise UserError(f"--weights needs {len(paths)} numbers, one for each model, and not all 0")
    all_paths = [*paths, arguments.init] if arguments.init else paths
    models = checked_alike({path: open_model(path) for path in all_paths}, arguments.type)
    if arguments.debug:
        print(f"mixing {', '.join(paths)}", file=sys.stderr)
    start = models[arguments.init] if arguments.init and arguments.mix == "adaptive" else None
    save_model(arguments.output, mix_models([models[path] for path in paths], shares, start))


def _paths(arguments: argparse.Namespace) -> list[str]:
    by_prefix = arguments.dir is not None or arguments.prefix is not None
    if bool(arguments.models) == by_prefix:
        raise UserError("name the models, or give --dir and --prefix; see merge-mp --help")
    if arguments.models:
        return arguments.models
    folder, prefix = os.path.split(os.path.join(arguments.dir or "", arguments.prefix or ""))
    folder = folder or "."
    names = [entry.name for entry in os.scandir(folder) if not entry.is_dir()]
    names = [name for name in names if name.startswith(prefix) and not name.startswith(".")]
    paths = [os.path.join(folder, name) for name in sorted(names, key=_with_numbers_padded)]
    # Links to one model count once.
    by_file = {os.path.realpath(path): path for path in paths}
    not_to_mix = [os.path.realpath(path) for path in (arguments.output, arguments.init) if path]
    paths = [path for file, path in by_file.items() if file not in not_to_mix]
    if not paths:
        raise UserError(f"{folder}: has no file whose name starts with {prefix}")
    return paths


def _with_numbers_padded(name: str) -> str:
    """So that `each.2` sorts before `each.10`, as --weights expects."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
