"""Saving and loading a prepared shard. Its features are kept by range of keys, so that a range reads only its own.

Message 0 has the examples, and each later one has the features of a range.
"""

from typing import Any

from perceptron.core import messages as messages
from perceptron.core.kernels.buffers import joined, narrowed, widened
from perceptron.core.records import F32, U32, U64, replace
from perceptron.data.key_ranges import ALL_KEYS, KeyRange, joined_names, key_ranges, range_count, sliced_names
from perceptron.data.shard import NamedFeatures, Shard
from perceptron.graph.jobs import PREPARE, Job
from perceptron.workspace.base import Workspace

_EXAMPLES = 0
_OF_FEATURES = ("keys", "names", "name_ends", "counts", "fields")


class ShardFeatures(NamedFeatures):
    """The features of one shard in one range."""

    counts: F32  # [features]
    fields: U32  # [features], as positions in the shard's `field_names`
    first: int  # how many of the shard's features come before them


class _StoredFeatures(ShardFeatures):
    name_ends: U32 | U64  # narrow wherever they fit, since the features are most of a wide shard


def _for_storing(features: ShardFeatures) -> ShardFeatures:
    return replace(features, name_ends=narrowed(features.name_ends)) if len(features.names) < 2**32 else features


def _as_before_storing(stored: _StoredFeatures) -> ShardFeatures:
    def read_field(name: str) -> Any:
        value = getattr(stored, name)
        return widened(value) if name == "name_ends" and value.format == "I" else value

    return ShardFeatures.read_on_demand(read_field)


def save_shard(space: Workspace, number: int, shard: Shard) -> None:
    features = ShardFeatures(
        keys=shard.keys, names=shard.names, name_ends=shard.name_ends, counts=shard.counts, fields=shard.fields, first=0
    )
    # The other shards are likely to be as wide, so the schema will have about as many ranges as this.
    shard_count = space.plan.shard_count
    ranges = key_ranges(range_count(shard.feature_count * shard_count, shard_count, space.plan.job_scale))
    examples = replace(shard, **{name: getattr(shard, name)[:0] for name in _OF_FEATURES})
    records = [examples, *(_for_storing(_within(features, key_range)) for key_range in ranges)]
    space.send(Job(PREPARE, number=number), enumerate(records))


def load_shard(space: Workspace, number: int) -> Shard:
    """The list of its features is read only if it is used, which in most steps it is not."""
    with space.messages_of(Job(PREPARE, number=number)) as stored:
        examples = stored.one_for(_EXAMPLES, Shard)

    def read_field(name: str) -> Any:
        return getattr(load_features(space, number, ALL_KEYS) if name in _OF_FEATURES else examples, name)

    return Shard.read_on_demand(read_field)


def load_features(space: Workspace, number: int, key_range: KeyRange) -> ShardFeatures:
    with space.messages_of(Job(PREPARE, number=number)) as stored:
        stored_count = stored.addresses[-1]
        addresses = key_range.overlapped(stored_count)
        parts = [_as_before_storing(stored.one_for(address, _StoredFeatures)) for address in addresses]
    if stored_count < key_range.count:
        return _within(parts[0], key_range)
    return parts[0] if len(parts) == 1 else _joined(parts)


def _within(features: ShardFeatures, key_range: KeyRange) -> ShardFeatures:
    part = key_range.within(features.keys)
    names, name_ends = sliced_names(features, part)
    keys, counts, fields = features.keys[part], features.counts[part], features.fields[part]
    first = features.first + part.start
    return ShardFeatures(keys=keys, names=names, name_ends=name_ends, counts=counts, fields=fields, first=first)


def _joined(parts: list[ShardFeatures]) -> ShardFeatures:
    def read_field(name: str) -> Any:
        if name in ("names", "name_ends"):
            names, name_ends = joined_names(parts)
            return names if name == "names" else name_ends
        return parts[0].first if name == "first" else joined([getattr(part, name) for part in parts])

    return ShardFeatures.read_on_demand(read_field)
