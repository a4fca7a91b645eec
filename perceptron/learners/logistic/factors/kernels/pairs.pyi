from perceptron.core.records import Array
from perceptron.data.shard import Shard

def pair_scores(shard: Shard, factors: Array, means: Array, width: int) -> tuple[memoryview, memoryview]: ...
