from perceptron.data.features.templates import Template
from perceptron.data.formats.dialects import ConllDialect
from perceptron.data.kernels.parser import Parser

class ConllParser(Parser):
    def __init__(self, templates: list[Template], dialect: ConllDialect) -> None: ...

class ConlluParser(Parser):
    def __init__(
        self, templates: list[Template], names: list[str], seen: list[str], label: str, underscore_is_label: bool
    ) -> None: ...
