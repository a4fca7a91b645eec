from perceptron.core.records import Array
from perceptron.data.shard import Shard

def seen_cells(
    shard: Shard,
    label_count: int,
    transitions: bool,
    every_label: bool,
    ignores_feature_b: bool,
    allowed: Array | None = None,
) -> memoryview: ...

class CrfTable:
    def __init__(
        self, shard: Shard, cells: Array, gold_shifts: Array, instructions: str = ..., allowed: Array | None = None
    ) -> None: ...
