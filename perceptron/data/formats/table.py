"""CSV, TSV and Parquet, with a formula that makes features of their columns."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from perceptron.core.errors import BadRecord, UserError, listing, warn
from perceptron.core.kernels.buffers import array_of
from perceptron.core.store import Bundle, Meta
from perceptron.data.features import formula
from perceptron.data.formats import parquet
from perceptron.data.formats.blocks import NOT_TEXT, UNDECODABLE, Block, frame
from perceptron.data.formats.layout import Names, find_layout
from perceptron.data.formats.reader import Reader
from perceptron.data.formats.sources import Source
from perceptron.data.formats.survey import Survey, style_of
from perceptron.data.kernels.builder import Builder
from perceptron.data.kernels.cells import Cells, Undecodable
from perceptron.data.kernels.records import Framing
from perceptron.data.kernels.tables import encode


def column_list(text: str | None) -> list[str] | None:
    """COLUMNS: names between commas, or between spaces if there is no comma."""
    if text is None:
        return None
    names = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True)) if "," in text else text.split()
    return [name.strip().strip("`") for name in names]


class Table(Reader):
    """The spec has the `columns` that features use, and `terms` that index them.

    Once surveyed, it also has each column's `scaling`: [mean, scale] for numbers, and None for categories,
    and the style of each column of `dates`.
    """

    settings = ("formula", "columns", "weight")

    def __init__(self, spec: Meta) -> None:
        super().__init__(spec)
        self._places: dict[object, memoryview] = {}  # finding them for each block would be most of a wide table's time
        self._dates_to_check = dict(spec.get("dates", {}))

    @classmethod
    def describe(cls, source: Source, settings: Meta) -> Meta:
        text, given_names = settings.get("formula"), column_list(settings.get("columns"))
        if source.binary_format == "parquet":
            header, texts = parquet.columns(source)
        else:
            wanted = given_names or formula.names_in(text or "")
            header, texts = find_layout(source, wanted, [given_names] if given_names else [])["names"], set()
            if not wanted and Names(header).are_data():
                raise UserError(f"{source.name}: its first row has numbers; name the columns with COLUMNS (--columns)")
        if text is None and settings["supervised"]:
            raise UserError(
                f"{source.name}: a table needs FORMULA (--formula), such as 'label ~ .'; "
                f"its columns are {listing(header, 30)}"
            )
        names = Names(header)

        def column(name: str) -> str:
            return header[names.place(name, source.name)]

        weight = column(settings["weight"].strip("`")) if settings.get("weight") else None
        parsed = formula.parse(text or "~ .", column, [name for name in header if name not in ("", weight)])
        if parsed.label is None and settings["supervised"]:
            raise UserError(f"FORMULA (--formula) {text!r}: this learner needs a label before the ~")
        used = dict.fromkeys(name for term in parsed.terms for name in term)
        places = {column(name): place for place, name in enumerate(used)}
        spec = {
            "formula": text,
            "given_names": given_names,
            "label": parsed.label,
            "comparison": parsed.comparison and [*parsed.comparison],
            "weight": weight,
            "columns": [*places],
            "terms": [[places[name] for name in term] for term in parsed.terms],
            "categories": (categories := [name for name in places if name in parsed.categories or name in texts]),
            "numbers": settings["numbers"],
        }
        return spec | {"scaling": [None] * len(places)} if len(categories) == len(places) else spec

    def continued(self, source: Source, settings: Meta) -> Reader:
        """New data may have its own header and weights, but its features must be the model's."""
        if (text := settings.get("formula")) and formula.tokens(text) != formula.tokens(self.spec["formula"] or "~ ."):
            raise UserError(f"the model to continue from has another FORMULA, {self.spec['formula']!r}; leave it unset")
        given = {
            "weight": (settings.get("weight") or "").strip("`"),
            "given_names": column_list(settings.get("columns")),
        }
        spec: Meta = self.spec | {name: value for name, value in given.items() if value}
        inherited = None if given["weight"] or source.is_empty() else spec["weight"]
        if inherited and inherited not in Names(Table(spec).dialect(source, True)["names"]):
            warn(f"{source.name} has no column {inherited}, which weighed the model's rows, so every row weighs 1")
            spec["weight"] = None
        return Table(spec)

    def dialect(self, source: Source, need_labels: bool) -> Meta:
        label, weight, columns = self.spec["label"], self.spec["weight"], self.spec["columns"]
        if source.is_empty():
            return {"delimiter": ",", "point": ".", "skip": 0, "names": [], "header": "", "labelled": False}
        if source.binary_format == "parquet":
            layout: Meta = {"names": parquet.columns(source)[0]}
        else:
            given, needless = self.spec["given_names"], (weight, None if need_labels else label)
            headless = [given, [name for name in given if name not in needless]] if given else []
            layout = find_layout(source, columns, headless)
        names, labelled = Names(layout["names"]), need_labels and self.spec["supervised"]
        # split-train needs no label and no weight, but it keeps them.
        kept = [name for name in (label, weight) if need_labels and name in names]
        places = [names.place(name, source.name) for name in columns + [label] * labelled + kept]
        if source.binary_format == "parquet":
            layout = parquet.layout([layout["names"][place] for place in sorted(set(places))])
        return layout | {"labelled": labelled}

    def framing(self, dialect: Meta) -> Framing:
        # Files that were joined by `cat` repeat the header.
        repeated = self.header(dialect).strip() if len(dialect["names"]) > 1 else b""
        return Framing(ignored=repeated, delimiter=dialect["delimiter"].encode())

    def header(self, dialect: Meta) -> bytes:
        return dialect["header"].encode(errors="surrogateescape") + b"\n" * bool(dialect["header"])

    def blocks(self, source: Source, dialect: Meta, chunk_bytes: int) -> Iterator[Block]:
        if source.binary_format == "parquet":
            chunks = parquet.chunks(source, dialect, chunk_bytes)
        else:
            chunks = _without_lines(source.chunks(chunk_bytes), dialect["skip"])
        last = None
        for block in frame(source.name, dialect, chunks, self.framing(dialect), 1 + dialect["skip"]):
            last = block if len(block.starts) else last
            yield block
        if last:
            _check_for_totals(last)

    def check_text(self, block: Block) -> None:
        """Bytes that do not decode are a fault only in the columns that are used."""
        if (at := bytes(block.text).find(0)) >= 0:
            raise block.error(at, NOT_TEXT)

    @property
    def needs_survey(self) -> bool:
        return "scaling" not in self.spec

    def survey(self, blocks: Iterable[Block]) -> Bundle:
        survey = Survey(self.spec["columns"])
        for block in blocks:
            if len(block.starts):
                with self._cells(block) as cells:
                    survey.count(block, cells)
        return survey.bundle()

    def surveyed(self, surveys: Iterable[Bundle]) -> Reader:
        whole = Survey(self.spec["columns"])
        for survey in surveys:
            whole.pool(survey)
        scaling = whole.scaling(set(self.spec["categories"]), self.spec["numbers"])
        return Table(self.spec | {"scaling": scaling, "dates": whole.date_styles()})

    def parse(self, block: Block, builder: Builder) -> None:
        labelled, weighted = block.dialect["labelled"], builder.training and bool(self.spec["weight"])
        if len(block.starts):
            with self._cells(block, *[self.spec["label"]] * labelled, *[self.spec["weight"]] * weighted) as cells:
                encode(self.spec, builder, cells, labelled, weighted)
                if not builder.training:
                    self._check_dates(block, cells)

    def _check_dates(self, block: Block, cells: Cells) -> None:
        """Dates are levels, so in another style all of them would be unknown, and count for nothing."""
        for name, style in self._dates_to_check.copy().items():
            dates = cells.sample(self.spec["columns"].index(name), 20)
            # Blocks are read by several threads, and one of them is to warn.
            if dates and style not in map(style_of, dates.values()) and self._dates_to_check.pop(name, None):
                row, date = min(dates.items())
                cause = f"{name} is {date}, but the model knows its dates only in the style {style}"
                warn(str(block.error(block.starts[row], cause)))

    @contextmanager
    def _cells(self, block: Block, *others: str) -> Iterator[Cells]:
        """Those of the spec's columns, and then of the others. A fault in them gets its file and line."""
        self.check_text(block)
        header, delimiter, point = (block.dialect[name] for name in ("names", "delimiter", "point"))
        if (key := (others, *header)) not in self._places:
            names, wanted = Names(header), [*self.spec["columns"], *others]
            self._places[key] = array_of("I", [names.place(name, block.name) for name in wanted])
        try:
            yield Cells(block.text, block.starts, block.ends, self._places[key], len(header), delimiter, point)
        except BadRecord as bad:
            raise block.error(bad.offset, UNDECODABLE if isinstance(bad, Undecodable) else str(bad)) from None


def _check_for_totals(block: Block) -> None:
    """A spreadsheet's last row may be sums, which would pass for a row with huge values."""
    start = block.starts[-1]
    found = re.match(rb'(?i)[ ",;|\t]*(grand )?(totals?|sum):?[ "]*[,;|\t]', block.text[start : block.ends[-1]])
    if found and b"\n" + found[0] not in b"\n" + block.text[:start]:
        raise block.error(start, "the last row looks like totals; delete it, or move it up if it is data")


def _without_lines(chunks: Iterable[bytes], count: int) -> Iterator[bytes]:
    for chunk in chunks:
        if count:
            *skipped, rest = chunk.split(b"\n", count)
            count -= len(skipped)
            chunk = b"" if count else rest
        yield chunk
