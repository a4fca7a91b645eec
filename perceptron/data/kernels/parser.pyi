from perceptron.core.records import Array
from perceptron.data.kernels.builder import Builder

class Parser:
    def parse(self, builder: Builder, text: Array, starts: Array, ends: Array) -> None: ...
