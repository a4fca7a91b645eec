from perceptron.core.records import Array
from perceptron.sequence.kernels.crf_table import CrfTable

class SentencePasses:
    def __init__(self, table: CrfTable, first: int, end: int, cost: float) -> None: ...
    def gradient(self, weights: Array) -> float: ...
    def hessian_diagonal(self) -> None: ...
    def add_result(self, total: Array) -> None: ...

CHANGE_WIDTH: int

class TokenSums:
    def __init__(self, table: CrfTable, weights: Array, variances: Array) -> None: ...
    def run(self, stride: int) -> tuple[float, float, float]: ...

class Epoch:
    def __init__(
        self,
        table: CrfTable,
        weights: Array,
        squares: Array,
        counts: Array,
        strengths: Array,
        penalty: float,
        transition_decay: float,
        rate: float,
        least_squares: float,
    ) -> None: ...
    def run(self, order: Array, cells: Array) -> tuple[memoryview, memoryview, float]: ...

def mix(
    weight: Array,
    current: Array,
    velocity: Array,
    squares: Array,
    positions: Array,
    changes: Array,
    shards: float,
    momentum: float,
    round_share: float,
    squares_kept: float,
) -> list[memoryview]: ...
