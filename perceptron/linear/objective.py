"""|w - prior|^2 / 2 plus the logistic loss, as a sum over shards, threads and ranks."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from perceptron.core.ranks import Ranks
from perceptron.core.store import Bundle
from perceptron.core.threads import map_in_order
from perceptron.linear.kernels.logistic import width_for
from perceptron.linear.kernels.newton import Loss, dot
from perceptron.optimize.trust_region import Vector

# Shards are cut into about this many parts, so that few shards still fill many cores. The cuts follow from the
# data alone, and so do the sums' roundings.
_PARTS = 32
_LEAST_VALUES = 200_000
_LEAST_VALUES_A_FEATURE = 25  # each part pays for all of its shard's features
# The Hessian's whole diagonal overrates frequent features, which mostly move together.
DIAGONAL_SHARE = 0.1


class PenalisedLoss:
    def __init__(self, shards: list[Bundle], ranks: Ranks, costs: list[float], bias: float, prior: Vector) -> None:
        self.ranks = ranks
        self.prior = prior
        self.losses = [
            Loss(shard, first, end, np.array(costs, float), bias, width_for(len(costs)))
            for shard in shards
            for first, end in _parts(shard, -(-_PARTS // len(shards)))
        ]

    def move_to(self, point: Vector) -> tuple[float, Vector]:
        loss, gradient = self._summed(lambda loss: loss.gradient(point))
        distance = point - self.prior
        gradient += distance
        return loss + dot(distance, distance) / 2, gradient

    def product(self, vector: Vector) -> Vector:
        _, product = self._summed(lambda loss: loss.product(vector))
        product += vector
        return product

    def preconditioner(self) -> Vector:
        return 1 + DIAGONAL_SHARE * self._summed(Loss.diagonal)[1]

    def _summed(self, compute: Callable[[Loss], float | None]) -> tuple[float, Vector]:
        """The sums of what it returns and of its results, with one allreduce."""
        total = np.zeros(len(self.prior) + 1)
        numbers = map_in_order(compute, self.losses, self.ranks.threads)
        for number, loss in zip(numbers, self.losses, strict=True):
            loss.add_result(total)
            total[-1] += number or 0
        self.ranks.add_up(total)
        return float(total[-1]), total[:-1]


def _parts(shard: Bundle, most: int) -> list[tuple[int, int]]:
    least = max(_LEAST_VALUES, _LEAST_VALUES_A_FEATURE * len(shard["ids"]))
    count = min(most, len(shard["features"]) // least) or 1
    cuts = [shard.meta["examples"] * part // count for part in range(count + 1)]
    return [(first, end) for first, end in pairwise(cuts) if first < end]
