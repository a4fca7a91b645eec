"""Separation: without a penalty, weights that tell some rows' labels without fail improve for ever as they grow.

At the end of a search, such rows are certain of their labels. The weights that the other rows leave undecided have no
finite estimate, unless all the rows together leave them undecided too.
"""

import numpy as np

from perceptron.learners.exact.kernels.passes import RowPasses
from perceptron.learners.exact.objective import PenalisedLoss, TotalLoss
from perceptron.optimize.kernels.vectors import Cholesky, dot
from perceptron.optimize.objective import Vector

_ROUNDING = 1e-5  # of a direction whose largest moves are about 1


def unbounded_direction(objective: PenalisedLoss[RowPasses], point: Vector) -> Vector | None:
    """A direction in which only certain rows change their scores, if there is one.

    It is a random mix of all such, so it changes each combination of weights that has no finite estimate.
    """
    objective.move_to(point)
    if not objective.loss.forget_certain_rows():
        return None
    hessian = objective.hessian()
    uncertain = Cholesky(hessian)
    objective.move_to(np.zeros_like(point))
    if len(uncertain.pivots) >= len(Cholesky(objective.hessian()).pivots):
        return None
    scales = np.asarray(uncertain.scales)
    direction = _random_moves(len(point)) / scales
    direction -= uncertain.solve(np.array([dot(row, direction) for row in hessian]))
    return direction * (np.abs(direction * scales) > _ROUNDING)


def unbounded_weights(loss: TotalLoss[RowPasses], point: Vector) -> Vector | None:
    """Finds separation where the Hessian is too large, but only in features whose own rows are all certain."""
    loss.move_to(np.zeros_like(point))
    has_rows = loss.hessian_diagonal() > 0
    loss.move_to(point)
    loss.forget_certain_rows()
    is_unbounded = has_rows & (loss.hessian_diagonal() == 0)
    return is_unbounded * _random_moves(len(point)) if is_unbounded.any() else None


def _random_moves(count: int) -> Vector:
    return np.random.default_rng(0).uniform(1, 2, count)
