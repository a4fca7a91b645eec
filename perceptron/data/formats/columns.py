"""CoNLL and CoNLL-U: a token a line, and templates that make features of its columns."""

from __future__ import annotations

from perceptron.core.errors import UserError
from perceptron.data.features import templates
from perceptron.data.formats import CONLLU_COLUMNS
from perceptron.data.formats.reader import Reader
from perceptron.data.kernels.columns import ConllParser, ConlluParser
from perceptron.data.kernels.records import Framing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from perceptron.core.store import Meta
    from perceptron.data.formats.sources import Source

DOCUMENT_MARKER = "-DOCSTART-"
MOST_COLUMNS = 1000


class Templated(Reader):
    sequences = True

    def __init__(self, spec: Meta) -> None:
        super().__init__(spec)
        self.transitions = templates.TRANSITIONS in spec["template"]
        self.templates = [templates.parse(line) for line in spec["template"] if line != templates.TRANSITIONS]

    @staticmethod
    def choose_templates(path: str | None, columns: int) -> list[str]:
        if path is None:
            return templates.checked(templates.built_in(columns), columns, "the built-in template")
        from perceptron.data.formats.sources import Source

        return templates.checked(Source(path).whole_text().split("\n"), columns, path)


def column_layout(source: Source) -> tuple[bool, int, int]:
    """Whether a file separates by tabs, how many columns most of its first lines have, and the first such line."""
    from collections import Counter

    lines = {number: line.strip(" \t") for number, line in enumerate(source.head(), 1)}
    lines = {number: line for number, line in lines.items() if line and not line.startswith(DOCUMENT_MARKER)}
    tabs = 2 * sum("\t" in line for line in lines.values()) >= len(lines)
    counts = {
        number: sum(bool(cell.strip(" ")) for cell in (line if tabs else line.replace(" ", "\t")).split("\t"))
        for number, line in lines.items()
    }
    if not counts:
        return tabs, 0, 1
    usual = Counter(counts.values()).most_common(1)[0][0]
    return tabs, usual, next(number for number, count in counts.items() if count == usual)


class Conll(Templated):
    settings = ("template",)

    @classmethod
    def describe(cls, source: Source, settings: Meta) -> Meta:
        _, count, line = column_layout(source)
        if not 2 <= count <= MOST_COLUMNS:
            raise UserError(f"{source.name}:{line}: expected a token and its label, in 2 to {MOST_COLUMNS:,} columns")
        return {"columns": count - 1, "template": cls.choose_templates(settings.get("template"), count - 1)}

    def dialect(self, source: Source, need_labels: bool) -> Meta:
        tabs, count, line = column_layout(source)
        columns = self.spec["columns"]
        if count not in (0, columns, columns + 1) or (count == columns and need_labels):
            label = "and then the label" if need_labels else "and then, optionally, the label"
            raise UserError(f"{source.name}:{line}: found {count} columns; expected {columns} {label}")
        # With one column there is no tab to see, and a token may still hold a space.
        return {"tabs": tabs or count == 1, "labelled": count != columns}

    def framing(self, dialect: Meta) -> Framing:
        return Framing(paragraphs=True, ignored=DOCUMENT_MARKER.encode())

    def parser(self, dialect: Meta) -> ConllParser:
        return ConllParser(self.templates, self.spec["columns"], dialect["labelled"], dialect["tabs"])


class Conllu(Templated):
    settings = ("template", "label")

    @classmethod
    def describe(cls, source: Source, settings: Meta) -> Meta:
        return {"label": settings.get("label") or "upos", "template": cls.choose_templates(settings.get("template"), 1)}

    def framing(self, dialect: Meta) -> Framing:
        return Framing(paragraphs=True)

    def parser(self, dialect: Meta) -> ConlluParser:
        return ConlluParser(self.templates, CONLLU_COLUMNS[self.spec["label"]])
