"""Files to arrays. A reader is rebuilt from its `spec`, which the model keeps."""

from __future__ import annotations

from perceptron.options import Option, encoding, one_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from perceptron.formats.reader import Reader
    from perceptron.store import Meta

_READERS = {
    "conll": ("columns", "Conll"),
    "conllu": ("columns", "Conllu"),
    "crfsuite": ("attributes", "Crfsuite"),
    "libsvm": ("attributes", "Libsvm"),
    "vw": ("attributes", "Vw"),
}
CONLLU_COLUMNS = {"lemma": 2, "upos": 3, "xpos": 4, "feats": 5, "head": 6, "deprel": 7, "deps": 8, "misc": 9}

ENCODING = Option("encoding", "utf-8", encoding, "the input's encoding")
FORMAT = Option("format", None, one_of(*_READERS), f"{', '.join(_READERS)}; by default, from the file")
# The settings that say how to turn a format into features. Each format takes some of them.
DESCRIPTION = (
    Option("template", None, str, "a file of feature templates for sequences; by default, built in"),
    Option("label", None, one_of(*CONLLU_COLUMNS), "the CoNLL-U column to learn; by default, upos"),
)


def reader_class(name: str) -> type[Reader]:
    module, attribute = _READERS[name]
    return getattr(__import__(f"{__name__}.{module}", fromlist=[attribute]), attribute)


def reader_for(spec: Meta) -> Reader:
    return reader_class(spec["format"])(spec)
