"""The trust-region Newton method with preconditioned conjugate gradients (Lin, Weng and Keerthi 2008).

It sees an objective and no data. Lengths of steps are measured in the preconditioner's norm.
"""

from collections.abc import Iterator
from math import isfinite, sqrt
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from perceptron.linear.kernels.newton import add_scaled, dot

Vector = NDArray[np.float64]

# Shares of the gain that the quadratic model promised: a step is taken, the region shrinks, the region grows.
_ACCEPTED, _POOR, _GOOD = 1e-4, 0.25, 0.75
# Conjugate gradients stop when the residual has fallen to this share.
_FORCING = 0.3
_MOST_CG_STEPS = 1000
# A smaller share of the objective is lost in rounding.
_RESOLUTION = 1e-14


class Objective(Protocol):
    def move_to(self, point: Vector) -> tuple[float, Vector]:
        """The value and the gradient. The other two are then of the Hessian at this point."""

    def product(self, vector: Vector) -> Vector: ...

    def preconditioner(self) -> Vector:
        """A positive diagonal matrix that is somewhat like the Hessian."""


class Iterate(NamedTuple):
    point: Vector
    value: float
    gradient_norm: float
    radius: float
    cg_steps: int
    converged: bool


def minimise(objective: Objective, point: Vector, radius: float | None, enough: float) -> Iterator[Iterate]:
    """Iterates until the gradient's norm is at most `enough`. It resumes exactly from any one's point and radius."""
    value, gradient = objective.move_to(point)
    norm, cg_steps = sqrt(dot(gradient, gradient)), 0
    while norm > enough:
        scales = objective.preconditioner()
        # A first region that holds a step of the diagonal model's own size, many times over.
        radius = radius or 10 * sqrt(dot(gradient, gradient / scales))
        step, promised, steps = _newton_step(objective, gradient, scales, radius)
        cg_steps += steps
        if not promised > _RESOLUTION * abs(value):
            break
        trial = point + step
        trial_value, trial_gradient = objective.move_to(trial)
        ratio = (value - trial_value) / promised if isfinite(trial_value) else -1
        length = sqrt(dot(step, step * scales))
        radius = length / 4 if ratio < _POOR else max(radius, 4 * length) if ratio > _GOOD else radius
        if ratio < _ACCEPTED:
            objective.move_to(point)
            continue
        point, value, gradient = trial, trial_value, trial_gradient
        if (norm := sqrt(dot(gradient, gradient))) > enough:
            yield Iterate(point, value, norm, radius, cg_steps, False)
            cg_steps = 0
    yield Iterate(point, value, norm, radius or 0.0, cg_steps, True)


def _newton_step(objective: Objective, gradient: Vector, scales: Vector, radius: float) -> tuple[Vector, float, int]:
    """Steihaug's method: (a step within the radius, what the quadratic model gains by it, how many products)."""
    step, residual = np.zeros_like(gradient), -gradient
    direction = residual / scales
    scaled = np.empty_like(direction)
    size = first_size = dot(residual, direction)
    # Inner products of the step and the direction in the preconditioner's norm, which follow by recurrence.
    step_step, step_direction, direction_direction = 0.0, 0.0, size
    steps = 0
    while size > _FORCING**2 * first_size and steps < _MOST_CG_STEPS:
        steps += 1
        product = objective.product(direction)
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
        kept = size / last_size
        add_scaled(scaled, kept, direction)
        direction, scaled = scaled, direction
        step_step += distance * (2 * step_direction + distance * direction_direction)
        step_direction = kept * (step_direction + distance * direction_direction)
        direction_direction = size + kept * kept * direction_direction
    return step, (dot(step, residual) - dot(step, gradient)) / 2, steps
