"""CSV, TSV and Parquet, with a formula that makes features of their columns."""

import re
from collections.abc import Iterable, Iterator

from perceptron.core.errors import UserError, listing, warn
from perceptron.core.records import replace
from perceptron.data.features import formula
from perceptron.data.formats import COLUMNS, FORMULA, WEIGHT, Description, Needs, parquet
from perceptron.data.formats.blocks import Block, whole_records
from perceptron.data.formats.dialects import TableDialect
from perceptron.data.formats.header import Header, parse_column_names
from perceptron.data.formats.layout import find_layout
from perceptron.data.formats.reader import Surveyor, TextReader
from perceptron.data.formats.sources import Source
from perceptron.data.formats.survey import TableSurvey, completed_table_spec, date_style, survey_table
from perceptron.data.formats.table_rows import CsvRows, TableRows, refuse_nul_bytes
from perceptron.data.kernels.builder import Builder
from perceptron.data.kernels.cells import Cells
from perceptron.data.kernels.records import Framing
from perceptron.data.kernels.tables import encode
from perceptron.data.specs import TableSpec

_EVERY_COLUMN = "~ ."
_DATES_LOOKED_AT = 20  # in each block
_TOTALS_ROW = re.compile(rb'(?i)[ ",;|\t]*(grand )?(totals?|sum):?[ "]*[,;|\t]')


def table_spec(header: Header, text_columns: set[str], description: Description, needs: Needs) -> TableSpec:
    """`text_columns` are those that the file declares to hold text, which makes them categories."""
    if description.formula is None and needs.supervised:
        raise UserError(
            f"{header.file}: a table needs FORMULA (--formula), such as 'label ~ .'; "
            f"its columns are {listing(header.names, 30)}"
        )
    weight = header.spelling_of(description.weight.strip("`")) if description.weight else None
    every_column = [name for name in header.names if name not in ("", weight)]
    parsed = formula.parse(description.formula or _EVERY_COLUMN, header.spelling_of, every_column)
    if parsed.label is None and needs.supervised:
        raise UserError(f"FORMULA (--formula) {description.formula!r}: this learner needs a label before the ~")
    used = dict.fromkeys(name for term in parsed.terms for name in term)
    columns = [header.spelling_of(name) for name in used]  # which refuses a name that the header has twice
    positions = {name: position for position, name in enumerate(columns)}
    categories = [name for name in columns if name in parsed.categories or name in text_columns]
    return TableSpec(
        format="table",
        supervised=needs.supervised,
        formula=description.formula,
        given_names=parse_column_names(description.columns),
        weight=weight,
        label=parsed.label,
        comparison=parsed.comparison,
        columns=columns,
        terms=[[positions[name] for name in term] for term in parsed.terms],
        categories=categories,
        numbers=needs.numbers,
        scaling=[None] * len(columns) if categories == columns else None,  # with no numbers, it needs no survey
    )


