from perceptron.data.features.templates import Template
from perceptron.data.kernels.parser import Parser

class ConllParser(Parser):
    def __init__(self, templates: list[Template], columns: int, labelled: bool, tabs: bool) -> None: ...

class ConlluParser(Parser):
    def __init__(self, templates: list[Template], label_column: int) -> None: ...
