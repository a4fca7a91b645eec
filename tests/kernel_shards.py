"""Hand-made shards for the kernels' tests."""


def as_shard(arrays):
    """What a kernel takes, from a shard's arrays by name. `rows` and `label_map` are those of its index."""
    return arrays
