"""Ranges of keys, by which the work on a large schema or model is divided among jobs.

Keys are hashes, so equal ranges hold about equally many features. Features are always listed in order of key, so those
of a range are a slice of any list, and the slices of consecutive ranges join to make the whole.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from perceptron.core.kernels.buffers import joined
from perceptron.core.records import U8, U64, Record
from perceptron.data.shard import NamedFeatures

_KEY_COUNT = 2**64
_WEIGHTS_A_RANGE = 400_000  # so that it is worth the start of a process
# Below this, it is quicker for each step to read the whole state than for a merge to send each its part.
_FEWEST_WEIGHTS_TO_DIVIDE = 4_000_000
MOST_RANGES = 256  # a step opens a file of each


class KeyRange(Record):
    """One of `count` equal ranges, numbered from 1."""

    number: int
    count: int

    def within(self, keys: U64) -> slice:
        """Where this range is among ascending keys."""
        lowest, beyond = ((_KEY_COUNT * edge) // self.count for edge in (self.number - 1, self.number))
        return slice(bisect_left(keys, lowest), bisect_left(keys, beyond))

    def overlapped(self, count: int) -> range:
        """The numbers of the ranges that share keys with this one, when there are `count` of those."""
        return range((self.number - 1) * count // self.count + 1, -(-self.number * count // self.count) + 1)


ALL_KEYS = KeyRange(number=1, count=1)


def range_count(weight_count: int, shard_count: int, scale: float) -> int:
    """`weight_count` is the sum over the shards. The answer is a power of two, so that ranges nest in one another."""
    count = 1
    if weight_count >= _FEWEST_WEIGHTS_TO_DIVIDE * scale:
        while 2 * count <= min(shard_count, MOST_RANGES) and count * _WEIGHTS_A_RANGE * scale < weight_count:
            count *= 2
    return count


def key_ranges(count: int) -> list[KeyRange]:
    return [KeyRange(number=number, count=count) for number in range(1, count + 1)]


def starts_of(sizes: Sequence[int]) -> list[int]:
    """Where each of several lists starts once they are joined."""
    return list(accumulate(sizes[:-1], initial=0))


def sliced_names(features: NamedFeatures, part: slice) -> tuple[U8, U64]:
    """The `names` and `name_ends` of some consecutive features."""
    start, end = (features.name_ends[edge - 1] if edge else 0 for edge in (part.start, part.stop))
    return features.names[start:end], joined([features.name_ends[part]], [-start])


def joined_names(parts: Sequence[NamedFeatures]) -> tuple[U8, U64]:
    """The `names` and `name_ends` of the features of consecutive ranges."""
    names = [part.names for part in parts]
    return joined(names), joined([part.name_ends for part in parts], starts_of(list(map(len, names))))
