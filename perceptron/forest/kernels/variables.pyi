from collections.abc import Sequence
from typing import Any

class Rows:
    def __init__(self, shard: Any, column_keys: Any) -> None: ...

class Columns:
    row_count: int
    variable_count: int
    labels: memoryview
    weights: memoryview
    varying: memoryview
    def __init__(self, shards: Sequence[Any], column_keys: Any, variable_count: int) -> None: ...
    def count_values(self, variable: int) -> int: ...
