"""A shard's list of features, which is read by range of keys."""

from itertools import pairwise

from perceptron.core.kernels.names import split_names
from perceptron.core.records import F32, U32
from perceptron.data.key_ranges import KeyRange, sliced_names
from perceptron.data.shard import NamedFeatures, Shard


class ShardFeatures(NamedFeatures):
    """The features of one shard in one range."""

    counts: F32  # [features]
    fields: U32  # [features], as positions in the shard's `field_names`
    first: int  # how many of the shard's features come before them
    field_names: list[str] = []

    @classmethod
    def of(cls, shard: Shard) -> "ShardFeatures":
        return cls(first=0, **{name: getattr(shard, name) for name in (*ARRAYS_OF_FEATURES, "field_names")})

    def within(self, key_range: KeyRange) -> "ShardFeatures":
        part = key_range.within(self.keys)
        names, name_ends = sliced_names(self, part)
        return ShardFeatures(
            keys=self.keys[part],
            names=names,
            name_ends=name_ends,
            counts=self.counts[part],
            fields=self.fields[part],
            first=self.first + part.start,
            field_names=self.field_names,
        )


ARRAYS_OF_FEATURES = "keys", "names", "name_ends", "counts", "fields"


def first_features(shard: Shard) -> list[str]:
    """[examples] of a shard that has names: that of its first feature, or nothing if it has none."""
    names = dict(zip(shard.ids, split_names(shard.names, shard.name_ends), strict=True))
    return [names[shard.features[start]] if start < end else "" for start, end in pairwise(shard.offsets)]
