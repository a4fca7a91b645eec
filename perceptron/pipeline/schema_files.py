"""The schema in WORK: its totals, and a file for each range of keys.

A range's file is of parcels. Parcel 0 lists the range's features, and each later one says which of them a shard has.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from perceptron.core import parcels
from perceptron.core.kernels.buffers import joined
from perceptron.core.records import F32, U32, U64, Record, replace
from perceptron.data.key_ranges import starts_of
from perceptron.data.schema import Schema, count_features, label_map, training_rows
from perceptron.data.shard import Shard, ShardIndex
from perceptron.pipeline.inputs import starting_model
from perceptron.pipeline.jobs import SCHEMA, Job
from perceptron.pipeline.shard_files import load_features, load_shard

if TYPE_CHECKING:
    from perceptron.pipeline.run import Run

_FEATURES = 0


class _RangeFeatures(Record):
    keys: U64
    counts: F32


class ShardRows(Record):
    """Where a shard's features of one range are in that range."""

    rows: U32  # [those features], as in `ShardIndex`
    first: int  # how many of the shard's features come before them
    range_size: int  # how many features the range has


def gather_range(run: Run, job: Job) -> None:
    shards, key_range = run.plan.training_shards, run.key_range(job)
    features = [load_features(run, number, key_range) for number in shards]
    tables = ((each.keys, each.counts) for each in features)
    keys, counts = count_features(run.totals, tables, starting_model(run.plan), key_range)

    def records() -> Iterator[tuple[int, Record]]:
        yield _FEATURES, _RangeFeatures(keys=keys, counts=counts)
        for number, each in zip(shards, features, strict=True):
            rows = training_rows(run.totals, keys, each.keys)
            yield number, ShardRows(rows=rows, first=each.first, range_size=len(keys))

    parcels.save(run.path(job), records())


def load_schema(run: Run, range_number: int) -> Schema:
    """Of one range, by the number of its jobs. 0 is for the whole, however it is divided."""
    parts = []
    for job in [Job(stage=SCHEMA, number=range_number)] if range_number else run.jobs_of(SCHEMA):
        with run.opened_parcels(job) as stored:
            parts.append(stored.one_for(_FEATURES, _RangeFeatures))
    keys, counts = joined([part.keys for part in parts]), joined([part.counts for part in parts])
    fields = run.totals.field_values() | {"keys": keys, "counts": counts}
    # Counting the keys opens every range, and few jobs need it.
    return Schema.read_on_demand(lambda name: key_count(run) if name == "key_count" else fields[name])


def key_count(run: Run) -> int:
    """Of the whole schema."""
    return sum(part.range_size for part in rows_by_range(run, run.plan.training_shards[0]))


def rows_by_range(run: Run, shard: int) -> list[ShardRows]:
    parts = []
    for job in run.jobs_of(SCHEMA):
        with run.opened_parcels(job) as stored:
            parts.append(stored.one_for(shard, ShardRows))
    return parts


def rows_by_shard(run: Run, range_number: int) -> list[ShardRows]:
    """Of each training shard."""
    with run.opened_parcels(Job(stage=SCHEMA, number=range_number)) as stored:
        return [stored.one_for(shard, ShardRows) for shard in run.plan.training_shards]


def rows_in_whole_schema(run: Run, shard: int) -> U32:
    parts = rows_by_range(run, shard)
    return joined([part.rows for part in parts], starts_of([part.range_size for part in parts]))


def indexed_shard(run: Run, number: int, rows: U32 | None = None) -> Shard:
    """By default its `rows` are those of the whole schema."""
    shard = load_shard(run, number)
    rows = rows_in_whole_schema(run, number) if rows is None else rows
    return replace(shard, index=ShardIndex(rows=rows, label_map=label_map(run.totals.labels, shard)))
