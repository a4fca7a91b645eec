from perceptron.core.records import Array
from perceptron.data.shard import Shard

def summarise(shard: Shard, label_keys: Array) -> tuple[int, list[float], float]: ...
