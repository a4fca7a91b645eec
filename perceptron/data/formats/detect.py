"""Which format a file has, from its name or else from its first lines."""

import re
from collections import Counter
from collections.abc import Callable

from perceptron.core.errors import UserError
from perceptron.data.chunk_labels import are_chunk_labels
from perceptron.data.formats.json_records import starts_as_values
from perceptron.data.formats.spans.recognising import format_of_json, refuse_brat
from perceptron.data.formats.tokens.conllu import GLOBAL_COLUMNS
from perceptron.data.io.sources import Source

FORMAT_BY_SUFFIX = {
    ".conllu": "conllu",
    ".conllup": "conllu",
    ".cupt": "conllu",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".crfsuite": "crfsuite",
    ".libsvm": "libsvm",
    ".svm": "libsvm",
    ".vw": "vw",
    ".csv": "csv",
}
# An id and nine more columns.
_CONLLU_WORD = re.compile(r"\d+([-.]\d+)?(\t[^\t]*){9}")
# A label and `index:value`, followed by another index, a comment or the end.
_LIBSVM_START = re.compile(r"[^ \t|]+[ \t]+(qid|sid|cost|\d+):[^ \t]+([ \t]+((qid|sid|cost|\d+):|#)|$)")
# Perhaps a key before a tab, a label, an importance and a tag; then a bar, and something after it.
_VW_START = re.compile(
    r"([^|\t]+\t[-+]?[\d.]+ [^|\t]*|[-+]?[\d.]+[^|\t]*|[^| \t]+ ([-+\d.]+ ){0,2}('[^| ]* ?)?)?\|.*[^| \t]"
)
# A label and a tag without a quote, before a namespace and a feature. A token of CoNLL with a bar may look the same.
_VW_WITH_BARE_TAG = re.compile(r"[^| \t]+ ([-+\d.]+ ){0,2}[^| \t=]+\|[^| \t]* +[^ \t]")
_JSON_OBJECT = re.compile(r'\{\s*"[^"]*"\s*:')
_JSON_START = re.compile(r"\[\s*\]$|\[?\s*" + _JSON_OBJECT.pattern)
_FASTTEXT_LABEL = re.compile(r"(^|[ \t])__label__\S")
# Such as Mira/NNP or Mira_NNP.
_TAGGED_WORD = re.compile(r".+[/_][^\d/_][^/_]{0,20}")
# A column after the first such as `word=cat` or `length:3`.
_ATTRIBUTE = re.compile(r"\t[^\t]+?(?:=|:[-+.\d])[^\t]*")
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")
_CHARACTERS_A_LINE = 2000
_LINES_OF_OTHER_LAYOUTS = 30
# So many lines without a blank one are rows, unless they show that they are tokens.
_LONG_SENTENCE = 200
_SENTENCE_ENDS = {".", "!", "?", "。", "।"}


def detect_format(source: Source) -> str:
    known = source.binary_format or FORMAT_BY_SUFFIX.get(source.suffix)
    if known == "jsonl":
        return format_of_json(source)
    if known is None:
        refuse_brat(source)
        _refuse_other_layouts(source)
        known = format_of_text(source)
    if known is None:
        raise UserError(
            f"{source.name}: cannot tell the format from the first lines; set FORMAT (--format) or, "
            "for tokens whose label is not the last column, name the columns with COLUMNS (--columns)"
        )
    return known


def _refuse_other_layouts(source: Source) -> None:
    """Some that are common, and that would be taken for one of ours."""
    head = [line[:_CHARACTERS_A_LINE] for line in source.head() if line.strip()][:_LINES_OF_OTHER_LAYOUTS]
    lines = [line.split() for line in head]
    words = [word for line in lines for word in line]
    tagged = [word for word in words if _TAGGED_WORD.fullmatch(word)]
    text = "\n".join(head)
    if len(tagged) > 0.9 * len(words) and len(words) > len(lines) and "\t" not in text and "__label__" not in text:
        raise UserError(
            f"{source.name}: has a sentence a line, in words such as {tagged[0][:40]}; write a word and its tag on "
            "each line, with a space between them, and a blank line after each sentence"
        )


def has_sentences(source: Source) -> bool:
    """Whether a blank line lies between filled ones."""
    return "\n\n" in "\n".join(line.strip(" \t") for line in source.head()).strip("\n")


