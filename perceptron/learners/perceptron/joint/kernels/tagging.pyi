from perceptron.core.records import Array
from perceptron.data.shard import Shard
from perceptron.learners.perceptron.hashed.kernels.table import HashedTable
from perceptron.learners.perceptron.joint.tags import Inventory

class TagLattice:
    def __init__(
        self, table: HashedTable, shard: Shard, keys: Array, inventory: Inventory, has_transitions: bool
    ) -> None: ...
    def tag(self) -> memoryview: ...
    def train(self, order: Array, gold: Array, margin: float) -> int: ...
