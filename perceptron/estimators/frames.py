"""A data frame as the shards to train on."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from perceptron.core.records import replace
from perceptron.core.threads import Map
from perceptron.data.building import finished_shard, new_builder
from perceptron.data.description import Description, LearnerNeeds
from perceptron.data.formats.tables.arrow import holds_text
from perceptron.data.formats.tables.arrow_rows import ArrowRows, TextColumns
from perceptron.data.formats.tables.formula_tokens import names_in
from perceptron.data.formats.tables.frames import FRAME, Frame
from perceptron.data.formats.tables.header import Header
from perceptron.data.formats.tables.new_spec import table_spec
from perceptron.data.formats.tables.reader import TableReader
from perceptron.data.formats.tables.survey import completed_table_spec, survey_table
from perceptron.data.shard import Shard
from perceptron.data.specs import TableSpec
from perceptron.models.model import Model

_WEIGHTS = "\0sample_weight"  # a name that no column has


def spec_of_formula(X: Any, formula: str, needs: LearnerNeeds) -> TableSpec:
    """The frame may lack the label, since y can give that."""
    frame = Frame.of(X)
    header, before = frame.header, formula.partition("~")[0]
    if absent := [name for name in names_in(before)[:1] if name not in header]:
        header = Header([*header.variables, *absent], FRAME)
    text_columns = {name for name, column in frame.columns(frame.header.variables).items() if holds_text(column.type)}
    return table_spec(
        header, text_columns, Description(formula=formula), replace(needs, supervised=bool(before.strip()))
    )


def labels_in(X: Any, column: str) -> NDArray[Any]:
    return np.asarray(Frame.of(X).columns([column])[column].to_pylist())


def continuing_shards(X: Any, rows_of_shards: list[NDArray[np.intp]], model: Model, parallel_map: Map) -> list[Shard]:
    """With the model's own scales and bins."""
    assert isinstance(model.input, TableSpec)
    reader = TableReader(replace(model.input, supervised=False, weight=None), model)
    text = TextColumns(FRAME, Frame.of(X).columns(dict.fromkeys(model.input.sources())))
    return list(parallel_map(lambda rows: _unlabelled_shard(reader, ArrowRows(text, rows)), rows_of_shards))


def training_shards(
    X: Any,
    rows_of_shards: list[NDArray[np.intp]],
    needs: LearnerNeeds,
    parallel_map: Map,
    loaded: TableSpec | None = None,
    weights: NDArray[np.float64] | None = None,
) -> tuple[TableSpec, list[Shard]]:
    """Reads the frame as `make` would from Parquet, with the formula of a `loaded` spec or else `~ .`.

    The shards have no labels. The rows' `weights` count in the scales and bins.
    """
    frame = Frame.of(X)
    columns = frame.columns(dict.fromkeys(loaded.sources()) if loaded else frame.header.variables)
    if loaded:
        spec = replace(loaded, scaling=None, label_offset=None, label_digits=None, standard_cells=True)
        spec = replace(spec, numbers=needs.numbers, intercept=needs.intercept)
    else:
        text_columns = {name for name, column in columns.items() if holds_text(column.type)}
        spec = table_spec(frame.header, text_columns, Description(), replace(needs, supervised=False))
    to_read = replace(spec, supervised=False, weight=None if weights is None else _WEIGHTS)
    text = TextColumns(FRAME, columns if weights is None else columns | {_WEIGHTS: pa.array(weights)})
    parts = [ArrowRows(text, rows) for rows in rows_of_shards]
    to_read = completed_table_spec(to_read, parallel_map(lambda rows: survey_table(to_read, [rows]), parts))
    reader = TableReader(to_read)
    shards = list(parallel_map(lambda rows: _unlabelled_shard(reader, rows), parts))
    return replace(to_read, weight=spec.weight), shards


def _unlabelled_shard(reader: TableReader, rows: ArrowRows) -> Shard:
    builder = new_builder(reader.spec, training=True)
    reader.add_rows(rows, builder, labelled=False)
    return finished_shard(builder)
