"""L-BFGS (Liu and Nocedal 1989), and with an L1 penalty its orthant-wise form, OWL-QN (Andrew and Gao 2007).

It sees an objective and no data. Its first guess at the Hessian is the objective's preconditioner.
"""

from collections.abc import Iterator
from math import isfinite, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perceptron.optimize.kernels.vectors import add_scaled, dot
from perceptron.optimize.objective import PreconditionedObjective, Vector

MEMORY = 10  # how many pairs it keeps
_ACCEPTED = 1e-4  # a step is taken if it gains this share of what the slope promises
_MOST_TRIALS = 30
# A gain that is a smaller share of the objective than this is lost in rounding.
_RESOLUTION = 1e-13


class Pair(NamedTuple):
    """What one iteration showed of the Hessian."""

    step: NDArray[np.float32]
    gradient_change: NDArray[np.float32]
    curvature: float  # their dot product


class Iterate(NamedTuple):
    point: Vector
    value: float  # with the L1 penalty
    gradient_norm: float  # of the steepest slope, which is 0 at the minimum even where the penalty has a corner
    history: list[Pair]
    iterations: int  # since the last iterate
    gain: float  # how far the value fell in them
    stalled: bool  # no step gains more than rounding would lose


def minimise(
    objective: PreconditionedObjective,
    point: Vector,
    history: list[Pair],
    l1: Vector | None,
    batch_sizes: Iterator[int],
) -> Iterator[Iterate]:
    """Minimises the objective plus the sum of l1 * |point|. It yields after each batch of iterations, until it stalls.

    It resumes exactly from the point and the history of any iterate.
    """
    search = _Search(objective, point, list(history), l1)
    for batch_size in batch_sizes:
        value_before, scales, iterations = search.value, objective.preconditioner(), 0
        while iterations < batch_size and search.iterate(scales):
            iterations += 1
        norm, stalled = sqrt(dot(search.slope, search.slope)), iterations < batch_size
        yield Iterate(
            search.point, search.value, norm, search.history, iterations, value_before - search.value, stalled
        )
        if stalled:
            return


class _Search:
    def __init__(
        self, objective: PreconditionedObjective, point: Vector, history: list[Pair], l1: Vector | None
    ) -> None:
        self.objective = objective
        self.history = history
        self.l1 = l1
        self._arrive(point, *self._evaluated(point))

    def _evaluated(self, point: Vector) -> tuple[float, Vector]:
        value, gradient = self.objective.move_to(point)
        return value if self.l1 is None else value + dot(self.l1, np.abs(point)), gradient

    def _arrive(self, point: Vector, value: float, gradient: Vector) -> None:
        self.point, self.value, self.gradient, self.slope = point, value, gradient, gradient
        if self.l1 is not None:  # at 0, the penalty takes whichever slope up to l1 cancels most of the gradient
            self.slope = gradient + np.where(point == 0, -gradient.clip(-self.l1, self.l1), np.copysign(self.l1, point))

    def iterate(self, scales: Vector) -> bool:
        """Tells whether it found a step. If the history misleads, it tries once more without."""
        if self._search_line(self._direction(scales)):
            return True
        had_history, self.history = bool(self.history), []
        return had_history and self._search_line(self._direction(scales))

    def _direction(self, scales: Vector) -> Vector:
        """The two-loop recursion."""
        direction, shares = -self.slope, []
        for pair in reversed(self.history):
            shares.append(dot(direction, pair.step) / pair.curvature)
            add_scaled(direction, -shares[-1], pair.gradient_change)
        direction /= scales
        if self.history:
            _, change, curvature = self.history[-1]
            direction *= curvature / dot(change / scales, change)
        else:  # no weight moves by more than 1
            direction /= max(1.0, np.abs(direction).max(initial=0))
        for pair, share in zip(self.history, reversed(shares), strict=True):
            add_scaled(direction, share - dot(direction, pair.gradient_change) / pair.curvature, pair.step)
        if self.l1 is not None:  # a weight leaves 0 only down its slope
            direction[(self.l1 > 0) & (self.point == 0) & (direction * self.slope >= 0)] = 0
        return direction

    def _search_line(self, direction: Vector) -> bool:
        """Backtracks until a step gains enough, and takes it."""
        for _ in range(_MOST_TRIALS):
            if not -dot(self.slope, direction) > _RESOLUTION * abs(self.value):
                break
            trial = self.point + direction
            if self.l1 is not None:  # a weight stops at 0
                trial[(self.l1 > 0) & (trial * self.point < 0)] = 0
            step = trial - self.point
            promised = -dot(self.slope, step)
            value, gradient = self._evaluated(trial)
            if promised > 0 and self.value - value >= _ACCEPTED * promised:
                self._remember(step, gradient - self.gradient)
                self._arrive(trial, value, gradient)
                return True
            # To the lowest point of the parabola through what is known, within reason.
            excess = value - self.value + promised
            share = promised / (2 * excess) if isfinite(excess) and excess > 0 else 0
            direction = direction * min(max(share, 0.1), 0.5)
        return False

    def _remember(self, step: Vector, gradient_change: Vector) -> None:
        if self.l1 is not None:  # weights that stay at 0 are no part of the problem for now
            gradient_change[step == 0] = 0
        with np.errstate(over="ignore"):
            single_step, single_change = step.astype(np.float32), gradient_change.astype(np.float32)
        curvature = dot(step, single_change)
        if isfinite(curvature) and curvature > 0:
            self.history = [*self.history[1 - MEMORY :], Pair(single_step, single_change, curvature)]
