"""How every perceptron mixes its shards' moves."""

from perceptron.core.errors import UserError
from perceptron.core.kernels.buffers import array_of
from perceptron.evaluation.metrics import percentage
from perceptron.learners.perceptron.kernels.perceptron import mix
from perceptron.sequence.averaging import Mixing, Moves
from perceptron.sequence.model import PerceptronWeights

# These are for adaptive mixing. They were chosen on held-out data, and docs/perceptron.md gives the reason for each.
MARGIN = 2.0  # by how many updates' worth the right label must win
POWER_OF_RATE = 0.2  # of the number of shards
POWER_OF_ALL_SHARDS = 0.4  # in the divisor; the shards that changed the weight have the rest
EXTRAPOLATION = 5.0
MOMENTUM = 0.5

UPDATED = percentage("updated", "updated", higher_is_better=False)
OVERFLOW = "the weights overflowed; scale down the features, the row weights or the class weights"


def rate_for(shard_sizes: list[int], mix: str) -> float:
    """The size of an update."""
    return sum(map(bool, shard_sizes)) ** POWER_OF_RATE if mix == "adaptive" else 1


def mixed_weights(old: PerceptronWeights, total: Moves, mixing: Mixing) -> PerceptronWeights:
    movers = range(1, total.shards + 1)  # how many shards may have changed a weight
    divisors = [mixing.divisor or count * (total.shards / count) ** POWER_OF_ALL_SHARDS for count in movers]
    extrapolations = [0 if mixing.divisor else EXTRAPOLATION * (1 - 1 / count) for count in movers]
    try:
        cells, weight, current, velocity = mix(
            old.cells, old.weight, old.current, old.velocity, total.cells, total.values,
            array_of("f", divisors), array_of("f", extrapolations), mixing.momentum, mixing.round_share,
        )  # fmt: skip
    except OverflowError:
        raise UserError(OVERFLOW) from None
    return PerceptronWeights(cells=cells, weight=weight, current=current, velocity=velocity)
