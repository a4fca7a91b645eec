from perceptron.core.records import Array
from perceptron.data.shard import Shard

def shares_of(shard: Shard, counts: Array) -> memoryview: ...

class Penalty:
    def __init__(
        self, l1: float, l2: float, strengths: Array, width: int, stiffnesses: Array = None, centres: Array = None
    ) -> None: ...
    def along(self, anchor: Array, weight: Array, gradient: Array, shares: Array) -> tuple[float, float, float]: ...
