"""A piece is a shard's text between the split and its parsing. Its file is a series of `DealtText` records."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import TYPE_CHECKING

from perceptron.core import store
from perceptron.core.errors import DamagedFile
from perceptron.core.kernels.buffers import zeros
from perceptron.data.formats.blocks import DealtText

if TYPE_CHECKING:
    from perceptron.data.formats.blocks import Block
    from perceptron.data.formats.dialects import Dialect
    from perceptron.data.formats.reader import AnyTextReader
    from perceptron.data.formats.sources import Source
    from perceptron.data.formats.splitting import DealtBlock
    from perceptron.pipeline.plan import InputFile

# This file, beside the pieces, says how many bytes of the input have been split, for the progress bar.
PROGRESS_FILE = "progress"


def write_pieces(folder: str, shard_count: int, sources: list[Source], blocks: Iterable[DealtBlock]) -> None:
    from perceptron.core.threads import map_in_order

    def append(shard: int, part: DealtText) -> None:
        # A file is opened for each write, since shards may outnumber descriptors.
        with open(os.path.join(folder, str(shard)), "ab") as file:
            store.write(file, part)

    def write_block(dealt: DealtBlock) -> None:
        for shard, part in enumerate(dealt.parts, 1):
            if len(part.lines):
                append(shard, part)

    # One thread writes, in order, while this one reads on.
    for _ in map_in_order(write_block, _noting_progress(blocks, sources, folder), workers=1):
        pass
    # A part with no records ends each file, so that a file that is cut between two parts is noticed.
    for shard in range(1, shard_count + 1):
        append(shard, DealtText(source=0, text=zeros("B", 0), lines=zeros("I", 0), first_line=0))


def _noting_progress(blocks: Iterable[DealtBlock], sources: list[Source], folder: str) -> Iterator[DealtBlock]:
    bytes_before = [0, *accumulate(os.path.getsize(source.path) for source in sources)]
    with open(os.path.join(folder, PROGRESS_FILE), "wb", buffering=0) as note:
        for dealt in blocks:
            bytes_done = bytes_before[dealt.source] + sources[dealt.source].bytes_read()
            os.pwrite(note.fileno(), b"%20d" % bytes_done, 0)
            yield dealt


def read_piece(folder: str, shard: int, reader: AnyTextReader, files: list[InputFile]) -> Iterator[Block[Dialect]]:
    path = os.path.join(folder, str(shard))
    if not os.path.exists(path):
        raise DamagedFile(path, "missing")
    with open(path, "rb") as file:
        while len((part := store.read(file, path, DealtText)).lines):
            source = files[part.source]
            yield part.as_block(source.name, source.dialect, reader.framing(source.dialect))
