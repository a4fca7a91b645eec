"""Cutting long records, such as whole documents, into pieces of a sentence's length.

The perceptron and the CRF take one step for each record. A document's step would add up the corrections of a thousand
tokens, all made with the same stale weights, and overshoot.
"""

from itertools import pairwise
from operator import mul, sub

from perceptron.core.kernels.buffers import array_of
from perceptron.core.kernels.hashing import derive_seed
from perceptron.core.records import replace
from perceptron.data.shard import Shard

# In tokens. Both were chosen on held-out data.
LONG_RECORD = 50
PIECE_LENGTH = 25


def in_pieces(shard: Shard, seed: int) -> Shard:
    """The shard for one epoch. Tokens keep their features, so a cut loses only the transition across it.

    The cuts move with the seed, so that other rounds learn that transition.
    """
    if shard.bounds is None:
        return shard
    lengths = list(map(sub, shard.bounds[1:], shard.bounds))
    # The mean over the tokens of their record's length, which a few long sentences hardly raise.
    if sum(map(mul, lengths, lengths)) <= LONG_RECORD * shard.example_count:
        return shard
    bounds = [0]
    for first, end in pairwise(shard.bounds):
        if end - first > LONG_RECORD:
            bounds += range(first + 1 + derive_seed(seed, first) % PIECE_LENGTH, end, PIECE_LENGTH)
        bounds.append(end)
    return replace(shard, bounds=array_of("I", bounds))
