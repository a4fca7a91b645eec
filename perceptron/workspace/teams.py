"""Teams: steps that share one selection of the weights. In memory a rank's steps do, so each weight is sent to it once.

On the graph, each step is a team of its own, whose rows are those that the schema lists for its shard.
"""

from typing import Any, NamedTuple

from perceptron.core.records import U32, Record


class SelectedRows(Record):
    """Where the features of a shard or a team in one range are in that range."""

    rows: U32  # [those features], as in `ShardIndex`
    first: int  # how many of its features come before them
    range_size: int  # how many features the range has


class Teams(NamedTuple):
    """A team is known by the number of its rank. Each rank holds what concerns its own ranges and shards."""

    of_step: list[int]
    rows_by_range: dict[int, dict[int, SelectedRows]]  # and then by team
    rows_of_shard: dict[int, U32]  # as in `ShardIndex`, for its team's state
    fixed_arrays: dict[str, Any]  # those of its state, by name, which are sent only for the first round
