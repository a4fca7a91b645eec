"""The formats that list their own features."""

from __future__ import annotations

from perceptron.data.formats.reader import Reader
from perceptron.data.kernels.attributes import CrfsuiteParser, LibsvmParser, VwParser
from perceptron.data.kernels.records import Framing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from perceptron.core.store import Meta


class Libsvm(Reader):
    def framing(self, dialect: Meta) -> Framing:
        return Framing(ignored=b"#")

    def parser(self, dialect: Meta) -> LibsvmParser:
        return LibsvmParser()


class Vw(Reader):
    def framing(self, dialect: Meta) -> Framing:
        return Framing()

    def parser(self, dialect: Meta) -> VwParser:
        return VwParser()


class Crfsuite(Reader):
    sequences = True
    transitions = True

    def framing(self, dialect: Meta) -> Framing:
        return Framing(paragraphs=True)

    def parser(self, dialect: Meta) -> CrfsuiteParser:
        return CrfsuiteParser()
