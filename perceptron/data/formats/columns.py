"""CoNLL and CoNLL-U: a token a line, and templates that make features of its columns."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from perceptron.core.errors import UserError
from perceptron.core.records import Record
from perceptron.data.features import templates
from perceptron.data.formats import LABEL, TEMPLATE, Description, Needs
from perceptron.data.formats.dialects import ConllDialect
from perceptron.data.formats.reader import LineReader, refuse_other_value
from perceptron.data.kernels.columns import ConllParser, ConlluParser
from perceptron.data.kernels.records import Framing
from perceptron.data.specs import CONLLU_LABELS, MOST_CONLL_COLUMNS, ConllSpec, ConlluSpec, TemplateSpec

if TYPE_CHECKING:
    from perceptron.data.formats.sources import Source

DOCUMENT_MARKER = "-DOCSTART-"


def read_templates(path: str | None, columns: int) -> list[str]:
    """Those of a file, or else the built-in ones, for data with this many columns before the label."""
    if path is None:
        return templates.checked(templates.built_in(columns), columns, "the built-in template")
    from perceptron.data.formats.sources import Source

    return templates.checked(Source(path).whole_text().split("\n"), columns, path)


def _check_same_templates(spec: TemplateSpec, description: Description) -> None:
    if (
        description.template is not None
        and read_templates(description.template, spec.template_columns) != spec.template
    ):
        raise refuse_other_value(TEMPLATE)


class ColumnLayout(Record):
    """What the first lines of a file show."""

    tabs: bool  # whether most have a tab
    columns: int  # how many most have; 0 if there are no tokens
    line: int  # the first that has so many


def column_layout(source: Source) -> ColumnLayout:
    lines = {number: line.strip(" \t") for number, line in enumerate(source.head(), 1)}
    lines = {number: line for number, line in lines.items() if line and not line.startswith(DOCUMENT_MARKER)}
    tabs = 2 * sum("\t" in line for line in lines.values()) >= len(lines)
    counts = {number: _count_columns(line, tabs) for number, line in lines.items()}
    if not counts:
        return ColumnLayout(tabs=tabs, columns=0, line=1)
    ((usual, _),) = Counter(counts.values()).most_common(1)
    return ColumnLayout(tabs=tabs, columns=usual, line=next(line for line in counts if counts[line] == usual))


def _count_columns(line: str, tabs: bool) -> int:
    cells = (line if tabs else line.replace(" ", "\t")).split("\t")
    return sum(bool(cell.strip(" ")) for cell in cells)


class ConllReader(LineReader[ConllSpec, ConllDialect]):
    options = (TEMPLATE,)

    def __init__(self, spec: ConllSpec) -> None:
        super().__init__(spec)
        self._templates = spec.parsed_templates()

    @classmethod
    def new_spec(cls, source: Source, description: Description, needs: Needs) -> ConllSpec:
        layout = column_layout(source)
        if not 2 <= layout.columns <= MOST_CONLL_COLUMNS:
            raise UserError(
                f"{source.name}:{layout.line}: expected a token and its label, in 2 to {MOST_CONLL_COLUMNS:,} columns"
            )
        columns = layout.columns - 1
        template = read_templates(description.template, columns)
        return ConllSpec(format="conll", supervised=needs.supervised, columns=columns, template=template)

    def continued_spec(self, source: Source, description: Description) -> ConllSpec:
        _check_same_templates(self.spec, description)
        return self.spec

    def dialect(self, source: Source, need_labels: bool) -> ConllDialect:
        layout, expected = column_layout(source), self.spec.columns
        allowed = [0, expected + 1] if need_labels else [0, expected + 1, expected]
        if layout.columns not in allowed:
            label = "and then the label" if need_labels else "and then, optionally, the label"
            raise UserError(f"{source.name}:{layout.line}: found {layout.columns} columns; expected {expected} {label}")
        # With one column there is no tab to see, and a token may still hold a space.
        return ConllDialect(tabs=layout.tabs or layout.columns == 1, labelled=layout.columns != expected)

    def framing(self, dialect: ConllDialect) -> Framing:
        return Framing(paragraphs=True, ignored=DOCUMENT_MARKER.encode())

    def parser(self, dialect: ConllDialect) -> ConllParser:
        return ConllParser(self._templates, self.spec.columns, dialect.labelled, dialect.tabs)


class ConlluReader(LineReader[ConlluSpec, None]):
    options = (TEMPLATE, LABEL)

    def __init__(self, spec: ConlluSpec) -> None:
        super().__init__(spec)
        self._templates = spec.parsed_templates()

    @classmethod
    def new_spec(cls, source: Source, description: Description, needs: Needs) -> ConlluSpec:
        label, template = description.label or "upos", read_templates(description.template, columns=1)
        return ConlluSpec(format="conllu", supervised=needs.supervised, label=label, template=template)

    def continued_spec(self, source: Source, description: Description) -> ConlluSpec:
        _check_same_templates(self.spec, description)
        if description.label not in (None, self.spec.label):
            raise refuse_other_value(LABEL)
        return self.spec

    def dialect(self, source: Source, need_labels: bool) -> None:
        return None

    def framing(self, dialect: None) -> Framing:
        return Framing(paragraphs=True)

    def parser(self, dialect: None) -> ConlluParser:
        return ConlluParser(self._templates, CONLLU_LABELS[self.spec.label])
