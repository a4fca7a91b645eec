"""Penalties on the weights, for the exact solvers. `kernels/penalty.pxd` has the part that mixing uses."""

from perceptron.optimize.kernels.vectors import add_scaled, dot
from perceptron.optimize.objective import Vector

# A preconditioner must be positive, even for a weight that neither the data nor the penalty holds in place.
_LEAST_DIAGONAL = 0.1


class L2Penalty:
    """strength * |w - centre|^2 / 2. Each method adds the penalty's part to that of a loss."""

    def __init__(self, centre: Vector | None, strength: float = 1.0) -> None:
        self.centre = centre
        self.strength = strength

    def add_gradient(self, point: Vector, gradient: Vector) -> float:
        """Returns its value at the point."""
        distance = point if self.centre is None else point - self.centre
        add_scaled(gradient, self.strength, distance)
        return self.strength * dot(distance, distance) / 2

    def add_hessian_product(self, vector: Vector, product: Vector) -> None:
        add_scaled(product, self.strength, vector)

    def add_hessian_diagonal(self, diagonal: Vector) -> None:
        diagonal += max(self.strength, _LEAST_DIAGONAL)
