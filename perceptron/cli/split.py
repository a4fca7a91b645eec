"""Deals the records of the input to the files PREFIX.1 ... PREFIX.N, never cutting a sentence."""

import bz2
import os
from contextlib import ExitStack

from perceptron.cli.arguments import Arguments, sources_of
from perceptron.core.errors import UserError, warn
from perceptron.core.files import check_output, remove, temporary_name
from perceptron.core.options import SEED, SHARD
from perceptron.core.threads import map_in_order
from perceptron.data import formats
from perceptron.data.formats.detect import training_reader
from perceptron.data.formats.splitting import split


def main(words: list[str]) -> None:
    parser = Arguments("split-train", __doc__, "--input train.txt.gz --shard 10 --prefix work/shard")
    parser.add_input()
    parser.add_argument("--prefix", required=True, help="the start of each output's name")
    parser.add_argument("--compress", action="store_true", help="write PREFIX.1.bz2 and so on")
    parser.add_argument("--compressed", action="store_true", help="needless: compressed input is recognised")
    parser.add_options([SHARD, SEED, *formats.DESCRIPTION])
    arguments = parser.parse_args(words)
    sources = sources_of(arguments)
    reader = training_reader(sources, vars(arguments), {"supervised": False, "numbers": "precise"}, None)
    if reader.dense:
        raise UserError(f"{sources[0].name}: an array needs no splitting; under make, each job reads its own slab")
    sources = [source for source in sources if not source.is_empty()]
    dialects = [reader.dialect(source, True) for source in sources]
    for source, dialect in zip(sources, dialects, strict=True):
        if dialect | {"skip": 0} != dialects[0] | {"skip": 0}:
            raise UserError(f"{source.name}: its columns are laid out unlike those of {sources[0].name}")
    paths = [f"{arguments.prefix}.{n}{'.bz2' * arguments.compress}" for n in range(1, arguments.shard + 1)]
    for path in paths:
        check_output(path, [source.path for source in sources])
    os.makedirs(os.path.dirname(paths[0]) or ".", exist_ok=True)
    unfinished = [temporary_name(path) for path in paths]

    def append(addition: tuple[str, bytes | memoryview]) -> None:
        # Files are opened a write at a time, since shards may outnumber descriptors. Joined bzip2 streams are one.
        path, text = addition
        if len(text) or not os.path.exists(path):
            with open(path, "ab") as file:
                file.write(bz2.compress(text) if arguments.compress else text)

    records = 0
    with ExitStack() as stack:
        for path in unfinished:
            stack.callback(remove, path)
            if header := reader.header(dialects[0]):
                append((path, header))
        for _, block, hands in split(reader, sources, dialects, arguments.shard, arguments.seed):
            reader.check_text(block)
            records += len(block.starts)
            list(map_in_order(append, zip(unfinished, (text for text, _ in hands), strict=True)))
        if not records:
            raise UserError(f"{sources[0].name}: has no examples")
        for temporary, path in zip(unfinished, paths, strict=True):
            os.replace(temporary, path)
    if records < arguments.shard:
        warn(f"{records} records for {arguments.shard} shards leave some empty, which train-mp takes only with --init")
