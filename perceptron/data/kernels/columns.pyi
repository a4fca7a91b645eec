from typing import Any

from perceptron.data.kernels.parser import Parser

class ConllParser(Parser):
    def __init__(self, templates: list[Any], columns: int, labelled: bool, tabs: bool) -> None: ...

class ConlluParser(Parser):
    def __init__(self, templates: list[Any], label_column: int) -> None: ...
