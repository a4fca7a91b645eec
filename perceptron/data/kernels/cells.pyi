from perceptron.core.errors import BadRecord
from perceptron.core.records import Array

class Undecodable(BadRecord): ...

def is_normalised(text: Array) -> bool: ...

class Cells:
    def sample(self, column: int, rows: int) -> dict[int, str]: ...

class CsvCells(Cells):
    def __init__(
        self, text: Array, starts: Array, ends: Array, places: Array, width: int, delimiter: str, point: str
    ) -> None: ...

class ColumnCells(Cells):
    def __init__(
        self, text: Array, offsets: Array, width: int, normalised: bool, rows: Array, places: Array
    ) -> None: ...
