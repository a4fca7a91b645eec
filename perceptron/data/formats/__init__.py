"""Files to arrays. A reader is rebuilt from its `spec`, which the model keeps."""

from __future__ import annotations

from perceptron.core.options import Option, encoding, one_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from perceptron.core.store import Meta
    from perceptron.data.formats.reader import Reader

_READERS = {
    "conll": ("columns", "Conll"),
    "conllu": ("columns", "Conllu"),
    "crfsuite": ("attributes", "Crfsuite"),
    "libsvm": ("attributes", "Libsvm"),
    "vw": ("attributes", "Vw"),
    "table": ("table", "Table"),
    "array": ("arrays", "Array"),
}
# One reader serves several formats, so that a model trained on one reads the others.
_READ_AS = {"csv": "table", "parquet": "table", "npy": "array", "netcdf": "array"}
_FORMATS = [*(name for name in _READERS if name not in _READ_AS.values()), *_READ_AS]
CONLLU_COLUMNS = {"lemma": 2, "upos": 3, "xpos": 4, "feats": 5, "head": 6, "deprel": 7, "deps": 8, "misc": 9}

ENCODING = Option("encoding", "utf-8", encoding, "the input's encoding")
FORMAT = Option("format", None, one_of(*_FORMATS, tsv="csv"), f"{', '.join(_FORMATS)}; by default, from the file")
COLUMNS = Option("columns", None, str, "names, between commas, for a table with no header")
# The settings that say how to turn a format into features. Each format takes some of them.
DESCRIPTION = (
    Option("template", None, str, "a file of feature templates for sequences; by default, built in"),
    Option("label", None, one_of(*CONLLU_COLUMNS), "the CoNLL-U column to learn; by default, upos"),
    Option("formula", None, str, "the label and features of a table, such as 'y ~ a + b*c' or 'y ~ .'"),
    COLUMNS,
    Option("weight", None, str, "a table's column of row weights"),
)


def reader_name(format: str) -> str:
    return _READ_AS.get(format, format)


def reader_class(name: str) -> type[Reader]:
    module, attribute = _READERS[name]
    return getattr(__import__(f"{__name__}.{module}", fromlist=[attribute]), attribute)


def reader_for(spec: Meta) -> Reader:
    return reader_class(spec["format"])(spec)
