"""Divides the records of the input among the files PREFIX.1 ... PREFIX.N, never cutting a sentence.

It needs --formula and --columns only to find the header of a table, and takes train-mp's other flags about the input
so that one set of them serves both tools.
"""

import bz2
import os
import re
from contextlib import ExitStack
from itertools import count, takewhile

from perceptron.cli.arguments import ToolParser, sources_of
from perceptron.core.errors import UserError, warn
from perceptron.core.files import Draft, remove
from perceptron.core.options import SEED, SHARD
from perceptron.core.records import replace
from perceptron.core.threads import map_in_order
from perceptron.data.description import FEATURE_OPTIONS, Description, LearnerNeeds
from perceptron.data.formats.reader import TextReader
from perceptron.data.formats.readers import reader_for
from perceptron.data.formats.splitting import split
from perceptron.data.formats.training_input import training_spec
from perceptron.data.io.dialects import ConllDialect, Dialect, TableDialect
from perceptron.data.io.sources import Source
from perceptron.data.specs import PRECISE

_SHARD_NAME = re.compile(r"(?P<prefix>.*)\.\d+(\.bz2)?", re.DOTALL)


def main(words: list[str]) -> None:
    parser = ToolParser("split-train", __doc__, "--input train.txt.gz --shard 10 --prefix work/shard")
    parser.add_input()
    parser.add_argument("--prefix", required=True, help="the start of each output's name")
    parser.add_argument("--compress", action="store_true", help="write PREFIX.1.bz2 and so on")
    parser.add_argument("--compressed", action="store_true", help="needless: compressed input is recognised")
    parser.add_options([SHARD, SEED, *FEATURE_OPTIONS])
    arguments = parser.parse(words)

    sources = sources_of(arguments)
    reader = reader_for(
        training_spec(
            sources, Description.of(vars(arguments)), LearnerNeeds(supervised=False, numbers=PRECISE, learns=False)
        )
    )
    if not isinstance(reader, TextReader):
        raise UserError(f"{sources[0].name}: an array needs no splitting; under make, each job reads its own slab")
    sources = [source for source in sources if not source.is_empty()]
    dialects = [reader.dialect(source, need_labels=True) for source in sources]
    for source, dialect in zip(sources, dialects, strict=True):
        if _without_title(dialect) != _without_title(dialects[0]):
            raise UserError(f"{source.name}: its columns are laid out unlike those of {sources[0].name}")
    suffix = ".bz2" if arguments.compress else ""
    paths = [f"{arguments.prefix}.{number}{suffix}" for number in range(1, arguments.shard + 1)]
    stale = sorted(set(_earlier_shards(arguments.prefix)) - set(paths))
    for path in paths + stale:
        arguments.files.check_output(path)

    record_count = 0
    with ExitStack() as stack:
        files = [_ShardFile(stack.enter_context(Draft(path)), arguments.compress) for path in paths]
        for file in files:
            file.append(reader.header(dialects[0]))
        for batch in split(reader, sources, dialects, arguments.shard, arguments.seed):
            for block in batch.blocks:
                reader.check_text(block)
                record_count += block.record_count
            list(map_in_order(lambda pair: pair[0].append(pair[1].text), zip(files, batch.parts, strict=True)))
        if not record_count:
            raise UserError(f"{sources[0].name}: has no examples")
        for file in files:
            file.finish()
    for path in stale:
        remove(path)
    if record_count < arguments.shard:
        warn(f"{record_count} records for {arguments.shard} shards leave some empty")


def _earlier_shards(prefix: str) -> list[str]:
    """The files of an earlier split are numbered from 1 without a gap, unlike a user's `PREFIX.2024`."""
    return [
        path
        for suffix in ("", ".bz2")
        for path in takewhile(os.path.isfile, (f"{prefix}.{number}{suffix}" for number in count(1)))
    ]


def _without_title(dialect: Dialect) -> Dialect:
    if isinstance(dialect, ConllDialect):
        return replace(dialect, indented=False)
    return replace(dialect, skip=0) if isinstance(dialect, TableDialect) else dialect


class _ShardFile:
    """It is opened for each write, since shards may outnumber descriptors. Joined bzip2 streams read as one."""

    def __init__(self, draft: str, compress: bool) -> None:
        self.draft = draft
        self.compress = compress

    def append(self, text: bytes | memoryview) -> None:
        if len(text):
            self._write(text)

    def _write(self, text: bytes | memoryview) -> None:
        with open(self.draft, "r+b") as file:
            file.seek(0, os.SEEK_END)
            file.write(bz2.compress(text) if self.compress else text)

    def finish(self) -> None:
        if not os.path.getsize(self.draft):
            self._write(b"")  # an empty file is no bzip2 stream


def other_shards(source: Source) -> list[Source]:
    """If it is named as this tool names a shard, the files beside it that are named as others of the same split."""
    folder, name = os.path.split(source.path)
    own = _SHARD_NAME.fullmatch(name)
    if source.is_stream or not own:
        return []
    matches = filter(None, map(_SHARD_NAME.fullmatch, sorted(os.listdir(folder or "."))))
    paths = [
        os.path.join(folder, found[0]) for found in matches if found["prefix"] == own["prefix"] and found[0] != name
    ]
    return [Source(path, source.encoding, overrides=source.overrides) for path in paths if os.path.isfile(path)]
