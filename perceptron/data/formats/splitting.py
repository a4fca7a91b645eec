"""Assigning the input's records to shards, so that a record's shard follows from the seed and its number alone."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from math import gcd
from typing import TYPE_CHECKING, NamedTuple

from perceptron.core.kernels.buffers import array_of, joined
from perceptron.core.kernels.hashing import derive_seed
from perceptron.core.records import U8, U32, U64, ArrayGroup, Record
from perceptron.data.io.blocks import Block, Place
from perceptron.data.io.dialects import Dialect
from perceptron.data.io.shares import Share
from perceptron.data.io.sources import BLOCK_BYTES, Source
from perceptron.data.kernels.records import Framing, assign_shards, partition, set_aside

if TYPE_CHECKING:
    from perceptron.data.formats.reader import AnyTextReader

# Many shards must not mean tiny writes, so blocks grow until each shard gets about this much of one.
_BYTES_A_WRITE = 1 << 15
_LARGEST_BLOCK = 1 << 25


class Origins(ArrayGroup):
    """Where the blocks came from that were split together. Their lines are numbered on from one block to the next."""

    sources: U32  # [blocks]: the position of its file among those that were split
    first_lines: U64  # [blocks]: in that file
    line_offsets: U32  # [blocks]: what was added to its `lines`


class _PartitionBlock(Block[Dialect]):
    """They may come from several files."""

    origins: Origins
    file_names: Sequence[str]

    def place_of(self, line: int) -> Place:
        origins = self.origins
        block = bisect_right(origins.line_offsets, line) - 1
        line += origins.first_lines[block] - origins.line_offsets[block]
        return Place(self.file_names[origins.sources[block]], line)


class Partition(Record):
    """The records of some blocks that go to one shard."""

    text: U8
    lines: U32  # [records]
    origins: Origins

    def as_block(self, file_names: Sequence[str], dialect: Dialect, framing: Framing) -> Block[Dialect]:
        """`file_names` are those of all the files that were split."""
        starts, ends, *_ = framing.scan(self.text, True)
        return _PartitionBlock(
            name=file_names[self.origins.sources[0]],
            dialect=dialect,
            text=self.text,
            starts=starts,
            ends=ends,
            lines=self.lines,
            first_line=self.origins.first_lines[0],
            origins=self.origins,
            file_names=file_names,
        )


class SplitBatch(NamedTuple):
    blocks: list[Block[Dialect]]  # several if they are small, as those of many small files are
    origins: Origins
    parts: list[Partition]  # [shards]


class _SourcedBlock(NamedTuple):
    source: int
    block: Block[Dialect]


def shards_of(record_count: int, first_record: int, shard_count: int, seed: int, share: Share | None = None) -> U32:
    """The shard, from 0, of each of these consecutive records."""
    usual_count = shard_count - share.shard_count if share else shard_count
    chosen = assign_shards(record_count, first_record, usual_count, derive_seed("split", seed))
    if share:
        unit = gcd(share.percent, 100)
        taken, of_each = share.percent // unit, 100 // unit
        set_aside(chosen, first_record, taken, of_each, usual_count, share.shard_count, derive_seed("share", seed))
    return chosen


def split(
    reader: AnyTextReader,
    sources: list[Source],
    dialects: list[Dialect],
    shard_count: int,
    seed: int,
    records_before: int = 0,
    share: Share | None = None,
) -> Iterator[SplitBatch]:
    """`records_before` is for sources that are not the start of the input."""
    block_bytes = max(2 * BLOCK_BYTES, min(shard_count * _BYTES_A_WRITE, _LARGEST_BLOCK))
    terminator = b"\n\n" if reader.has_paragraphs else b"\n"
    sourced = (
        _SourcedBlock(position, block)
        for position, (source, dialect) in enumerate(zip(sources, dialects, strict=True))
        for block in reader.blocks(source, dialect, block_bytes)
    )
    for group in _grouped(sourced, block_bytes // 2):
        blocks = [each.block for each in group]
        # A block has no more lines than bytes, so its place in the joined text keeps its lines apart too.
        offsets = list(accumulate((len(block.text) for block in blocks[:-1]), initial=0))
        origins = Origins(
            sources=array_of("I", [each.source for each in group]),
            first_lines=array_of("Q", [block.first_line for block in blocks]),
            line_offsets=array_of("I", offsets),
        )
        text = joined([block.text for block in blocks]) if len(blocks) > 1 else blocks[0].text
        starts = joined([block.starts for block in blocks], offsets)
        ends = joined([block.ends for block in blocks], offsets)
        lines = joined([block.lines for block in blocks], offsets)
        chosen = shards_of(len(starts), records_before, shard_count, seed, share)
        records_before += len(starts)
        parts = partition(text, starts, ends, lines, chosen, shard_count, terminator)
        yield SplitBatch(blocks, origins, [Partition(text=text, lines=lines, origins=origins) for text, lines in parts])


def _grouped(blocks: Iterable[_SourcedBlock], small_bytes: int) -> Iterator[list[_SourcedBlock]]:
    """Consecutive blocks go together while they are small."""
    group: list[_SourcedBlock] = []
    size = 0
    for each in blocks:
        size += len(each.block.text)
        if group and (size > small_bytes or not _can_follow(group[-1].block, each.block)):
            yield group
            group, size = [], len(each.block.text)
        group.append(each)
    if group:
        yield group


def _can_follow(earlier: Block[Dialect], later: Block[Dialect]) -> bool:
    return later.dialect == earlier.dialect and not earlier.may_end_in_quotes
