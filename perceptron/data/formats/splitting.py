"""Dealing the input's records to shards, so that a record's shard follows from the seed and its number alone."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from perceptron.core.kernels.hashing import derive_seed
from perceptron.core.records import U32
from perceptron.data.formats.blocks import Block, DealtText
from perceptron.data.formats.dialects import Dialect
from perceptron.data.formats.sources import BLOCK_BYTES, Source
from perceptron.data.kernels.records import assign_shards, deal

if TYPE_CHECKING:
    from perceptron.data.formats.reader import AnyTextReader

# Many shards must not mean tiny writes, so blocks grow until each shard gets about this much of one.
_BYTES_A_WRITE = 1 << 15
_LARGEST_BLOCK = 1 << 25


class DealtBlock(NamedTuple):
    source: int  # the position of its file among the input's files
    block: Block[Dialect]
    parts: list[DealtText]  # [shards]


def shards_of(record_count: int, first_record: int, shard_count: int, seed: int) -> U32:
    """The shard, from 0, of each of these consecutive records."""
    return assign_shards(record_count, first_record, shard_count, derive_seed("split", seed))


def split(
    reader: AnyTextReader, sources: list[Source], dialects: list[Dialect], shard_count: int, seed: int
) -> Iterator[DealtBlock]:
    block_bytes = max(2 * BLOCK_BYTES, min(shard_count * _BYTES_A_WRITE, _LARGEST_BLOCK))
    terminator = b"\n\n" if reader.spec.has_sequences else b"\n"
    records_before = 0
    for position, (source, dialect) in enumerate(zip(sources, dialects, strict=True)):
        for block in reader.blocks(source, dialect, block_bytes):
            chosen = shards_of(block.record_count, records_before, shard_count, seed)
            records_before += block.record_count
            dealt = deal(block.text, block.starts, block.ends, block.lines, chosen, shard_count, terminator)
            parts = [
                DealtText(source=position, text=text, lines=lines, first_line=block.first_line) for text, lines in dealt
            ]
            yield DealtBlock(position, block, parts)