class TableReader(TextReader[TableSpec, TableDialect], Surveyor[TableSpec, Block[TableDialect], TableSurvey]):
    options = (FORMULA, COLUMNS, WEIGHT)
    survey_type = TableSurvey

    def __init__(self, spec: TableSpec) -> None:
        super().__init__(spec)
        self._dates_to_check = dict(spec.dates or {})

    @classmethod
    def new_spec(cls, source: Source, description: Description, needs: Needs) -> TableSpec:
        if source.binary_format == "parquet":
            names, text_columns = parquet.columns(source)
            return table_spec(Header(names, source.name), text_columns, description, needs)
        given_names = parse_column_names(description.columns)
        wanted = given_names or formula.names_in(description.formula or "")
        header = Header(find_layout(source, wanted, [given_names] if given_names else []).names, source.name)
        if not wanted and header.looks_like_data():
            raise UserError(f"{source.name}: its first row has numbers; name the columns with COLUMNS (--columns)")
        return table_spec(header, set(), description, needs)

    def continued_spec(self, source: Source, description: Description) -> TableSpec:
        """New data may have its own header and weights, but its features must be the model's."""
        spec = self.spec
        if description.formula and formula.tokens(description.formula) != formula.tokens(spec.formula or _EVERY_COLUMN):
            raise UserError(f"the model to continue from has another FORMULA, {spec.formula!r}; leave it unset")
        spec = replace(spec, given_names=parse_column_names(description.columns) or spec.given_names)
        if description.weight:
            return replace(spec, weight=description.weight.strip("`"))
        if spec.weight and spec.weight not in Header(TableReader(spec).dialect(source, True).names, source.name):
            warn(f"{source.name} has no column {spec.weight}, which weighed the model's rows, so every row weighs 1")
            return replace(spec, weight=None)
        return spec

    def dialect(self, source: Source, need_labels: bool) -> TableDialect:
        spec = self.spec
        if source.is_empty():
            return TableDialect(delimiter=",", point=".", names=[], header="", skip=0, labelled=False)
        labelled = need_labels and spec.supervised
        if source.binary_format == "parquet":
            names, _ = parquet.columns(source)
            places = self._places_in_use(Header(names, source.name), need_labels)
            return parquet.dialect([names[place] for place in places], labelled)
        layout = find_layout(source, spec.columns, self._names_without_header(need_labels))
        self._places_in_use(Header(layout.names, source.name), need_labels)
        return replace(layout, labelled=labelled)

    def _names_without_header(self, need_labels: bool) -> list[list[str]]:
        """The columns that a file with no header may have: all that the user named, or just those needed now."""
        if not self.spec.given_names:
            return []
        needless = [self.spec.weight] if need_labels else [self.spec.weight, self.spec.label]
        return [self.spec.given_names, [name for name in self.spec.given_names if name not in needless]]

    def _places_in_use(self, header: Header, need_labels: bool) -> list[int]:
        """Refuses a header that lacks a column."""
        spec = self.spec
        names = list(spec.columns)
        if need_labels:
            # split-train can do without the label and the weight, but it keeps them.
            if spec.label is not None and (spec.supervised or spec.label in header):
                names.append(spec.label)
            if spec.weight is not None and spec.weight in header:
                names.append(spec.weight)
        return sorted({header.place_of(name) for name in names})

    def framing(self, dialect: TableDialect) -> Framing:
        # Files that were joined by `cat` repeat the header.
        repeated = self.header(dialect).strip() if len(dialect.names) > 1 else b""
        return Framing(ignored=repeated, delimiter=dialect.delimiter.encode())

    def header(self, dialect: TableDialect) -> bytes:
        return f"{dialect.header}\n".encode(errors="surrogateescape") if dialect.header else b""

    def blocks(self, source: Source, dialect: TableDialect, block_bytes: int) -> Iterator[Block[TableDialect]]:
        skipped = 0 if source.extent.start else dialect.skip
        if source.binary_format == "parquet":
            chunks = parquet.chunks(source, dialect, block_bytes)
        else:
            chunks = _without_first_lines(source.chunks(block_bytes), skipped)
        first_line, last_with_rows = 1 + source.extent.lines_before + skipped, None
        for block in whole_records(source.name, dialect, chunks, self.framing(dialect), first_line):
            if block.record_count:
                last_with_rows = block
            yield block
        if last_with_rows and source.extent.end is None:
            _refuse_totals(last_with_rows)

    def check_text(self, block: Block[TableDialect]) -> None:
        """Bytes that do not decode are a fault only in the columns that are used, so the kernels look for those."""
        refuse_nul_bytes(block)

    def survey(self, blocks: Iterable[Block[TableDialect]]) -> TableSurvey:
        return survey_table(self.spec, map(CsvRows, blocks))

    def completed_spec(self, surveys: Iterable[TableSurvey]) -> TableSpec:
        return completed_table_spec(self.spec, surveys)

    def parse(self, block: Block[TableDialect], builder: Builder) -> None:
        self.add_rows(CsvRows(block), builder, block.dialect.labelled)

    def add_rows(self, rows: TableRows, builder: Builder, labelled: bool) -> None:
        if not rows.count:
            return
        label = self.spec.label if labelled else None
        weight = self.spec.weight if builder.training else None
        columns = self.spec.columns + [name for name in (label, weight) if name is not None]
        with rows.cells(columns) as cells:
            encode(self.spec, builder, cells, label is not None, weight is not None)
            if not builder.training:
                self._check_dates(rows, cells)

    def _check_dates(self, rows: TableRows, cells: Cells) -> None:
        """Dates are levels of a category. In another style all of them would be unknown, and count for nothing."""
        for name, style in self._dates_to_check.copy().items():
            dates = cells.sample(self.spec.columns.index(name), _DATES_LOOKED_AT)
            if not dates or style in map(date_style, dates.values()):
                continue
            if self._dates_to_check.pop(name, None):  # several threads read blocks, and only one is to warn
                row, date = min(dates.items())
                cause = f"{name} is {date}, but the model knows its dates only in the style {style}"
                warn(f"{rows.place_of(row)}: {cause}")


def _refuse_totals(block: Block[TableDialect]) -> None:
    """A spreadsheet's last row may be sums, which would pass for a row with huge values."""
    start = block.starts[-1]
    found = _TOTALS_ROW.match(block.text[start : block.ends[-1]])
    if found and b"\n" + found[0] not in b"\n" + block.text[:start]:  # if earlier rows start so too, it is data
        raise block.error(start, "the last row looks like totals; delete it, or move it up if it is data")


def _without_first_lines(chunks: Iterable[bytes], count: int) -> Iterator[bytes]:
    for chunk in chunks:
        if count:
            *skipped, rest = chunk.split(b"\n", count)
            count -= len(skipped)
            chunk = b"" if count else rest
        yield chunk
