from typing import Any

from perceptron.core.records import Array
from perceptron.data.kernels.builder import Builder
from perceptron.data.specs import InputSpec

def add_rows(builder: Builder, offsets: Array, columns: Array, values: Array) -> None: ...

class TokenFeatures:
    def __init__(self, spec: InputSpec) -> None: ...
    def add(
        self,
        builder: Builder,
        sentences: list[list[Any]],
        labels: list[list[str]] | None = None,
        positions: list[int] | None = None,
    ) -> None: ...
