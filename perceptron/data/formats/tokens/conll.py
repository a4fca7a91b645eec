"""CoNLL: a token a line, in columns that only the user can name."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from perceptron.core.errors import UserError, counted, listing, warn
from perceptron.core.records import replace
from perceptron.data.description import LABEL, Description, LearnerNeeds
from perceptron.data.formats.reader import LineReader, refuse_other_value
from perceptron.data.formats.tokens.reader import (
    LEFT_OUT,
    USUAL_LABEL,
    TokenReader,
    column_names,
    roles_among,
    with_templates,
)
from perceptron.data.io.dialects import ConllDialect
from perceptron.data.kernels.columns import ConllParser
from perceptron.data.kernels.records import Framing
from perceptron.data.specs import MOST_CONLL_COLUMNS, ConllSpec

if TYPE_CHECKING:
    from perceptron.data.formats.tokens.conll_head import Reading
    from perceptron.data.io.sources import Source


class _Layout(NamedTuple):
    """Columns that a file may have."""

    width: int
    seen: list[int]
    label: int | None


class ConllReader(TokenReader[ConllSpec, ConllDialect], LineReader[ConllSpec, ConllDialect]):
    overridable = ("separator", "unlabelled")
    has_paragraphs = True

    @classmethod
    def new_spec(cls, source: Source, description: Description, needs: LearnerNeeds) -> ConllSpec:
        from perceptron.data.formats.tokens.conll_head import check_default_columns, readings_of

        readings = readings_of(source)
        if description.columns is not None:
            names = column_names(description.columns)
            if all(reading.width != len(names) for reading in readings):
                found = f"found {counted(readings[0].width, 'column')}"
                raise UserError(
                    f"{source.name}:{readings[0].line}: {found}, and COLUMNS (--columns) names {len(names)}"
                )
            seen, label = roles_among(names, description.label)
            spec = ConllSpec(format="conll", supervised=needs.supervised, columns=len(seen), template=[])
            return with_templates(replace(spec, names=names, seen=seen, label=label), description)
        if description.label is not None:
            raise UserError(
                "LABEL (--label) needs COLUMNS (--columns) to name the columns of conll, as in word,pos,tag"
            )
        reading = readings[-1] if len(readings[-1].rows) > 1 else readings[0]
        where = f"{source.name}:{reading.line}"
        if not 2 <= reading.width <= MOST_CONLL_COLUMNS:
            raise UserError(f"{where}: expected a token and its label, in 2 to {MOST_CONLL_COLUMNS:,} columns")
        if needs.supervised:
            if reading is not readings[0]:
                warn(
                    f"{where}: every line has spaces as well as tabs, so both separate its {reading.width} columns; "
                    "if only tabs do, set DIALECT=separator=tab (--dialect)"
                )
            check_default_columns(reading, source.name, has_own_templates=description.template is not None)
        spec = ConllSpec(format="conll", supervised=needs.supervised, columns=reading.width - 1, template=[])
        return with_templates(spec, description)

    def continued_spec(self, source: Source, description: Description) -> ConllSpec:
        spec = super().continued_spec(source, description)
        if description.columns is not None:
            return self.with_columns(description.columns, description.label)
        if description.label is not None and description.label.casefold() != (spec.label or "").casefold():
            raise refuse_other_value(LABEL)
        return spec

    def with_columns(self, columns: str, label: str | None = None) -> ConllSpec:
        """The model's columns are found by their names if the file has those, and otherwise by their order."""
        spec, names = self.spec, column_names(columns)
        known = [name for name in names if name != LEFT_OUT]
        if spec.seen and set(spec.seen) <= set(known):
            seen, others = spec.seen, [name for name in known if name not in spec.seen]
            if spec.label in others and label is None:
                label = spec.label
            elif others or label:
                label = roles_among([seen[0], *others], label).label
        elif len(known) == spec.columns and label is None and not {USUAL_LABEL, spec.label} & set(known):
            seen = known
        else:
            seen, label = roles_among(names, label or (spec.label if spec.label in known else None))
        if len(seen) != spec.columns or label in seen:
            wanted = listing(spec.seen) if spec.seen else counted(spec.columns, "column")
            raise UserError(f"COLUMNS (--columns) gives the templates {listing(seen)}, and the model needs {wanted}")
        return replace(spec, names=names, seen=seen, label=label)

    def summary(self) -> str:
        spec = self.spec
        if spec.seen:
            return f"conll, {spec.label} from {listing(spec.seen)}"
        return f"conll, column {spec.columns + 1} from column{' 1' if spec.columns == 1 else f's 1 to {spec.columns}'}"

    def _layouts(self, need_labels: bool) -> list[_Layout]:
        """Lists the layout of the training data; for prediction, also without the label, or with only the inputs."""
        spec = self.spec
        seen = spec.seen or [str(column) for column in range(spec.columns)]
        label = spec.label if spec.names else USUAL_LABEL
        names = spec.names or [*seen, USUAL_LABEL]
        if need_labels and label not in names:
            raise UserError("COLUMNS (--columns) names no label")
        choices = [names] if need_labels else [names, [name for name in names if name != label], seen]
        places = [{name: place for place, name in enumerate(each)} for each in choices]
        return [
            _Layout(len(each), [place_of[name] for name in seen], place_of.get(label or ""))
            for each, place_of in zip(choices, places, strict=True)
        ]

    def dialect(self, source: Source, need_labels: bool) -> ConllDialect:
        from perceptron.data.formats.tokens.conll_head import reading_of, readings_of, token_lines

        readings, layouts = readings_of(source), self._layouts(need_labels)
        usual = readings[0]
        fitting = [
            (reading, layout) for reading in readings for layout in layouts if reading.width in (0, layout.width)
        ]
        if not fitting:
            remedy = "; for a sentence a line, give --format text" if self.spec.columns == 1 and not need_labels else ""
            found = f"{source.name}:{usual.line}: found {usual.width} columns"
            raise UserError(f"{found}; expected {self._expected(need_labels)}{remedy}")
        reading, layout = next((pair for pair in fitting if self._has_known_labels(*pair)), fitting[0])
        may_be_bare_tokens = layouts[-1].width == 1 and not reading.tabs and not source.overrides.separator
        if may_be_bare_tokens and layout.label is not None and not self._may_be_labels(reading, layout):
            reading, layout = reading_of(token_lines(source.head()), tabs=True), layouts[-1]
        # With one column there is no tab to see, and a token may still hold a space.
        tabs = reading.tabs or layout.width == 1
        return ConllDialect(
            tabs=tabs,
            indented=reading.indented,
            width=layout.width,
            seen=layout.seen,
            label=layout.label,
            unlabelled=source.overrides.unlabelled,
        )

    def _has_known_labels(self, reading: Reading, layout: _Layout) -> bool:
        if self.model is None or layout.label is None:
            return False
        return not set(self.model.labels).isdisjoint(reading.column(layout.label))

    def _may_be_labels(self, reading: Reading, layout: _Layout) -> bool:
        """Labels of another corpus, and marks that stand in for labels, repeat. The second words of names do not."""
        assert layout.label is not None
        words = {cell for cell in reading.column(layout.label) if any(map(str.isalpha, cell))}
        return self._has_known_labels(reading, layout) or 2 * len(words) <= len(reading.rows)

    def _expected(self, need_labels: bool) -> str:
        if self.spec.names:
            return f"{','.join(self.spec.names)}{'' if need_labels else ', or those without the label'}; see --columns"
        return f"{self.spec.columns} and then{'' if need_labels else ', optionally,'} the label"

    def framing(self, dialect: ConllDialect) -> Framing:
        return Framing(paragraphs=True, markers=True)

    def parser(self, dialect: ConllDialect) -> ConllParser:
        return ConllParser(self.spec, dialect)
