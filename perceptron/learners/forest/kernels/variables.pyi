from collections.abc import Sequence

from perceptron.core.records import Array
from perceptron.data.shard import Shard

class Rows:
    def __init__(self, shard: Shard, column_keys: Array) -> None: ...

class Columns:
    row_count: int
    variable_count: int
    labels: memoryview
    weights: memoryview
    targets: memoryview
    varying: memoryview
    def __init__(
        self, shards: Sequence[Shard], column_keys: Array, variable_count: int, offset: float = 0, scale: float = 0
    ) -> None: ...
    def count_values(self, variable: int) -> int: ...
