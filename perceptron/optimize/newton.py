"""Newton's method with the whole Hessian, for the last steps of a search that has few variables.

A small gradient does not show that a point is near the minimum: where columns are nearly collinear, the objective has
a long, flat valley. The whole Hessian leads along it, whatever the scales of the variables.
"""

import numpy as np

from perceptron.optimize.kernels.vectors import Cholesky, dot
from perceptron.optimize.objective import RESOLUTION, SmallObjective, Vector

_MOST_STEPS = 100
_MOST_HALVINGS = 20
_QUICK = 0.01  # an old Hessian is kept while each step promises less than this share of what the last one did


def refine(objective: SmallObjective, point: Vector) -> Vector:
    """The point from which no Newton step gains more than rounding would lose."""
    value, gradient = objective.move_to(point)
    negligible, last_slope = RESOLUTION * abs(value), float("inf")
    hessian = Cholesky(objective.hessian())
    for _ in range(_MOST_STEPS):
        step = np.asarray(hessian.solve(gradient))
        if dot(gradient, step) > _QUICK * last_slope:
            hessian = Cholesky(objective.hessian())
            step = np.asarray(hessian.solve(gradient))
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
