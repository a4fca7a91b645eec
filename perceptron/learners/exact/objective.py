"""What the exact solvers minimise: a loss, summed over shards, threads and ranks, plus a penalty."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from math import ceil
from typing import Generic, Protocol, TypeVar

import numpy as np

from perceptron.core.ranks import Ranks
from perceptron.core.threads import map_in_order
from perceptron.data.shard import Shard
from perceptron.learners.exact.kernels.passes import RowPasses
from perceptron.learners.exact.penalties import L2Penalty
from perceptron.linear.kernels.losses import Loss
from perceptron.optimize.objective import Vector

# A rank's shards are cut into about this many parts, so that few shards still fill many cores. The cuts follow from
# the data alone, and so does the rounding of the sums.
_PARTS = 32
_LEAST_ENTRIES_A_PART = 200_000
_LEAST_ENTRIES_A_FEATURE = 25  # each part pays for all of its shard's features
# The preconditioner takes this share of the loss's diagonal. All of it would overrate frequent features, which mostly
# move together.
DIAGONAL_SHARE = 0.1
_GENTLE_SHARE = 4

PassesT = TypeVar("PassesT", bound="Passes")


class Passes(Protocol):
    """Over some of the data. Each pass leaves its result, for `add_result` to collect."""

    def gradient(self, weights: Vector) -> float: ...
    def hessian_diagonal(self) -> None: ...
    def add_result(self, total: Vector) -> None: ...


def row_passes(loss: Loss, bias: float, shards: list[Shard]) -> list[RowPasses]:
    """Their vectors are [features, loss.width]."""
    return [
        RowPasses(shard, first, end, loss, bias)
        for shard in shards
        for first, end in _row_ranges(shard, most=ceil(_PARTS / len(shards)))
    ]


class TotalLoss(Generic[PassesT]):
    """The loss of the data of every rank. Vectors have `size` numbers."""

    def __init__(self, parts: Sequence[PassesT], ranks: Ranks, size: int) -> None:
        self._parts = parts
        self._ranks = ranks
        self._size = size
        self._diagonal: Vector | None = None  # at the current point
        self.value = 0.0  # likewise
        self.gradient = np.zeros(size)

    def move_to(self, point: Vector) -> tuple[float, Vector]:
        self._diagonal = None
        self.value, self.gradient = self._summed(lambda part: part.gradient(point))
        return self.value, self.gradient.copy()

    def hessian_product(self: TotalLoss[RowPasses], vector: Vector) -> Vector:
        return self._summed(lambda part: part.hessian_product(vector))[1]

    def hessian_diagonal(self) -> Vector:
        if self._diagonal is None:
            self._diagonal = self._summed(lambda part: part.hessian_diagonal())[1]
        return self._diagonal

    def hessian(self: TotalLoss[RowPasses]) -> Vector:
        """[size, size]."""
        total = np.zeros((self._size, self._size))
        for part in self._parts:
            part.add_hessian(total)
        self._ranks.allreduce(total.reshape(-1))
        return total

    def forget_certain_rows(self: TotalLoss[RowPasses]) -> bool:
        """Leaves them out of the Hessian until the next move, and tells whether there are any."""
        self._diagonal = None
        return any(self._ranks.allgather(sum(part.forget_certain_rows() for part in self._parts)))

    def _summed(self, run_pass: Callable[[PassesT], float | None]) -> tuple[float, Vector]:
        """The sum of the numbers that the passes return, and that of the vectors that they leave."""
        total = np.zeros(self._size + 1)  # the number goes last, so that one allreduce adds up both
        numbers = map_in_order(run_pass, self._parts, self._ranks.threads)
        for number, part in zip(numbers, self._parts, strict=True):
            part.add_result(total)
            total[-1] += number or 0
        self._ranks.allreduce(total)
        return float(total[-1]), total[:-1]


class PenalisedLoss(Generic[PassesT]):
    """A `PreconditionedObjective`; of rows, also a `SecondOrderObjective` and a `SmallObjective`."""

    def __init__(self, loss: TotalLoss[PassesT], penalty: L2Penalty) -> None:
        self.loss = loss
        self._penalty = penalty

    def move_to(self, point: Vector) -> tuple[float, Vector]:
        value, gradient = self.loss.move_to(point)
        return value + self._penalty.add_gradient(point, gradient), gradient

    def hessian_product(self: PenalisedLoss[RowPasses], vector: Vector) -> Vector:
        product = self.loss.hessian_product(vector)
        self._penalty.add_hessian_product(vector, product)
        return product

    def hessian(self: PenalisedLoss[RowPasses]) -> Vector:
        hessian = self.loss.hessian()
        for unit, line in zip(np.eye(len(hessian)), hessian, strict=True):
            self._penalty.add_hessian_product(unit, line)
        return hessian

    def preconditioner(self) -> Vector:
        diagonal = DIAGONAL_SHARE * self.loss.hessian_diagonal()
        self._penalty.add_to_preconditioner(diagonal)
        return diagonal


class GentlyScaledLoss(PenalisedLoss[PassesT]):
    """For L-BFGS, whose preconditioner is the square root of the Hessian's diagonal.

    Frequent features are nearly redundant, so some combinations of them are held only by the penalty. Scaled by the
    whole diagonal, those would hardly move.
    """

    def preconditioner(self) -> Vector:
        diagonal = _GENTLE_SHARE * self.loss.hessian_diagonal()
        self._penalty.add_to_preconditioner(diagonal)
        return np.sqrt(diagonal)


def _row_ranges(shard: Shard, most: int) -> list[tuple[int, int]]:
    # The 1 stands for the transitions, which a shard of rows lacks. Other cuts would round the sums otherwise.
    least_entries = max(_LEAST_ENTRIES_A_PART, _LEAST_ENTRIES_A_FEATURE * (len(shard.ids) + 1))
    count = min(most, len(shard.features) // least_entries) or 1
    cuts = [shard.example_count * part // count for part in range(count + 1)]
    return [(first, end) for first, end in pairwise(cuts) if first < end]