def format_of_text(source: Source) -> str | None:
    head = [line.strip(" \t")[:_CHARACTERS_A_LINE] for line in source.head()]
    filled = [line for line in head if line]
    lines = [line for line in filled if not line.startswith("#")] or filled
    if _most(lines, _JSON_OBJECT.match) or (starts_as_values(source) and _JSON_START.match("".join(filled))):
        return format_of_json(source)
    if _most(lines, _FASTTEXT_LABEL.search):
        return "fasttext"
    if any(line.startswith("@weight:") for line in lines):
        return "crfsuite"
    if any(map(GLOBAL_COLUMNS.fullmatch, filled)):
        return "conllu"
    if _most(lines, _CONLLU_WORD.fullmatch):
        return "conllu"
    with_features = [line for line in lines if re.search("[ \t]", line)]  # a row of LIBSVM may be a label alone
    if _most(with_features, _LIBSVM_START.match):
        return "libsvm"
    if _most(lines, _VW_START.match):
        return "vw"
    if _has_tab_separated_header(head):
        return "csv"
    if _most(lines, _ATTRIBUTE.search):
        return "crfsuite" if _are_labels_and_attributes(lines) else None
    if _seem_to_start_with_labels(lines):
        return None
    has_blank_line = "" in head[head.index(lines[0]) : -1]
    if not has_blank_line and _have_equally_many_separators(lines):
        return "csv"
    if not _have_columns(lines):
        return None
    if are_chunk_labels({line.rsplit(maxsplit=1)[-1] for line in lines if not line.isspace()}):
        return "conll"
    if _most(lines, lambda line: _VW_WITH_BARE_TAG.match(line) or _VW_START.match(line)):
        return None
    if has_blank_line or len(lines) < _LONG_SENTENCE or _starts_with_running_text(lines):
        return "conll"
    return "csv" if source.suffix == ".tsv" else None


def _most(lines: list[str], test: Callable[[str], object]) -> bool:
    return 2 * sum(bool(test(line)) for line in lines) > len(lines)


def _has_tab_separated_header(head: list[str]) -> bool:
    """Whether there are no sentences, and some column has a name above nothing but numbers."""
    rows = [line.split("\t")[:20] for line in "\n".join(head).strip("\n").split("\n")]
    columns = [[bool(_NUMBER.fullmatch(cell)) for cell in column] for column in zip(*rows, strict=False)]
    return len(rows) > 3 and len(columns) > 1 and any(not first and all(rest) for first, *rest in columns)


def _first_cells(lines: list[str]) -> set[str]:
    return {line.partition("\t")[0] for line in lines}


def _are_labels_and_attributes(lines: list[str]) -> bool:
    """CoNLL too may have columns such as Case=Nom. Its first column has varied words, and CRFsuite's a few labels."""

    def is_mostly_attributes(line: str) -> bool:
        return 2 * len(_ATTRIBUTE.findall(line)) > max(line.count("\t"), 1)

    attributes = {attribute for line in lines for attribute in _ATTRIBUTE.findall(line)}
    return len(_first_cells(lines)) < len(attributes) and _most(lines, is_mostly_attributes)


def _seem_to_start_with_labels(lines: list[str]) -> bool:
    """Whether the last column varies far more than the first, which would be odd for CoNLL."""
    last_cells = {line.rpartition("\t")[2] for line in lines}
    return _most(lines, lambda line: "\t" in line) and len(last_cells) > 10 + 2 * len(_first_cells(lines))


def _starts_with_running_text(lines: list[str]) -> bool:
    """Whether the first column has single words, with a few marks that end sentences among them."""
    cells = [line.partition("\t" if "\t" in line else " ")[0] for line in lines]
    return _most(cells, str.isalpha) and sum(cell in _SENTENCE_ENDS for cell in cells) > 1


def _have_equally_many_separators(lines: list[str]) -> bool:
    counts = Counter(max(line.count(","), line.count(";")) for line in lines)
    ((separators, lines_with_so_many),) = counts.most_common(1)
    return separators > 0 and lines_with_so_many > 0.9 * len(lines)


def _have_columns(lines: list[str]) -> bool:
    counts = Counter(len(re.split("\t+" if "\t" in line else " +", line)) for line in lines)
    ((columns, lines_with_so_many),) = counts.most_common(1)
    return columns > 1 and 2 * lines_with_so_many >= len(lines)
