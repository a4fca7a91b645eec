from typing import TypedDict

from perceptron.core.records import Array
from perceptron.data.formats.tables.kernels.cells import Cells
from perceptron.data.specs import TableSpec

class Statistics(TypedDict):
    numbers: int
    weight: float
    mean: float
    squares: float
    least: float
    most: float
    has_fraction: int
    fewest_digits: int
    most_digits: int
    has_leading_zero: int
    words: int
    first_word: int
    words_vary: int

class Tally:
    has_na_labels: bool
    def __init__(self, spec: TableSpec) -> None: ...
    def count(self, cells: Cells) -> dict[int, tuple[int, str]]: ...
    def pool(self, packed: Array) -> None: ...
    def packed(self) -> memoryview: ...
    def of(self, column: int) -> Statistics: ...
    def distinct_numbers(self, column: int) -> float: ...
    def of_truths(self, column: int) -> Statistics: ...
    def numbers_in(self, cells: Cells, column: int) -> tuple[memoryview, memoryview]: ...
