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
from perceptron.data.formats.tables.frames import FRAME, Frame
from perceptron.data.formats.tables.new_spec import table_spec
from perceptron.data.formats.tables.reader import TableReader
from perceptron.data.formats.tables.survey import completed_table_spec, survey_table
from perceptron.data.shard import Shard
from perceptron.data.specs import TableSpec

_WEIGHTS = "\0sample_weight"  # a name that no column has


def training_shards(
    X: Any,
    rows_of_shards: list[NDArray[np.intp]],
    needs: LearnerNeeds,
    parallel_map: Map,
    loaded: TableSpec | None = None,
    weights: NDArray[np.float64] | None = None,
) -> tuple[TableSpec, list[Shard]]:
    """Reads the frame as `make` would from Parquet, with the formula of a `loaded` model or else `~ .`.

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
