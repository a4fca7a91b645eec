from collections.abc import Sequence
from typing import TypedDict, type_check_only

from perceptron.core.records import Array
from perceptron.learners.forest.kernels.variables import Columns

UNIT: float

@type_check_only
class TreeArrays(TypedDict):
    kinds: memoryview
    variables: memoryview
    thresholds: memoryview
    level_counts: memoryview
    levels: memoryview
    leaf_sizes: memoryview
    leaf_labels: memoryview
    leaf_shares: memoryview

class Grower:
    def __init__(self, columns: Columns, costs: Array, mtry: int, min_leaf: int, max_depth: int) -> None: ...
    def grow(self, seed: int) -> None: ...
    def tree_arrays(self) -> TreeArrays: ...
    def votes(self) -> memoryview: ...
    def impurity(self) -> memoryview: ...
    def permutation(self) -> memoryview: ...

def add_up(arrays: Sequence[Array]) -> memoryview: ...
