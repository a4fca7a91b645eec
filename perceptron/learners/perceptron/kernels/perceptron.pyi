from perceptron.core.records import Array
from perceptron.linear.kernels.table import WeightTable

CHANGE_WIDTH: int

class Epoch:
    def __init__(
        self,
        table: WeightTable,
        class_weights: Array,
        transitions: bool,
        ignores_feature_b: bool = False,
        scales_values: bool = False,
        allowed: Array | None = None,
    ) -> None: ...
    def run(self, order: Array, margin: float) -> tuple[memoryview, memoryview, int]: ...

def mix(
    cells: Array,
    weight: Array,
    current: Array,
    velocity: Array,
    changed_cells: Array,
    changes: Array,
    divisors: Array,
    extrapolations: Array,
    momentum: float,
    round_share: float,
) -> tuple[memoryview, memoryview, memoryview, memoryview]: ...
