"""A data frame as the shards to train on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from perceptron.core.records import replace
from perceptron.core.threads import Map
from perceptron.data.building import finished_shard, new_builder
from perceptron.data.formats import Description, Needs
from perceptron.data.formats.arrow import holds_text
from perceptron.data.formats.arrow_rows import ArrowRows, TextColumns
from perceptron.data.formats.frames import FRAME, Frame
from perceptron.data.formats.survey import completed_table_spec, survey_table
from perceptron.data.formats.table import TableReader
from perceptron.data.formats.table_spec import table_spec
from perceptron.data.shard import Shard
from perceptron.data.specs import TableSpec


def training_shards(
    X: Any, rows_of_shards: list[NDArray[np.intp]], needs: Needs, parallel_map: Map
) -> tuple[TableSpec, list[Shard]]:
    """As `make` would read the frame from Parquet, with the formula `~ .`. The shards have no labels."""
    frame = Frame.of(X)
    columns = frame.columns(frame.header.variables)
    text_columns = {name for name, column in columns.items() if holds_text(column.type)}
    spec = table_spec(frame.header, text_columns, Description(), replace(needs, supervised=False))
    text = TextColumns(FRAME, columns)
    parts = [ArrowRows(text, rows) for rows in rows_of_shards]
    spec = completed_table_spec(spec, parallel_map(lambda rows: survey_table(spec, [rows]), parts))
    reader = TableReader(spec)
    return spec, list(parallel_map(lambda rows: _unlabelled_shard(reader, rows), parts))


def _unlabelled_shard(reader: TableReader, rows: ArrowRows) -> Shard:
    builder = new_builder(reader.spec, training=True)
    reader.add_rows(rows, builder, labelled=False)
    return finished_shard(builder)
