"""Which format a file has, and the reader for training on it."""

import re
from collections import Counter
from collections.abc import Callable

from perceptron.core.errors import UserError
from perceptron.core.store import Meta
from perceptron.data.formats import DESCRIPTION, reader_class, reader_for, reader_name
from perceptron.data.formats.reader import Reader
from perceptron.data.formats.sources import Source

_BY_SUFFIX = {".conllu": "conllu", ".crfsuite": "crfsuite", ".libsvm": "libsvm", ".svm": "libsvm", ".vw": "vw"}
_BY_SUFFIX |= {".csv": "csv"}
_CONLLU_WORD = re.compile(r"\d+([-.]\d+)?(\t[^\t]*){9}")
_LIBSVM_START = re.compile(r"[^ \t|]+[ \t]+(qid|\d+):[^ \t]+([ \t]+(\d+:|#)|$)")
_ATTRIBUTE = re.compile(r"\t[^\t]+?(?:=|:[-+.\d])[^\t]*")
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")
_VW_START = re.compile(r"([-+]?[\d.]+[^|\t]*|[^| \t]+ ([\d.]+ )?('[^| ]* ?)?)?\|.*[^| \t]")


def detect_format(source: Source) -> str:
    if known := source.binary_format or _BY_SUFFIX.get(source.suffix):
        return known
    head = [line.strip(" \t")[:2000] for line in source.head()]
    lines = [line for line in head if line and not line.startswith("#")] or [line for line in head if line]

    def most(test: Callable[[str], object], among: list[str] = lines) -> bool:
        return 2 * sum(map(bool, map(test, among))) > len(among)

    if most(_CONLLU_WORD.fullmatch):
        return "conllu"
    # A row of LIBSVM may be a label alone.
    if most(_LIBSVM_START.match, [line for line in lines if re.search("[ \t]", line)]):
        return "libsvm"
    if most(_VW_START.match):
        return "vw"
    if _has_header(head):
        return "csv"
    unclear = UserError(f"{source.name}: cannot tell the format from the first lines; set FORMAT (--format)")
    # CoNLL too may have columns such as Case=Nom. What differs is the first column: varied words, or a few labels.
    firsts = {line.partition("\t")[0] for line in lines}
    if most(_ATTRIBUTE.search):
        attributes = {attribute for line in lines for attribute in _ATTRIBUTE.findall(line)}
        if len(firsts) < len(attributes) and most(lambda line: _attribute_share(line) > 0.5):
            return "crfsuite"
        raise unclear
    if most(lambda line: "\t" in line) and len({line.rpartition("\t")[2] for line in lines}) > 10 + 2 * len(firsts):
        raise unclear
    widths = Counter(len(re.split("\t+" if "\t" in line else " +", line)) for line in lines)
    width, count = widths.most_common(1)[0]
    has_sentences = len(lines) < 200 or "" in head[head.index(lines[0]) : -1]
    commas = Counter(max(line.count(","), line.count(";")) for line in lines).most_common(1)[0]
    if commas[0] and commas[1] > 0.9 * len(lines) and "" not in head[head.index(lines[0]) : -1]:
        return "csv"
    if width > 1 and 2 * count >= len(lines) and (has_sentences or source.suffix == ".tsv"):
        return "conll" if has_sentences else "csv"
    raise unclear


def _has_header(head: list[str]) -> bool:
    """Whether, between tabs and with no sentences, some column has a name above nothing but numbers."""
    rows = [line.split("\t")[:20] for line in "\n".join(head).strip("\n").split("\n")]
    columns = [[bool(_NUMBER.fullmatch(cell)) for cell in column] for column in zip(*rows, strict=False)]
    return len(rows) > 3 and len(columns) > 1 and any(not first and all(rest) for first, *rest in columns)


def _attribute_share(line: str) -> float:
    return len(_ATTRIBUTE.findall(line)) / max(line.count("\t"), 1)


def training_reader(sources: list[Source], settings: Meta, needs: Meta, inherited: Meta | None) -> Reader:
    """The reader that the settings and a learner's `needs` describe, or else that of the model to continue from."""
    source = next((source for source in sources if not source.is_empty()), None)
    if source is None:
        if inherited:
            return reader_for(inherited)
        raise UserError(f"{sources[0].name}: is empty; there is nothing to train on")
    given = [option.name for option in DESCRIPTION if settings.get(option.name) is not None]
    if not (format := settings.get("format") or (inherited and inherited["format"])):
        told = {"formula", "columns"}.intersection(given) and source.suffix not in _BY_SUFFIX
        format = source.binary_format or ("csv" if told else detect_format(source))
    kind = reader_class(name := reader_name(format))
    for setting in given:
        if setting not in kind.settings:
            raise UserError(f"{setting.upper()} (--{setting}) does not apply to {format} input; is FORMAT right?")
    if not inherited:
        return kind({"format": name, "supervised": needs["supervised"]} | kind.describe(source, settings | needs))
    if name != inherited["format"]:
        raise UserError(f"the model to continue from reads {inherited['format']}, not {format}")
    return reader_for(inherited).continued(source, settings)
