from typing import Any

from perceptron.forest.kernels.variables import Rows

ARRAYS: dict[str, str]

class Trees:
    def __init__(self, variable_count: int, label_count: int, arrays: Any = None) -> None: ...
    def votes(self, rows: Rows) -> memoryview: ...
