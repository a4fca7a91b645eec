"""CSV, TSV and Parquet, with a formula that makes features of their columns."""

import re
import warnings
from collections.abc import Iterable, Iterator

from perceptron.core.errors import UserError, counted, listing, warn
from perceptron.core.records import replace
from perceptron.data.building import finished_shard, new_builder
from perceptron.data.description import COLUMNS, FORMULA, WEIGHT, Description, LearnerNeeds
from perceptron.data.formats.reader import Surveyor, TextReader
from perceptron.data.formats.tables import parquet
from perceptron.data.formats.tables.csv_head import TableHead, find_layout
from perceptron.data.formats.tables.formula_tokens import names_in, tokens
from perceptron.data.formats.tables.header import NUMBER, Header, parse_column_names
from perceptron.data.formats.tables.kernels.cells import is_missing_cell
from perceptron.data.formats.tables.kernels.tables import encode
from perceptron.data.formats.tables.known_levels import truth_spellings
from perceptron.data.formats.tables.new_spec import EVERY_COLUMN, spec_of_file
from perceptron.data.formats.tables.partitions import further_cells, partition_names, with_partition
from perceptron.data.formats.tables.rows import CsvRows, TableRows, refuse_nul_bytes
from perceptron.data.formats.tables.survey import TableSurvey, completed_table_spec, survey_table
from perceptron.data.formats.tables.unseen_levels import UnseenLevels
from perceptron.data.io.blocks import Block, whole_records
from perceptron.data.io.dialects import TableDialect
from perceptron.data.io.sources import Source
from perceptron.data.kernels.builder import Builder
from perceptron.data.kernels.records import Framing
from perceptron.data.schema import Vocabulary
from perceptron.data.shard import Shard
from perceptron.data.specs import LEVELS, TableSpec

_TOTALS_ROW = re.compile(rb'(?i)[ ",;|\t]*(grand )?(totals?|sum):?[ "]*[,;|\t]')


