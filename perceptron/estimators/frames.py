"""A data frame as the shards to train on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from perceptron.core.records import replace
from perceptron.core.threads import Map
from perceptron.data.formats import Description, Needs
from perceptron.data.formats.arrow import holds_text
from perceptron.data.formats.arrow_rows import ArrowRows, TextColumns
from perceptron.data.formats.header import Header
from perceptron.data.formats.survey import completed_table_spec, survey_table
from perceptron.data.formats.table import TableReader
from perceptron.data.formats.table_spec import table_spec
from perceptron.data.shard import Shard
from perceptron.data.specs import TableSpec
from perceptron.serving.frames import FRAME, columns_of_frame, unlabelled_shard, without_dictionary


def training_shards(
    frame: Any, rows_of_shards: list[NDArray[np.intp]], needs: Needs, parallel_map: Map
) -> tuple[TableSpec, list[Shard]]:
    """As `make` would read the frame from Parquet, with the formula `~ .`. The shards have no labels."""
    names, columns = columns_of_frame(frame)
    header = Header(names, FRAME)
    text_columns = {name for name, column in zip(names, columns, strict=True) if holds_text(column.type)}
    spec = table_spec(header, text_columns, Description(), replace(needs, supervised=False))
    text = TextColumns(FRAME, {name: without_dictionary(columns[header.place_of(name)]) for name in spec.columns})
    parts = [ArrowRows(text, rows) for rows in rows_of_shards]
    spec = completed_table_spec(spec, parallel_map(lambda rows: survey_table(spec, [rows]), parts))
    reader = TableReader(spec)
    return spec, list(parallel_map(lambda rows: unlabelled_shard(reader, rows, training=True), parts))
