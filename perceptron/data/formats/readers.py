"""The reader of each format."""

from perceptron.core.imports import import_name
from perceptron.data.format_names import READ_AS, READERS
from perceptron.data.formats.reader import AnyReader
from perceptron.data.schema import Vocabulary
from perceptron.data.specs import InputSpec


def reader_name(format: str) -> str:
    """Returns the `format` of the spec for this value of FORMAT."""
    return READ_AS.get(format, format)


def reader_class(name: str) -> type[AnyReader]:
    return import_name(f"data.formats.{READERS[name]}")


def reader_for(spec: InputSpec, model: Vocabulary | None = None) -> AnyReader:
    reader_type = (
        import_name("data.formats.treebank.reader.TreebankReader") if spec.is_treebank else reader_class(spec.format)
    )
    return reader_type(spec, model)
