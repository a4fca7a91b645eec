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
        places: Array,
        penalty: Penalty,
        shards: float,
        cost: float,
        pace: dict[str, float],
    ) -> None: ...
    def mix(self, rows: Array, values: Array) -> tuple[memoryview, ...]: ...
    def own_view(self, rows: Array, values: Array) -> tuple[memoryview, memoryview]: ...

class Epoch:
    def __init__(self, round: Round, shard: Shard, loss: Loss, bias: float) -> None: ...
    def run(self, order: Array, first: bool) -> tuple[memoryview, memoryview, dict[str, float]]: ...

class SparseEpoch:
    def __init__(self, round: Round, cells: Array, shard: Shard, loss: Loss, bias: float) -> None: ...
    def run(self, order: Array, first: bool) -> tuple[memoryview, memoryview, dict[str, float]]: ...
