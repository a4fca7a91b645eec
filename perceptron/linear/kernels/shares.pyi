from perceptron.core.records import Array
from perceptron.data.shard import Shard

class Shares:
    def __init__(self, shard: Shard | None, counts: Array, cells: Array = None) -> None: ...
