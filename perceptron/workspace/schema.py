"""Reading the schema, which is its totals and the messages of each range of keys.

A range's message 0 lists the range's features, and each later one says which of them a shard has.
"""

from typing import Any

from perceptron.core import messages as messages
from perceptron.core.kernels.buffers import joined
from perceptron.core.records import F32, U32, U64, Record, replace
from perceptron.data.key_ranges import starts_of
from perceptron.data.schema import Schema, label_map
from perceptron.data.shard import Shard, ShardIndex
from perceptron.graph.jobs import SCHEMA, Job
from perceptron.workspace.base import Workspace
from perceptron.workspace.teams import SelectedRows

FEATURES_ADDRESS = 0


class RangeFeatures(Record):
    keys: U64
    counts: F32
    fields: U32


def load_schema(space: Workspace, range_number: int) -> Schema:
    """Returns one range of the schema or, for the number 0, all its ranges joined."""
    parts = []
    for job in [Job(SCHEMA, number=range_number)] if range_number else space.graph.jobs(SCHEMA):
        with space.messages_of(job) as stored:
            parts.append(stored.one_for(FEATURES_ADDRESS, RangeFeatures))

    def read_field(name: str) -> Any:
        if name in RangeFeatures._fields:
            return joined([getattr(part, name) for part in parts])
        # Counting the keys opens every range, and few jobs need it.
        return getattr(space if name == "key_count" else space.totals, name)

    return Schema.read_on_demand(read_field)


class KeyCount(Record):
    """All that ranks leave of their schema in WORK."""

    count: int


def rows_by_range(space: Workspace, shard: int) -> list[SelectedRows]:
    parts = []
    for job in space.graph.jobs(SCHEMA):
        with space.messages_of(job) as stored:
            parts.append(stored.one_for(shard, SelectedRows))
    return parts


def rows_by_shard(space: Workspace, range_number: int) -> list[SelectedRows]:
    with space.messages_of(Job(SCHEMA, number=range_number)) as stored:
        return [stored.one_for(shard, SelectedRows) for shard in space.plan.training_shards]


def rows_in_whole_schema(space: Workspace, shard: int) -> U32:
    parts = rows_by_range(space, shard)
    return joined([part.rows for part in parts], starts_of([part.range_size for part in parts]))


def indexed_shard(space: Workspace, number: int, rows: U32 | None = None) -> Shard:
    """By default its `rows` are those of the whole schema."""
    shard = space.shard(number)
    rows = rows_in_whole_schema(space, number) if rows is None else rows
    return replace(shard, index=ShardIndex(rows=rows, label_map=label_map(space.totals.labels, shard)))
