from typing import TypedDict

from perceptron.core.records import Array
from perceptron.data.kernels.builder import Builder
from perceptron.data.kernels.cells import Cells
from perceptron.data.specs import TableSpec

class Statistics(TypedDict):
    numbers: int
    mean: float
    squares: float
    least: float
    most: float
    words: int
    first_word: int
    words_vary: int

class Tally:
    def __init__(self, columns: int) -> None: ...
    def count(self, cells: Cells) -> dict[int, tuple[int, str]]: ...
    def pool(self, packed: Array) -> None: ...
    def packed(self) -> memoryview: ...
    def of(self, column: int) -> Statistics: ...

def encode(
    spec: TableSpec,
    builder: Builder,
    cells: Cells,
    labelled: bool,
    weighted: bool,
    label_is_text: bool = False,
    rows: Array | None = None,
) -> None: ...
