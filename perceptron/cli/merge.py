"""Mixes linear models by feature and label name, including ones that were trained apart."""

import argparse
import os
import re
import sys

from perceptron.cli.arguments import Arguments, check_standard_input
from perceptron.core import store
from perceptron.core.errors import UserError
from perceptron.core.files import check_output
from perceptron.core.options import MIX, Option, real
from perceptron.learning.model_files import read_model
from perceptron.linear.mixing import check_alike, mix_models
from perceptron.registry import TYPE

_WEIGHTS = Option("weights", None, lambda text: list(map(real(0), text.split(","))), "one for each model, such as 2,1")


def main(words: list[str]) -> None:
    parser = Arguments("merge-mp", __doc__, "--init round1.mp --output round2.mp shard1.mp shard2.mp")
    parser.add_argument("models", nargs="*", help="the models to mix")
    parser.add_argument("--dir", help="instead, mix the files in this folder ...")
    parser.add_argument("--prefix", help="... whose names start with this")
    parser.add_argument("--output", required=True, help="the model to write")
    parser.add_argument("--init", help="the models' common start, which --mix adaptive needs; else it is the mean")
    parser.add_argument("--debug", action="store_true", help="list the models")
    parser.add_options([MIX, _WEIGHTS])
    parser.add_options([TYPE], defaults=False)
    arguments = parser.parse_intermixed_args(words)
    paths = _paths(arguments)
    check_standard_input([*paths, arguments.init])
    check_output(arguments.output, [])
    shares = arguments.weights or [1.0] * len(paths)
    if len(shares) != len(paths) or not any(shares):
        raise UserError(f"--weights needs {len(paths)} numbers, one for each model, and not all 0")
    models = {path: read_model(path) for path in paths + ([arguments.init] if arguments.init else [])}
    check_alike(models, arguments.type)
    if arguments.debug:
        print(f"mixing {', '.join(paths)}", file=sys.stderr)
    start = models[arguments.init] if arguments.init and arguments.mix == "adaptive" else None
    store.save(arguments.output, mix_models([models[path] for path in paths], shares, start), durable=True)


def _paths(arguments: argparse.Namespace) -> list[str]:
    if bool(arguments.models) == (arguments.dir is not None or arguments.prefix is not None):
        raise UserError("name the models, or give --dir and --prefix; see merge-mp --help")
    if arguments.models:
        return arguments.models
    folder, prefix = os.path.split(os.path.join(arguments.dir or "", arguments.prefix or ""))
    folder = folder or "."
    names = [entry.name for entry in os.scandir(folder) if not entry.is_dir()]
    names = [name for name in names if name.startswith(prefix) and not name.startswith(".")]
    names.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))  # 2 before 10, for --weights
    others = [os.path.abspath(path) for path in (arguments.output, arguments.init) if path]
    paths = [path for name in names if os.path.abspath(path := os.path.join(folder, name)) not in others]
    if not paths:
        raise UserError(f"{folder}: has no file whose name starts with {prefix}")
    return paths