class TableReader(TextReader[TableSpec, TableDialect], Surveyor[TableSpec, Block[TableDialect], TableSurvey]):
    options = (FORMULA, COLUMNS, WEIGHT)
    overridable = ("separator", "quote", "decimal", "skip", "header", "row_names", "totals")
    survey_type = TableSurvey

    def __init__(self, spec: TableSpec, model: Vocabulary | None = None) -> None:
        super().__init__(spec, model)
        if model and spec.standard_cells:  # the labels of an estimator's model never came from a file
            self.spec = replace(spec, true_label=_true_label(model.labels))
        self._truths = truth_spellings(spec, model) if model else {}
        self._unseen_levels = UnseenLevels(spec, model, self._truths) if model else None
        self._kept: list[str] = []

    @classmethod
    def new_spec(cls, source: Source, description: Description, needs: LearnerNeeds) -> TableSpec:
        spec = spec_of_file(source, description, needs)
        if source.binary_format == "parquet":
            labels = parquet.first_texts(source, [spec.label]).get(spec.label, []) if spec.label else []
            return replace(spec, true_label=_true_label(labels))
        head = cls(spec)._head(source, need_labels=True)
        labels = head.column(spec.label) if spec.label else []
        return replace(spec, true_label=_true_label(labels), decimal_comma=head.has_decimal_commas() or None)

    def continued_spec(self, source: Source, description: Description) -> TableSpec:
        """New data may have its own header and weights, but its features must be the model's."""
        spec = self.spec
        if description.formula and tokens(description.formula) != tokens(spec.formula or EVERY_COLUMN):
            raise UserError(f"the model to continue from has another FORMULA, {spec.formula!r}; leave it unset")
        spec = replace(spec, given_names=parse_column_names(description.columns) or spec.given_names)
        if description.weight:
            return replace(spec, weight=description.weight.strip("`"))
        if spec.weight and spec.weight not in Header(TableReader(spec).dialect(source, True).names, source.name):
            warn(f"{source.name} has no column {spec.weight}, which weighed the model's rows, so every row weighs 1")
            return replace(spec, weight=None)
        return spec

    def with_columns(self, columns: str) -> TableSpec:
        return replace(self.spec, given_names=parse_column_names(columns))

    def keep(self, names: list[str]) -> None:
        self._kept = names

    def kept_cells(self, block: Block[TableDialect]) -> list[bytes]:
        if not block.record_count:
            return []
        with CsvRows(block).cells(self._kept) as cells:
            return cells.as_fields()

    def shows_dialect(self, lines: list[str]) -> bool:
        if len(set(self.spec.sources())) == 1 and len(lines) > 1 and lines[0].strip():
            return True  # in a table of one column, a blank line is a row
        return sum(bool(line.strip()) for line in lines) > (0 if self.spec.given_names else 1)

    def summary(self) -> str:
        spec = self.spec
        numbers = sum(scaling is not None for scaling in spec.scaling or [])
        both = len(spec.used_as(LEVELS))
        splines = len(spec.used_as("s"))
        categories = len(spec.columns) - numbers - both - splines
        numeric = counted(numbers, "numeric column") + f" ({both:,} with levels too)" * bool(both)
        kinds = [
            (numbers, numeric),
            (splines, counted(splines, "spline")),
            (categories, counted(categories, "category column")),
        ]
        columns = " and ".join(words for count, words in kinds if count)
        if spec.label is None or not spec.supervised:
            return f"table, {columns}"
        label = f"{spec.label_function}({spec.label})" if spec.label_function else spec.label
        if spec.failures:
            label = f"{label} against {spec.failures}, a row for each,"
        if spec.comparison:
            operator, value = spec.comparison
            label += f" {operator} {repr(value).removesuffix('.0')}"
        return f"table, {label} from {columns}"

    def warnings(self) -> list[str]:
        return self._unseen_levels.warnings() if self._unseen_levels else []

    def check_further_file(self, source: Source) -> None:
        spec, text = self.spec, self.spec.formula or "."
        if "." not in tokens(text) or spec.given_names or source.is_empty():
            return
        if source.binary_format == "parquet":
            names, index = parquet.columns(source)[0], parquet.index_columns(source)
        else:
            names, index = self._head(source, need_labels=True).dialect.names, []
        known = Header(list(filter(None, [*spec.sources(), *names_in(text), spec.weight])), source.name)
        header = Header(names + partition_names(source, names), source.name, index)
        if extra := [name for name in header.variables if name not in known]:
            self.dialect(source, need_labels=True)  # which first refuses a file that lacks columns
            raise UserError(
                f"{source.name}: has {listing(extra)}, which the first file lacks, so it is unclear what all the "
                "columns are; name those to use in FORMULA (--formula)"
            )

    def dialect(self, source: Source, need_labels: bool) -> TableDialect:
        spec = self.spec
        if source.is_empty():
            return TableDialect(delimiter=",", quote="double", point=".", names=[], header="", skip=0)
        if source.binary_format == "parquet":
            names, text_columns = parquet.columns(source)
            partition = partition_names(source, names)
            header = Header(names + partition, source.name)
            places = self._places_in_use(header, need_labels)
            dialect = parquet.dialect([names[place] for place in places if place < len(names)])
            label_is_text = (
                spec.label is not None and spec.label in header and header.spelling_of(spec.label) in text_columns
            )
        else:
            head = self._head(source, need_labels)
            dialect = replace(
                head.dialect,
                single_quotes=head.dialect.single_quotes and bool(spec.standard_cells),
                doubts_commas=head.dialect.doubts_commas and bool(spec.standard_cells) and not spec.decimal_comma,
            )
            partition = partition_names(source, dialect.names)
            label_is_text = bool(spec.standard_cells and spec.label and not _are_numbers(head.column(spec.label)))
            header = Header(dialect.names + partition, source.name)
            self._places_in_use(header, need_labels)
        return replace(
            dialect,
            names=dialect.names + partition,
            partition_names=partition,
            labelled=need_labels and spec.supervised,
            weighted=need_labels and spec.weight is not None and spec.weight in header,
            label_is_text=label_is_text,
            answers_every_row=not need_labels,
        )

    def _head(self, source: Source, need_labels: bool) -> TableHead:
        wanted = [name for name in dict.fromkeys(self.spec.sources()) if name not in source.partition]
        return find_layout(source, wanted, self._names_without_header(need_labels))

    def _names_without_header(self, need_labels: bool) -> list[list[str]]:
        """The columns that a file with no header may have: all that the user named, or just those needed now."""
        if not self.spec.given_names:
            return []
        needless = [self.spec.weight] if need_labels else [self.spec.weight, *self.spec.label_columns()]
        return [self.spec.given_names, [name for name in self.spec.given_names if name not in needless]]

    def _places_in_use(self, header: Header, need_labels: bool) -> list[int]:
        """Refuses a header that lacks a column."""
        spec = self.spec
        names = spec.sources() + self._kept
        if need_labels:
            # split-train can do without the label and the weight, but it keeps them.
            if spec.label is not None and (spec.supervised or spec.label in header):
                names += spec.label_columns()
            if spec.weight is not None and spec.weight in header:
                names.append(spec.weight)
        return sorted({header.place_of(name) for name in names})

    def framing(self, dialect: TableDialect) -> Framing:
        # Files that were joined by `cat` repeat the header.
        repeated = dialect.header.encode(errors="surrogateescape").strip() if len(dialect.names) > 1 else b""
        return Framing(ignored=repeated, table=dialect)

    def header(self, dialect: TableDialect) -> bytes:
        if not dialect.header:
            return b""
        return dialect.header.encode(errors="surrogateescape") + further_cells(dialect.partition_names, dialect) + b"\n"

    def blocks(self, source: Source, dialect: TableDialect, block_bytes: int) -> Iterator[Block[TableDialect]]:
        skipped = 0 if source.extent.start else dialect.skip
        if source.binary_format == "parquet":
            chunks = parquet.chunks(source, dialect, block_bytes)
        else:
            chunks = _without_first_lines(source.chunks(block_bytes), skipped)
        first_line, last_with_rows = 1 + source.extent.lines_before + skipped, None
        note_open_quote = source.live.note_open_quote if source.live else None
        for block in whole_records(source.name, dialect, chunks, self.framing(dialect), first_line, note_open_quote):
            if block.record_count:
                last_with_rows = block
            yield with_partition(block, source)
        if last_with_rows and source.extent.end is None and dialect.checks_totals and not dialect.answers_every_row:
            _refuse_totals(last_with_rows)

    def check_text(self, block: Block[TableDialect]) -> None:
        """Bytes that do not decode are a fault only in the columns that are used, so the kernels look for those."""
        refuse_nul_bytes(block)

    def survey(self, blocks: Iterable[Block[TableDialect]]) -> TableSurvey:
        return survey_table(self.spec, map(CsvRows, blocks))

    def completed_spec(self, surveys: Iterable[TableSurvey]) -> TableSpec:
        return completed_table_spec(self.spec, surveys)

    def parse(self, block: Block[TableDialect], builder: Builder) -> None:
        dialect = block.dialect
        self.add_rows(CsvRows(block), builder, dialect.labelled, dialect.weighted)

    def add_rows(self, rows: TableRows, builder: Builder, labelled: bool, weighted: bool = False) -> None:
        """Training always reads the spec's column of weights. Scoring reads it if the rows are `weighted`."""
        if not rows.count:
            return
        labels = self.spec.label_columns() if labelled else []
        weight = self.spec.weight if builder.training or weighted else None
        columns = self.spec.sources() + labels + ([] if weight is None else [weight])
        keeps_na = rows.has_na_labels(self.spec)
        with rows.cells(columns) as cells:
            truths = self._truths if self.spec.standard_cells else None
            encode(self.spec, builder, cells, bool(labels), weight is not None, keeps_na, truths=truths)
            if self._unseen_levels and not builder.training:
                self._unseen_levels.count(rows, cells)

    def shard_to_predict(self, rows: TableRows) -> Shard:
        """Takes rows in memory. Levels that the model does not know are told through Python's `warnings`."""
        assert self._unseen_levels
        builder = new_builder(self.spec, training=False)
        if not rows.count:
            return finished_shard(builder)
        with rows.cells(self.spec.sources()) as cells:
            encode(self.spec, builder, cells, labelled=False, weighted=False, truths=self._truths)
            shard = finished_shard(builder)
            for warning in self._unseen_levels.warnings_of(shard, cells):
                warnings.warn(warning, stacklevel=1)
        return shard


