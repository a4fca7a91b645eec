from perceptron.core.records import Array
from perceptron.learners.perceptron.hashed.kernels.table import HashedTable

WIDEST_BEAM: int

class Beam:
    def __init__(
        self,
        table: HashedTable,
        of_actions: Array,
        of_labels: Array,
        attributes: Array,
        width: int,
        bounds: Array,
        size: int,
        label_count: int,
        root_label: int,
    ) -> None: ...
    def parse(self) -> tuple[memoryview, memoryview]: ...
    def train(self, order: Array, heads: Array, labels: Array, margin: float, label_margin: float) -> int: ...
