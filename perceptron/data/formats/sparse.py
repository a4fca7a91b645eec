"""The formats that list their own features."""

from __future__ import annotations

from typing import TYPE_CHECKING

from perceptron.core.errors import UserError
from perceptron.data.chunk_labels import are_chunk_labels
from perceptron.data.description import Description, LearnerNeeds
from perceptron.data.formats.reader import LineReader
from perceptron.data.io.blocks import Block
from perceptron.data.kernels.attributes import CrfsuiteParser, FasttextParser, LibsvmParser, VwParser, vw_tags
from perceptron.data.kernels.records import Framing
from perceptron.data.specs import CrfsuiteSpec, InputSpec, VwSpec

if TYPE_CHECKING:
    from perceptron.data.io.sources import Source


class AttributeReader(LineReader[InputSpec, None]):
    """These formats have no options, and no dialects."""

    def dialect(self, source: Source, need_labels: bool) -> None:
        return None


class LibsvmReader(AttributeReader):
    answers_each_line = True

    @classmethod
    def new_spec(cls, source: Source, description: Description, needs: LearnerNeeds) -> InputSpec:
        return InputSpec(format="libsvm", supervised=needs.supervised, one_based=True)

    def framing(self, dialect: None) -> Framing:
        return Framing(ignored=b"#")

    def parser(self, dialect: None) -> LibsvmParser:
        return LibsvmParser()


class VwReader(AttributeReader):
    answers_each_line = True

    @classmethod
    def new_spec(cls, source: Source, description: Description, needs: LearnerNeeds) -> InputSpec:
        return VwSpec(format="vw", supervised=needs.supervised, crosses=needs.crosses)

    def framing(self, dialect: None) -> Framing:
        return Framing()

    def keep(self, names: list[str]) -> None:
        if [name.lower() for name in names] != ["tag"]:
            raise UserError("--keep: a vw row has no columns, and only its tag can be kept; write --keep tag")

    def kept_cells(self, block: Block[None]) -> list[bytes]:
        return vw_tags(block.text, block.starts, block.ends)

    def parser(self, dialect: None) -> VwParser:
        assert isinstance(self.spec, VwSpec)
        return VwParser(self.spec.crosses)


class FasttextReader(AttributeReader):
    answers_each_line = True
    blank_row = b"__label__"  # an empty text

    @classmethod
    def new_spec(cls, source: Source, description: Description, needs: LearnerNeeds) -> InputSpec:
        return InputSpec(format="fasttext", supervised=needs.supervised)

    def framing(self, dialect: None) -> Framing:
        return Framing()

    def parser(self, dialect: None) -> FasttextParser:
        return FasttextParser()


class CrfsuiteReader(AttributeReader):
    has_paragraphs = True

    @classmethod
    def new_spec(cls, source: Source, description: Description, needs: LearnerNeeds) -> InputSpec:
        if needs.supervised:
            _check_label_is_first(source)
        return CrfsuiteSpec(format="crfsuite", supervised=needs.supervised)

    def framing(self, dialect: None) -> Framing:
        return Framing(paragraphs=True)

    def parser(self, dialect: None) -> CrfsuiteParser:
        return CrfsuiteParser()


def _check_label_is_first(source: Source) -> None:
    rows = [line.split("\t", 2) for line in source.head() if "\t" in line]
    first, second = ({row[place].strip() for row in rows} for place in (0, 1))
    if are_chunk_labels(second) and not are_chunk_labels(first):
        raise UserError(
            f"{source.name}: the second column has chunk labels, but in crfsuite the first is the label; "
            "remove that one, as with cut -f2-, or name the attribute, as in chunk=B-NP"
        )
