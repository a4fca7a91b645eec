"""Penalties on the weights, for the exact solvers. `kernels/penalty` has what mixing uses."""

from perceptron.optimize.kernels.vectors import add_scaled, dot
from perceptron.optimize.objective import NOTHING, Vector

# A preconditioner must be positive, even for a weight that neither the data nor the penalty holds in place.
_LEAST_DIAGONAL = 0.1


class L2Penalty:
    """(strength + stiffness) * (w - centre)^2 / 2 for each weight. Those in the slice `free` have no strength.

    Each method adds the penalty's part to that of a loss.
    """

    def __init__(
        self, centre: Vector | None, strength: float = 1.0, stiffness: Vector | None = None, free: slice = NOTHING
    ) -> None:
        self.centre = centre
        self.strength = strength
        self.stiffness = stiffness
        self.free = free

    def add_gradient(self, point: Vector, gradient: Vector) -> float:
        """Returns its value at the point."""
        distance = point if self.centre is None else point - self.centre
        self.add_hessian_product(distance, gradient)
        before, after = distance[: self.free.start], distance[self.free.stop :]
        value = self.strength * (dot(before, before) + dot(after, after))
        return (value if self.stiffness is None else value + dot(self.stiffness * distance, distance)) / 2

    def add_hessian_product(self, vector: Vector, product: Vector) -> None:
        unchanged = product[self.free].copy()
        add_scaled(product, self.strength, vector)
        product[self.free] = unchanged
        if self.stiffness is not None:
            product += self.stiffness * vector

    def add_to_preconditioner(self, diagonal: Vector) -> None:
        floor = max(self.strength, _LEAST_DIAGONAL)
        unchanged = diagonal[self.free].copy()
        diagonal += floor
        diagonal[self.free] = unchanged + (unchanged == 0) * floor
        if self.stiffness is not None:
            diagonal += self.stiffness
