from perceptron.core.records import Array
from perceptron.linear.kernels.table import WeightTable

def best_labels(table: WeightTable, allowed: Array | None = None) -> memoryview: ...
