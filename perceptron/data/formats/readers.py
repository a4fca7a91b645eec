"""The reader of each format. Readers are named and not imported, because a job needs only one of them."""

from perceptron.core.imports import import_name
from perceptron.data.formats.reader import AnyReader
from perceptron.data.schema import Vocabulary
from perceptron.data.specs import InputSpec

_READERS = {
    "conll": "tokens.conll.ConllReader",
    "conllu": "tokens.conllu.ConlluReader",
    "jsonl": "tokens.jsonl.JsonlReader",
    "crfsuite": "sparse.CrfsuiteReader",
    "libsvm": "sparse.LibsvmReader",
    "vw": "sparse.VwReader",
    "fasttext": "sparse.FasttextReader",
    "table": "tables.reader.TableReader",
    "array": "arrays.reader.ArrayReader",
}
# One reader serves several formats, so that a model trained on one reads the others.
_READ_AS = {"csv": "table", "parquet": "table", "npy": "array", "netcdf": "array"}


def reader_name(format: str) -> str:
    """Returns the `format` of the spec for this value of FORMAT."""
    return _READ_AS.get(format, format)


def reader_class(name: str) -> type[AnyReader]:
    return import_name(f"data.formats.{_READERS[name]}")


def reader_for(spec: InputSpec, model: Vocabulary | None = None) -> AnyReader:
    return reader_class(spec.format)(spec, model)
