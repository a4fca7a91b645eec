from typing import Any

from perceptron.linear.kernels.decoder import Decoder

CHANGE_WIDTH: int

class Epoch:
    def __init__(self, decoder: Decoder, class_weights: Any, transitions: bool) -> None: ...
    def run(self, order: Any, margin: float) -> tuple[memoryview, memoryview, int]: ...

def mix(
    state: Any, changed: Any, changes: Any, shards: float, momentum: float, round_share: float
) -> dict[str, memoryview]: ...
