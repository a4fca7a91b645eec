"""The features that the most rows have. Each shard lists its own, so that none has to read all the features."""

from __future__ import annotations

from heapq import nlargest

from perceptron.core.kernels.buffers import array_of
from perceptron.core.kernels.sorted_keys import add_tables, frequent_keys
from perceptron.core.records import F32, U64, ArrayGroup

MOST_COMMON_FEATURES = 1100
_LEAST_SHARE_OF_ROWS = 0.001


class CommonFeatures(ArrayGroup):
    keys: U64  # ascending
    counts: F32  # of rows. In a sum, the shards in which a feature is not common count for nothing

    @classmethod
    def among(cls, keys: U64, counts: F32, row_count: int) -> CommonFeatures:
        keys, counts = frequent_keys(keys, counts, max(_LEAST_SHARE_OF_ROWS * row_count, 1))
        kept = sorted(nlargest(MOST_COMMON_FEATURES, range(len(keys)), key=counts.__getitem__))
        return cls(keys=array_of("Q", [keys[at] for at in kept]), counts=array_of("f", [counts[at] for at in kept]))

    @classmethod
    def of_all(cls, parts: list[CommonFeatures], row_count: int) -> CommonFeatures:
        return cls.among(*add_tables([(part.keys, part.counts) for part in parts], 1), row_count)

    def commonest_first(self) -> list[tuple[int, float]]:
        return sorted(zip(self.keys, self.counts, strict=True), key=lambda feature: -feature[1])
