"""A feature is known by its key, the 64-bit hash of its name. Two names are ours, and need care."""

from bisect import bisect_left

from perceptron.core.kernels.buffers import array_of
from perceptron.core.kernels.hashing import hash64
from perceptron.core.kernels.sorted_keys import MISSING, find_keys
from perceptron.core.records import U64
from perceptron.data.shard import NamedFeatures

# The constant that linear models add to every row. A feature of the input that has this name is renamed.
BIAS_NAME = "(bias)"
RENAMED_BIAS = "(bias) of the input"
# The table of transitions. Its weights are for pairs of labels, so a feature of the input can share its key.
TRANSITIONS_NAME = "B"


def key_of(name: str) -> int:
    return hash64(name.encode())


def name_in_training(name: str) -> str:
    """The name that a feature of the input gets."""
    return RENAMED_BIAS if name == BIAS_NAME else name


def named_features(names: list[str]) -> NamedFeatures:
    """The names must be distinct, and may be in any order."""
    in_order = sorted(names, key=key_of)
    joined, ends = bytearray(), []
    for name in in_order:
        joined += name.encode()
        ends.append(len(joined))
    keys = array_of("Q", [key_of(name) for name in in_order])
    return NamedFeatures(keys=keys, names=memoryview(joined), name_ends=array_of("Q", ends))


def position_of(name: str, keys: U64) -> int | None:
    """Where the feature is among ascending keys, if it is there."""
    (position,) = find_keys(keys, array_of("Q", [key_of(name)]))
    return None if position == MISSING else position


def first_name_with(prefix: str, model: object) -> str | None:
    if not isinstance(model, NamedFeatures):
        return None
    names, start = bytes(model.names), -1
    while (start := names.find(prefix.encode(), start + 1)) >= 0:
        feature = bisect_left(model.name_ends, start + 1)
        if start == (model.name_ends[feature - 1] if feature else 0):
            return names[start : model.name_ends[feature]].decode()
    return None
