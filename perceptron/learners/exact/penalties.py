"""Penalties on the weights, for the exact solvers. `kernels/penalty` has what mixing uses."""

import numpy as np

from perceptron.core.records import Array
from perceptron.optimize.kernels.vectors import dot
from perceptron.optimize.objective import Vector

# A preconditioner must be positive, even for a weight that neither the data nor the penalty holds in place.
_LEAST_DIAGONAL = 0.1


class L2Penalty:
    """(l2 * strength + stiffness) * (w - centre)^2 / 2 for each weight. A free intercept has a strength of 0.

    Each method adds the penalty's part to that of a loss.
    """

    def __init__(self, l2: float, strengths: Vector, centre: Array = None, stiffness: Array = None) -> None:
        self._least_l2 = max(l2, _LEAST_DIAGONAL)
        self.strengths = strengths
        self._centre = centre
        self._stiffness = 0 if stiffness is None else np.asarray(stiffness)
        self._bend = l2 * strengths + self._stiffness

    def add_gradient(self, point: Vector, gradient: Vector) -> float:
        """Returns its value at the point."""
        distance = point if self._centre is None else point - self._centre
        slope = self._bend * distance
        gradient += slope
        return dot(slope, distance) / 2

    def add_hessian_product(self, vector: Vector, product: Vector) -> None:
        product += self._bend * vector

    def add_to_preconditioner(self, diagonal: Vector) -> None:
        diagonal += self._least_l2 * self.strengths
        diagonal[diagonal == 0] = self._least_l2
        diagonal += self._stiffness