def _true_label(labels: list[str]) -> str | None:
    """The spec's `true_label` for these. Predictions are then spelled as the user's own labels are."""
    first = next((label for label in labels if label.lower() in ("true", "false")), "")
    return "TRUE" if first.isupper() else "True" if first.istitle() else None


def _are_numbers(cells: list[str]) -> bool:
    """Whether all that are not missing are numbers or truths, among which NA is no label even in quotes."""
    filled = [cell for cell in cells if not is_missing_cell(cell)]
    return bool(filled) and all(NUMBER.fullmatch(cell) or cell.lower() in ("true", "false") for cell in filled)


def _refuse_totals(block: Block[TableDialect]) -> None:
    """A spreadsheet's last row may be sums, which would pass for a row with huge values."""
    start = block.starts[-1]
    found = _TOTALS_ROW.match(block.text[start : block.ends[-1]])
    if found and b"\n" + found[0] not in b"\n" + block.text[:start]:  # if earlier rows start so too, it is data
        raise block.error(start, "the last row looks like totals; delete it, or set DIALECT=totals=no (--dialect)")


def _without_first_lines(chunks: Iterable[bytes], count: int) -> Iterator[bytes]:
    for chunk in chunks:
        if count:
            *skipped, rest = chunk.split(b"\n", count)
            count -= len(skipped)
            chunk = b"" if count else rest
        yield chunk
