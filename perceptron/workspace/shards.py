"""A prepared shard as a file of messages. Its features are kept by range of keys, so that a range reads only its own.

Message 0 has the examples, and each later one has the features of a range.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from perceptron.core.kernels.buffers import joined, narrowed, widened
from perceptron.core.messages import MessageFile
from perceptron.core.records import U32, U64, Record, replace
from perceptron.data.key_ranges import ALL_KEYS, KeyRange, key_ranges, range_count, starts_of
from perceptron.data.shard import Shard
from perceptron.data.shard_features import ARRAYS_OF_FEATURES, ShardFeatures
from perceptron.workspace.plan import Plan

# Opens the shard's file, which is done again for each part that turns out to be used.
Opener = Callable[[], AbstractContextManager[MessageFile]]

_EXAMPLES = 0


class _StoredFeatures(ShardFeatures):
    name_ends: U32 | U64  # narrow wherever they fit, since the features are most of a wide shard


def _for_storing(features: ShardFeatures) -> ShardFeatures:
    name_ends = narrowed(features.name_ends) if len(features.names) < 2**32 else features.name_ends
    return replace(features, name_ends=name_ends, field_names=[])  # which the examples have


def as_messages(shard: Shard, plan: Plan) -> list[Record]:
    # The other shards are likely to be as wide, so the schema will have about as many ranges as this.
    ranges = key_ranges(range_count(shard.feature_count * plan.shard_count, plan.shard_count, plan.job_scale))
    features = ShardFeatures.of(shard)
    examples = replace(shard, **{name: getattr(shard, name)[:0] for name in ARRAYS_OF_FEATURES})
    return [examples, *(_for_storing(features.within(key_range)) for key_range in ranges)]


def read_shard(opened: Opener) -> Shard:
    """The list of its features is read only if it is used, which in most steps it is not."""
    with opened() as stored:
        examples = stored.one_for(_EXAMPLES, Shard)

    def read_field(name: str) -> Any:
        return getattr(read_features(opened, ALL_KEYS) if name in ARRAYS_OF_FEATURES else examples, name)

    return Shard.read_on_demand(read_field)


def read_features(opened: Opener, key_range: KeyRange) -> ShardFeatures:
    with opened() as stored:
        stored_count = stored.addresses[-1]
        parts = [stored.one_for(address, _StoredFeatures) for address in key_range.overlapped(stored_count)]

    def read_field(name: str) -> Any:
        if name == "field_names":
            return read_shard(opened).field_names
        if name == "first":
            return parts[0].first
        if name == "name_ends":
            return joined([_wide(part.name_ends) for part in parts], starts_of([len(part.names) for part in parts]))
        return getattr(parts[0], name) if len(parts) == 1 else joined([getattr(part, name) for part in parts])

    features = ShardFeatures.read_on_demand(read_field)
    return features.within(key_range) if stored_count % key_range.count else features


def _wide(name_ends: U32 | U64) -> U64:
    return widened(name_ends) if name_ends.format == "I" else name_ends
