from typing import Any

BIAS_NAME: str
TRANSITIONS_NAME: str
MAX_LABELS: int

class Builder:
    training: bool
    supervised: bool
    def __init__(self, training: bool, supervised: bool = True) -> None: ...
    def finish(self, sequences: bool) -> tuple[dict[str, Any], dict[str, memoryview]]: ...
