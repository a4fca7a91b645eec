"""Hand-made shards for the kernels' tests."""

import numpy as np

from perceptron.core.kernels.buffers import zeros
from perceptron.data.shard import Shard, ShardIndex


def as_shard(arrays):
    """An indexed shard, from its arrays by name. `rows` and `label_map` are those of its index."""
    given = {name: memoryview(array) for name, array in arrays.items()}
    index = ShardIndex(rows=given.pop("rows"), label_map=given.pop("label_map"))
    feature_count, label_count = len(index.rows), len(index.label_map)
    defaults = {
        "keys": np.arange(feature_count, dtype=np.uint64).data,
        "counts": zeros("f", feature_count),
        "fields": zeros("I", feature_count),
        "names": zeros("B", 0),
        "name_ends": zeros("Q", feature_count),
    }
    return Shard(
        **(defaults | given),
        example_count=len(given["labels"]),
        feature_count=feature_count,
        unlabelled=0,
        label_names=[str(label) for label in range(label_count)],
        label_counts=[list(given["labels"]).count(label) for label in range(label_count)],
        index=index,
    )
