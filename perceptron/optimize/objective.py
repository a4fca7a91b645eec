"""What an optimiser may ask of the function that it minimises."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
# A Newton step's gain is lost in rounding if it is a smaller share of the objective than this.
RESOLUTION = 1e-14


class Objective(Protocol):
    def move_to(self, point: Vector) -> tuple[float, Vector]:
        """The value and the gradient there."""


class PreconditionedObjective(Objective, Protocol):
    """Its Hessian is the one at the point that it was last moved to."""

    def preconditioner(self) -> Vector:
        """The diagonal of a positive diagonal matrix that is somewhat like the Hessian."""


class SecondOrderObjective(PreconditionedObjective, Protocol):
    def hessian_product(self, vector: Vector) -> Vector: ...


class SmallObjective(Objective, Protocol):
    def hessian(self) -> Vector:
        """[variables, variables], at the point that it was last moved to."""
