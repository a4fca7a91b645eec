from perceptron.core.records import Array
from perceptron.data.shard import Shard

INSTRUCTION_SETS: list[str]

class WeightTable:
    def __init__(
        self, shard: Shard, cells: Array, weights: Array, label_count: int, bias: float, instructions: str = ...
    ) -> None: ...
    def label_scores(self) -> memoryview: ...
