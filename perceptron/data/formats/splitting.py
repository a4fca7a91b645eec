"""Dealing the input's records to shards, so that a record's shard follows from the seed and its number alone."""

from collections.abc import Iterator

from perceptron.core.kernels.hashing import derive_seed
from perceptron.core.store import Meta
from perceptron.data.formats.blocks import Block
from perceptron.data.formats.reader import Reader
from perceptron.data.formats.sources import CHUNK_BYTES, Source
from perceptron.data.kernels.records import assign_shards, deal

Hand = tuple[memoryview, memoryview]  # one shard's text from a block, and the line of each record in it


def shards_of(count: int, first_number: int, shards: int, seed: int) -> memoryview:
    return assign_shards(count, first_number, shards, derive_seed("split", seed))


def split(
    reader: Reader, sources: list[Source], dialects: list[Meta], shards: int, seed: int
) -> Iterator[tuple[int, Block, list[Hand]]]:
    """For each block of the input: which source it is from, the block, and every shard's part of it."""
    chunk_bytes = max(2 * CHUNK_BYTES, min(shards, 1024) << 15)  # many shards must not mean tiny writes
    terminator = b"\n\n" if reader.sequences else b"\n"
    number = 0
    for position, (source, dialect) in enumerate(zip(sources, dialects, strict=True)):
        for block in reader.blocks(source, dialect, chunk_bytes):
            chosen = shards_of(len(block.starts), number, shards, seed)
            number += len(chosen)
            yield position, block, deal(block.text, block.starts, block.ends, block.lines, chosen, shards, terminator)
