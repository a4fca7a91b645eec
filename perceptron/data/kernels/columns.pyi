from perceptron.data.io.dialects import ConllDialect
from perceptron.data.kernels.parser import Parser
from perceptron.data.specs import TemplateSpec

class ConllParser(Parser):
    def __init__(self, spec: TemplateSpec, dialect: ConllDialect) -> None: ...

class ConlluParser(Parser):
    def __init__(
        self, spec: TemplateSpec, names: list[str], seen: list[str], label: str, underscore_is_label: bool
    ) -> None: ...
