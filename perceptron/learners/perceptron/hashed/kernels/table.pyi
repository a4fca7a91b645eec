from perceptron.core.records import Array
from perceptron.data.shard import Shard

WIDEST_ROW: int
FEWEST_BITS: int
MOST_BITS: int

class HashedTable:
    def __init__(self, bits: int, cells: Array, values: Array, rate: float = 0) -> None: ...
    def moves(self) -> tuple[memoryview, memoryview]: ...

def entry_keys(shard: Shard) -> memoryview: ...
