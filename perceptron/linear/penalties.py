"""Penalties on the weights, for the exact solvers. `kernels/penalty.pxd` has the part that mixing uses."""

from perceptron.optimize.kernels.vectors import dot
from perceptron.optimize.objective import Vector


class L2Penalty:
    """|w - centre|^2 / 2. Each method adds the penalty's part to that of a loss."""

    def __init__(self, centre: Vector) -> None:
        self.centre = centre

    def add_gradient(self, point: Vector, gradient: Vector) -> float:
        """Returns its value at the point."""
        distance = point - self.centre
        gradient += distance
        return dot(distance, distance) / 2

    def add_hessian_product(self, vector: Vector, product: Vector) -> None:
        product += vector

    def add_hessian_diagonal(self, diagonal: Vector) -> None:
        diagonal += 1
