"""The schema: the features and labels of all the training data, which tie the shards together."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Protocol

from perceptron.core.errors import warn
from perceptron.core.kernels.buffers import array_of, zeros
from perceptron.core.kernels.sorted_keys import MISSING, add_tables, find_keys, frequent_keys
from perceptron.core.records import F32, U64, Record, replace
from perceptron.data.keys import BIAS_NAME, RENAMED_BIAS, TRANSITIONS_NAME, named_features, position_of
from perceptron.data.labels import check_are_classes, in_label_order
from perceptron.data.shard import NamedFeatures, Shard, ShardIndex
from perceptron.data.specs import InputSpec

if TYPE_CHECKING:

    class Vocabulary(Protocol):
        """The features and labels that a schema or a model knows."""

        @property
        def keys(self) -> U64: ...
        @property
        def labels(self) -> list[str]: ...


# The shards' counts are added up this many tables at a time, so that memory does not grow with their number.
_TABLES_AT_ONCE = 16


class Schema(Record):
    input: InputSpec

    # The features that are seen `min_count` times, those of the model that training starts from, and our own two.
    keys: U64  # [features], ascending. A feature's position here is its row of weights
    counts: F32  # [features]: how often the examples have it, or 0 if that is under `min_count`
    min_count: int
    has_feature_b: bool  # whether the key of the transitions is also that of a feature of the input

    labels: list[str]  # [labels], in label order
    label_counts: list[int]  # [labels]: how many examples have each
    label_weights: list[float]  # [labels]: the sum of their weights
    total_weight: float

    shard_sizes: list[int]  # [shards]: how many examples each has
    unlabelled: int  # how many rows were left out for having no label
    digest: int  # a hash of all the records, whatever their order and their shards

    @property
    def example_count(self) -> int:
        return sum(self.shard_sizes)

    @property
    def feature_count(self) -> int:
        """Without our own features, the bias and the transitions."""
        return len(self.keys) - 2 + self.has_feature_b


def own_features() -> NamedFeatures:
    """The two that every schema has."""
    return named_features([BIAS_NAME, TRANSITIONS_NAME])


def build_schema(spec: InputSpec, shards: Iterable[Shard], min_count: int, init: Vocabulary | None) -> Schema:
    """`init` is the model that training starts from. The shards are read one at a time."""
    totals = _Totals(init.labels if init else [])
    for shard in shards:
        totals.add(shard)
    labels = in_label_order(totals.label_counts)
    check_are_classes(labels, sum(totals.shard_sizes), spec.has_sequences)

    seen_keys, seen_counts = add_tables(totals.count_tables, 1)
    if position_of(RENAMED_BIAS, seen_keys) is not None:
        spec = replace(spec, renames_bias=True)
    kept_keys, kept_counts = frequent_keys(seen_keys, seen_counts, min_count)
    if min_count > 1 and not len(kept_keys) and not init and spec.supervised:  # the other learners refuse such data
        warn(f"no feature is seen {min_count:,} times, so the model ignores its input; lower MIN_COUNT (--min-count)")
    has_feature_b = position_of(TRANSITIONS_NAME, kept_keys) is not None
    if init and not spec.has_sequences:
        has_feature_b |= position_of(TRANSITIONS_NAME, init.keys) is not None

    uncounted = [own_features().keys]
    if init:
        uncounted.append(init.keys)
    keys, counts = add_tables([(kept_keys, kept_counts), *((keys, zeros("f", len(keys))) for keys in uncounted)], 1)
    return Schema(
        input=spec,
        keys=keys,
        counts=counts,
        min_count=min_count,
        has_feature_b=has_feature_b,
        labels=labels,
        label_counts=[totals.label_counts[label] for label in labels],
        label_weights=[totals.label_weights[label] for label in labels],
        total_weight=totals.weight,
        shard_sizes=totals.shard_sizes,
        unlabelled=totals.unlabelled,
        digest=totals.digest,
    )


class _Totals:
    """Sums over shards."""

    def __init__(self, known_labels: list[str]) -> None:
        self.count_tables: list[tuple[U64, F32]] = []
        self.label_counts = dict.fromkeys(known_labels, 0)
        self.label_weights = dict.fromkeys(known_labels, 0.0)
        self.weight = 0.0
        self.shard_sizes: list[int] = []
        self.unlabelled = 0
        self.digest = 0

    def add(self, shard: Shard) -> None:
        self.count_tables.append((shard.keys, shard.counts))
        if len(self.count_tables) > _TABLES_AT_ONCE:
            self.count_tables = [add_tables(self.count_tables, 1)]
        for label, count, weight in zip(shard.label_names, shard.label_counts, shard.label_weights, strict=True):
            self.label_counts[label] = self.label_counts.get(label, 0) + count
            self.label_weights[label] = self.label_weights.get(label, 0.0) + weight
        self.weight += shard.total_weight
        self.shard_sizes.append(shard.example_count)
        self.unlabelled += shard.unlabelled
        self.digest = (self.digest + shard.digest) % 2**64


def index_in(known: Vocabulary, shard: Shard) -> ShardIndex:
    """Where a shard's features and labels are in a model. For a schema, use `training_index`."""
    positions = {label: position for position, label in enumerate(known.labels)}
    label_map = array_of("I", [positions.get(label, MISSING) for label in shard.label_names])
    return ShardIndex(rows=find_keys(known.keys, shard.keys), label_map=label_map)


def training_index(schema: Schema, shard: Shard) -> ShardIndex:
    index = index_in(schema, shard)
    # The schema always has the key of `B`, so a feature of that name would otherwise escape MIN_COUNT.
    if not schema.has_feature_b and not schema.input.has_sequences:
        position = position_of(TRANSITIONS_NAME, shard.keys)
        if position is not None:
            index.rows[position] = MISSING
    return index
