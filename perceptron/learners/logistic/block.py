"""Which features take Newton steps together. `kernels/block.pyx` takes them."""

from math import isqrt

from perceptron.core.kernels.buffers import array_of, zeros
from perceptron.core.kernels.sorted_keys import MISSING, find_keys, take_rows
from perceptron.core.records import U32
from perceptron.data.key_ranges import range_count
from perceptron.data.keys import BIAS_NAME, key_of
from perceptron.data.schema import Schema, Totals

_MOST_WEIGHTS = 600
_MOST_DENSE_WEIGHTS = 1050  # if the dense columns need them, as an embedding does
_MOST_NUMBERS_SENT = 20_000_000  # in a round, since each step sends its equations to each merge
_SAMPLED_ROWS = 50_000  # for the Hessian: at least, if there are so many
# The multiplications in a round that any block may take, and that the dense columns may.
_FEW_MULTIPLICATIONS = 3e8
_MOST_MULTIPLICATIONS = 3e9
_MOST_MULTIPLICATIONS_OF_BIAS = 500_000_000
_FEWEST_ROWS = 20  # of a feature in a block that cannot hold them all
# In large data, a feature that is not dense settles soon enough without the block.
_MOST_ROWS_FOR_SPARSE_BLOCK = 500_000


def stride_for(row_count: int, width: int) -> int:
    """The Hessian is that of every so many rows. With hundreds of labels, even the intercept's is costly."""
    return max(row_count // min(_SAMPLED_ROWS, _MOST_MULTIPLICATIONS_OF_BIAS // width**2), 1)


def block_keys(totals: Totals) -> list[int]:
    """The bias, and then the commonest features; or nothing, if the dense columns do not fit.

    Dense columns on the two sides of the block's edge would hold each other back.
    """
    if not (totals.common and (rows := totals.example_count)):
        return []
    common, width = totals.common.commonest_first(), totals.score_count
    dense_count = sum(count >= rows / 2 for _, count in common)
    wanted = min(max(_MOST_WEIGHTS, (dense_count + 1) * width), _MOST_DENSE_WEIGHTS)
    room = min(wanted, _most_weights_to_send(totals, width)) // width - 1
    if len(common) > room:
        common = [(key, count) for key, count in common if count >= _FEWEST_ROWS]
    if rows > _MOST_ROWS_FOR_SPARSE_BLOCK:
        common = common[:dense_count]
    keys: list[int] = []
    row_length, allowed = 1.0, _FEW_MULTIPLICATIONS
    for key, count in common[: max(room, 0)]:
        row_length += min(count / rows, 1)
        multiplications = rows / stride_for(rows, width) * (row_length * width) ** 2 / 2
        if len(keys) < dense_count:  # and the rest may add half to what those take
            allowed = min(max(allowed, 1.5 * multiplications), _MOST_MULTIPLICATIONS)
        if multiplications > allowed:
            break
        keys.append(key)
    return [key_of(BIAS_NAME), *keys] if room >= 0 and len(keys) >= dense_count else []


def _most_weights_to_send(totals: Totals, width: int) -> int:
    shard_count = len(totals.shard_sizes)
    merge_count = range_count(sum(totals.shard_widths) * width, shard_count, 1)
    return isqrt(2 * _MOST_NUMBERS_SENT // (shard_count * merge_count))


def places_in_block(keys: list[int], schema: Schema) -> U32:
    """[features]: each one's position among the keys, or MISSING."""
    places = take_rows(array_of("I", [MISSING]), zeros("I", len(schema.keys)))
    ascending = sorted(range(len(keys)), key=keys.__getitem__)
    for place, row in zip(ascending, find_keys(schema.keys, array_of("Q", sorted(keys))), strict=True):
        if row != MISSING:
            places[row] = place
    return places
