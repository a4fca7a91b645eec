"""CSV, TSV and Parquet, with a formula that makes features of their columns."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator

from perceptron import extras
from perceptron.errors import BadRecord, UserError, listing
from perceptron.features import formula
from perceptron.formats.blocks import NOT_TEXT, Block, frame
from perceptron.formats.layout import Names, find_layout
from perceptron.formats.reader import Reader
from perceptron.formats.sources import Source
from perceptron.kernels.builder import Builder
from perceptron.kernels.records import Framing
from perceptron.kernels.tables import Encoder
from perceptron.store import Bundle, Meta


def column_list(text: str | None) -> list[str] | None:
    """COLUMNS: names between commas, or between spaces if there is no comma."""
    if text is None:
        return None
    return [name.strip().strip("`") for name in next(csv.reader([text]))] if "," in text else text.split()


class Table(Reader):
    """The spec has the `columns` that features use, and `terms` that index them.

    Once surveyed, it also has each column's `scaling`: [mean, scale] for numbers, and None for categories.
    """

    settings = ("formula", "columns", "weight")

    def __init__(self, spec: Meta) -> None:
        extras.require("tables")
        super().__init__(spec)

    @classmethod
    def describe(cls, source: Source, settings: Meta) -> Meta:
        extras.require("tables")
        text, given_names = settings.get("formula"), column_list(settings.get("columns"))
        if source.binary_format == "parquet":
            from perceptron.formats.cells import parquet_columns

            holds_text = parquet_columns(source)
            names = Names([*holds_text])
        else:
            wanted = given_names or formula.names_in(text or "")
            holds_text, names = {}, Names(find_layout(source, wanted, [given_names] if given_names else [])["names"])
        if text is None and settings["supervised"]:
            raise UserError(
                f"{source.name}: a table needs FORMULA (--formula), such as 'label ~ .'; "
                f"its columns are {listing(names.names, 30)}"
            )

        def column(name: str) -> str:
            return names.names[names.place(name, source.name)]

        weight = settings.get("weight") and column(settings["weight"].strip("`"))
        parsed = formula.parse(text or "~ .", column, [name for name in names.names if name not in ("", weight)])
        if parsed.label is None and settings["supervised"]:
            raise UserError(f"FORMULA (--formula) {text!r}: this learner needs a label before the ~")
        if not (given_names or holds_text or formula.names_in(text or "")) and names.are_data():
            raise UserError(f"{source.name}: its first row has numbers; name the columns with COLUMNS (--columns)")
        used = dict.fromkeys(name for term in parsed.terms for name in term)
        places = {column(name): place for place, name in enumerate(used)}
        categories = [name for name in places if name in parsed.categories or holds_text.get(name)]
        spec = {"label": parsed.label, "comparison": parsed.comparison and [*parsed.comparison], "weight": weight}
        spec |= {"columns": [*places], "terms": [[places[name] for name in term] for term in parsed.terms]}
        spec |= {"formula": text, "given_names": given_names, "categories": categories}
        return spec | {"standardised": settings["standardised"]}

    def continued(self, source: Source, settings: Meta) -> Reader:
        """New data may have its own header and weights, but its features must be the model's."""
        spec = self.spec | {"weight": settings.get("weight") or self.spec["weight"]}
        spec["given_names"] = column_list(settings.get("columns")) or spec["given_names"]
        if (text := settings.get("formula")) and text.split() != (spec["formula"] or "").split():
            raise UserError(f"the model to continue from has another FORMULA, {spec['formula']!r}; leave it unset")
        return Table(spec)

    def dialect(self, source: Source, need_labels: bool) -> Meta:
        label, weight, columns = self.spec["label"], self.spec["weight"], self.spec["columns"]
        if source.binary_format == "parquet":
            from perceptron.formats.cells import parquet_columns

            dialect: Meta = {"delimiter": ",", "point": ".", "skip": 0, "names": [*parquet_columns(source)]}
        elif source.is_empty():
            return {"delimiter": ",", "point": ".", "skip": 0, "names": [], "header": ""}
        else:
            given = self.spec["given_names"]
            headless = (
                [[name for name in given if name not in absent] for absent in [(), (label,), (label, weight)]]
                if given
                else []
            )
            dialect = find_layout(source, columns, headless)
        names = Names(dialect["names"])
        needed = [*columns, *([label] if label and need_labels and self.spec["supervised"] else [])]
        needed += [name for name in (label, weight) if name in names and name not in needed[-1:]]
        used = [names.names[names.place(name, source.name)] for name in needed]
        if source.binary_format == "parquet":
            dialect["names"], header = ["", *dict.fromkeys(used)], io.StringIO()
            csv.writer(header, lineterminator="").writerow(dialect["names"])
            dialect["header"] = header.getvalue()
        return dialect

    def framing(self, dialect: Meta) -> Framing:
        # Files that were joined by `cat` repeat the header.
        repeated = self.header(dialect).strip() if len(dialect["names"]) > 1 else b""
        return Framing(ignored=repeated, delimiter=dialect["delimiter"].encode())

    def header(self, dialect: Meta) -> bytes:
        return dialect["header"].encode(errors="surrogateescape") + b"\n" * bool(dialect["header"])

    def blocks(self, source: Source, dialect: Meta, chunk_bytes: int) -> Iterator[Block]:
        if source.binary_format == "parquet":
            from perceptron.formats.cells import parquet_chunks

            chunks = parquet_chunks(source, dialect["names"][1:])
        else:
            chunks = _without_lines(source.chunks(chunk_bytes), dialect["skip"])
        return frame(source.name, dialect, chunks, self.framing(dialect), 1 + dialect["skip"])

    def check_text(self, block: Block) -> None:
        """Bytes that do not decode are a fault only in the columns that are used."""
        if (at := bytes(block.text).find(0)) >= 0:
            raise block.error(at, NOT_TEXT)

    @property
    def needs_survey(self) -> bool:
        return "scaling" not in self.spec

    def survey(self, blocks: Iterable[Block]) -> Bundle:
        from perceptron.formats.cells import read_cells
        from perceptron.formats.survey import pooled, survey_block

        columns = self.spec["columns"]

        def survey_of(block: Block) -> Bundle:
            self.check_text(block)
            return survey_block(block, read_cells(block, _places(block, columns)), len(columns))

        unknown = len(self.spec["categories"]) < len(columns)
        return pooled((survey_of(block) for block in (blocks if unknown else []) if len(block.starts)), len(columns))

    def surveyed(self, surveys: Iterable[Bundle]) -> Reader:
        from perceptron.formats.survey import pooled, scalings

        columns, categories = self.spec["columns"], set(self.spec["categories"])
        scaling = scalings(pooled(surveys, len(columns)), columns, categories, self.spec["standardised"])
        return Table(self.spec | {"scaling": scaling})

    def parse(self, block: Block, builder: Builder) -> None:
        from perceptron.formats.cells import read_cells

        self.check_text(block)
        if not len(block.starts):
            return
        labelled = builder.supervised and self.spec["label"] in Names(block.dialect["names"])
        weighted = builder.training and bool(self.spec["weight"])
        names = self.spec["columns"] + [self.spec["label"]] * labelled + [self.spec["weight"]] * weighted
        try:
            Encoder(self.spec).encode(
                builder, read_cells(block, _places(block, names)), block.starts, labelled, weighted
            )
        except BadRecord as bad:
            raise block.error(bad.offset, str(bad)) from None


def _places(block: Block, wanted: list[str]) -> list[int]:
    names = Names(block.dialect["names"])
    return [names.place(name, block.name) for name in wanted]


def _without_lines(chunks: Iterable[bytes], count: int) -> Iterator[bytes]:
    for chunk in chunks:
        *skipped, rest = chunk.split(b"\n", count)
        count -= len(skipped)
        yield b"" if count else rest
