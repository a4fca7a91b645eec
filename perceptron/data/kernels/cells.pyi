from typing import Any

from perceptron.core.errors import BadRecord

class Undecodable(BadRecord): ...

class Cells:
    def __init__(
        self, text: Any, starts: Any, ends: Any, places: Any, width: int, delimiter: str, point: str
    ) -> None: ...
    def sample(self, column: int, rows: int) -> dict[int, str]: ...
