"""A shard's text between the split and its parsing: a file of blocks that know where they came from."""

from __future__ import annotations

import os
from itertools import accumulate

from perceptron.core import store
from perceptron.core.errors import DamagedFile
from perceptron.core.store import Bundle
from perceptron.data.formats.blocks import Block

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from perceptron.core.store import Meta
    from perceptron.data.formats.reader import Reader
    from perceptron.data.formats.sources import Source
    from perceptron.data.formats.splitting import Hand

# How many bytes of the input have been split, for the progress bar.
PROGRESS = "progress"


def write_pieces(
    folder: str, shards: int, sources: list[Source], dealt: Iterable[tuple[int, Block, list[Hand]]]
) -> None:
    from perceptron.core.threads import map_in_order

    def append(shard: int, bundle: Bundle) -> None:
        # Opened a write at a time, since shards may outnumber descriptors.
        with open(os.path.join(folder, str(shard)), "ab") as file:
            store.write(file, bundle)

    def write_block(source: int, block: Block, hands: list[Hand]) -> None:
        for shard, (text, lines) in enumerate(hands, 1):
            if len(lines):
                append(
                    shard, Bundle({"source": source, "first_line": block.first_line}, {"text": text, "lines": lines})
                )

    def noting_progress() -> Iterator[tuple[int, Block, list[Hand]]]:
        before = [0, *accumulate(os.path.getsize(source.path) for source in sources)]
        with open(os.path.join(folder, PROGRESS), "wb", buffering=0) as note:
            for source, block, hands in dealt:
                os.pwrite(note.fileno(), b"%20d" % (before[source] + sources[source].bytes_read()), 0)
                yield source, block, hands

    # One thread writes, in order, while this one reads on.
    for _ in map_in_order(lambda parts: write_block(*parts), noting_progress(), workers=1):
        pass
    for shard in range(1, shards + 1):
        append(shard, Bundle({"end": True}))  # so that a file cut between two blocks is noticed


def read_piece(path: str, reader: Reader, files: list[Meta]) -> Iterator[Block]:
    if not os.path.exists(path):
        raise DamagedFile(path, "missing")
    with open(path, "rb") as file:
        while "end" not in (bundle := store.read(file, path)).meta:
            source, text = files[bundle.meta["source"]], bundle["text"]
            starts, ends, *_ = reader.framing(source["dialect"]).scan(text, True)
            yield Block(
                source["name"], source["dialect"], text, starts, ends, bundle["lines"], bundle.meta["first_line"]
            )
