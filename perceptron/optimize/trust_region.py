"""The trust-region Newton method with preconditioned conjugate gradients (Lin, Weng and Keerthi 2008).

It sees an objective and no data. Lengths of steps are measured in the preconditioner's norm.
"""

from collections.abc import Iterator
from math import isfinite, sqrt
from typing import NamedTuple

import numpy as np

from perceptron.optimize.kernels.vectors import add_scaled, dot
from perceptron.optimize.objective import RESOLUTION, SecondOrderObjective, Vector

# A step's gain is judged as a share of the gain that the quadratic model promised.
_ACCEPTED = 1e-4  # from this share on, the step is taken
_POOR = 0.25  # below this, the region shrinks
_GOOD = 0.75  # above this, it grows
# Conjugate gradients stop when the residual has fallen to this share.
_FORCING = 0.3
_MOST_CG_STEPS = 1000


class Iterate(NamedTuple):
    point: Vector
    value: float
    gradient_norm: float
    radius: float
    cg_steps: int  # how many Hessian products it took
    gain: float  # how far the value fell since the last iterate
    converged: bool = False  # the gradient is small enough
    stalled: bool = False  # it is not, but no step can gain more than rounding would lose


def minimise(objective: SecondOrderObjective, point: Vector, radius: float | None, enough: float) -> Iterator[Iterate]:
    """Iterates until the gradient's norm is at most `enough`, or the search stalls.

    It resumes exactly from the point and the radius of any iterate.
    """
    value, gradient = objective.move_to(point)
    norm, cg_steps, last_value = sqrt(dot(gradient, gradient)), 0, value
    while norm > enough:
        scales = objective.preconditioner()
        # The first region holds the Newton step of the preconditioner ten times over.
        radius = radius or 10 * sqrt(dot(gradient, gradient / scales))
        step, promised_gain, products = _newton_step(objective, gradient, scales, radius)
        cg_steps += products
        if not promised_gain > RESOLUTION * abs(value):
            break
        trial = point + step
        trial_value, trial_gradient = objective.move_to(trial)
        share_gained = (value - trial_value) / promised_gain if isfinite(trial_value) else -1
        length = sqrt(dot(step, step * scales))
        if share_gained < _POOR:
            radius = length / 4
        elif share_gained > _GOOD:
            radius = max(radius, 4 * length)
        if share_gained < _ACCEPTED:
            objective.move_to(point)
            continue
        point, value, gradient = trial, trial_value, trial_gradient
        norm = sqrt(dot(gradient, gradient))
        if norm > enough:
            yield Iterate(point, value, norm, radius, cg_steps, last_value - value)
            cg_steps, last_value = 0, value
    converged = norm <= enough
    yield Iterate(point, value, norm, radius or 0.0, cg_steps, last_value - value, converged, not converged)


def _newton_step(
    objective: SecondOrderObjective, gradient: Vector, scales: Vector, radius: float
) -> tuple[Vector, float, int]:
    """Steihaug's method: (a step within the radius, what the quadratic model gains by it, how many products)."""
    step, residual = np.zeros_like(gradient), -gradient
    direction = residual / scales
    scaled = np.empty_like(direction)
    size = first_size = dot(residual, direction)  # the residual's, squared
    # Inner products of the step and the direction in the preconditioner's norm, which follow by recurrence.
    step_step, step_direction, direction_direction = 0.0, 0.0, size
    steps = 0
    while size > _FORCING**2 * first_size and steps < _MOST_CG_STEPS:
        steps += 1
        product = objective.hessian_product(direction)
        room = max(radius * radius - step_step, 0)
        to_edge = room / (step_direction + sqrt(step_direction**2 + direction_direction * room))
        curvature = dot(direction, product)
        distance = min(size / curvature, to_edge) if curvature > 0 else to_edge
        add_scaled(step, distance, direction)
        add_scaled(residual, -distance, product)
        if distance == to_edge:
            break
        np.divide(residual, scales, out=scaled)
        last_size, size = size, dot(residual, scaled)
        beta = size / last_size
        add_scaled(scaled, beta, direction)
        direction, scaled = scaled, direction
        step_step += distance * (2 * step_direction + distance * direction_direction)
        step_direction = beta * (step_direction + distance * direction_direction)
        direction_direction = size + beta * beta * direction_direction
    return step, (dot(step, residual) - dot(step, gradient)) / 2, steps
