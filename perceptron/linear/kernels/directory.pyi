from perceptron.core.records import Array
from perceptron.data.kernels.builder import Builder
from perceptron.linear.kernels.table import WeightTable

class Directory:
    def __init__(self, keys: Array, cells: Array, weights: Array) -> None: ...
    def table_for(self, builder: Builder, label_count: int, bias: float) -> WeightTable: ...
