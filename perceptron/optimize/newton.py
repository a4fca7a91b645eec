"""Newton's method with the whole Hessian, for the last steps of a search that has few variables.

A small gradient does not show that a point is near the minimum: where columns are nearly collinear, the objective has
a long, flat valley. The whole Hessian leads along it, whatever the scales of the variables.
"""

import numpy as np

from perceptron.optimize.kernels.vectors import add_scaled, dot, factorise
from perceptron.optimize.objective import RESOLUTION, SmallObjective, Vector

# A variable is taken to repeat others if less than this share of its curvature is its own. Features have single
# precision, whose rounding alone leaves a share of about 1e-15.
LEAST_PIVOT = 1e-12
_MOST_STEPS = 100
_MOST_HALVINGS = 20
_QUICK = 0.01  # an old Hessian is kept while each step promises less than this share of what the last one did


class Cholesky:
    """The factorisation of a positive semidefinite matrix. `pivots` are the variables that do not repeat others."""

    def __init__(self, matrix: Vector) -> None:
        self.scales = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1))
        factor = matrix / self.scales / self.scales[:, np.newaxis]
        self.pivots = factorise(factor, LEAST_PIVOT)
        self._lower = factor[self.pivots]

    def solve(self, vector: Vector) -> Vector:
        """A solution of matrix @ solution = vector, with 0 for the variables that are not pivots."""
        values = (vector / self.scales)[self.pivots]
        for k, row in enumerate(self._lower):
            values[k] = (values[k] - dot(row[:k], values[:k])) / row[k]
        for k, row in reversed(list(enumerate(self._lower))):
            values[k] /= row[k]
            add_scaled(values[:k], -values[k], row[:k])
        solution = np.zeros_like(vector)
        solution[self.pivots] = values
        return solution / self.scales


def refine(objective: SmallObjective, point: Vector) -> Vector:
    """The point from which no Newton step gains more than rounding would lose."""
    value, gradient = objective.move_to(point)
    negligible, last_slope = RESOLUTION * abs(value), float("inf")
    hessian = Cholesky(objective.hessian())
    for _ in range(_MOST_STEPS):
        step = hessian.solve(gradient)
        if dot(gradient, step) > _QUICK * last_slope:
            hessian = Cholesky(objective.hessian())
            step = hessian.solve(gradient)
        last_slope = dot(gradient, step)
        if not last_slope > negligible:
            break
        for _ in range(_MOST_HALVINGS):
            trial_value, gradient = objective.move_to(point - step)
            if trial_value < value:
                break
            step /= 2
        else:
            break
        point, value = point - step, trial_value
    return point
