from perceptron.core.records import Array
from perceptron.data.shard import Shard
from perceptron.linear.kernels.losses import Loss
from perceptron.linear.kernels.penalty import Penalty
from perceptron.linear.kernels.shares import Shares
from perceptron.linear.overlap import SketchPlan

FIELD_SUMS_WIDTH: int
ROW_SUMS_WIDTH: int

class Fit:
    def __init__(
        self,
        weight: Array,
        curvature: Array,
        counts: Array,
        penalty: Penalty,
        discount: float,
        cells: Array = None,
        plan: SketchPlan | None = None,
    ) -> None: ...
    def variances(self) -> memoryview: ...
    def field_sums(self, fields: Array, field_count: int, shares: Shares) -> memoryview: ...
    def row_sums(self, shard: Shard, loss: Loss, bias: float, is_sampled: bool) -> memoryview: ...
    def rescaled(self, column: Array, strengths: Array) -> memoryview: ...
    def with_own_dense_weights(self, moved: Array) -> memoryview: ...

def with_strengths(strengths: Array, fields: Array, of_fields: Array) -> memoryview: ...
def fields_in_use(fields: Array, counts: Array) -> memoryview: ...
