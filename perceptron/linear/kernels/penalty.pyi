from perceptron.core.records import Array
from perceptron.linear.kernels.shares import Shares

class Penalty:
    def __init__(
        self, l1: float, l2: float, strengths: Array, width: int, stiffnesses: Array = None, centres: Array = None
    ) -> None: ...
    def along(self, anchor: Array, weight: Array, gradient: Array, shares: Shares) -> tuple[float, float, float]: ...
    def newton_steps(
        self, weight: Array, gradient: Array, curvature: Array, scale: float, shares: Shares
    ) -> memoryview: ...
