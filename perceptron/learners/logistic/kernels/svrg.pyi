from perceptron.core.records import Array
from perceptron.data.shard import Shard
from perceptron.linear.kernels.losses import Loss
from perceptron.linear.kernels.penalty import Penalty

CHANGE_WIDTH: int

def seen_cells(shard: Shard, label_count: int) -> memoryview: ...
def row_order(count: int, seed: int) -> memoryview: ...
def curvature_scale_of(row_length: float) -> float: ...

class Round:
    def __init__(
        self,
        weight: Array,
        anchor: Array,
        gradient: Array,
        curvature: Array,
        counts: Array,
        width: int,
        shards: float,
        damping: float,
        momentum: float,
        penalty: Penalty,
        unit: float,
    ) -> None: ...
    def mix(
        self, rows: Array, values: Array, overshoot: float, uniform: bool, growth: float = 1
    ) -> tuple[memoryview, ...]: ...

class Epoch:
    def __init__(self, round: Round, shard: Shard, loss: Loss, bias: float, anchored: bool) -> None: ...
    def run(self, order: Array, first: bool) -> tuple[memoryview, memoryview, float]: ...

class SparseEpoch:
    def __init__(self, round: Round, cells: Array, shard: Shard, loss: Loss, bias: float, anchored: bool) -> None: ...
    def run(self, order: Array, first: bool) -> tuple[memoryview, memoryview, float]: ...
