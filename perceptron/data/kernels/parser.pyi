from typing import Any

from perceptron.data.kernels.builder import Builder

class Parser:
    def parse(self, builder: Builder, text: Any, starts: Any, ends: Any) -> None: ...
