"""How the values of Arrow columns are spelled as cells, so that Parquet, data frames and CSV give one model."""

import re
from typing import Any

from perceptron.core.errors import UserError

_IN_A_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
# A fraction of a second that is all zeros, or the zeros that end any other.
_NEEDLESS_ZEROS = r"(?:\.0+|(\.\d*[1-9])0+)(\D|$)"
_JSON = "extension<arrow.json"
_UUIDS = ("extension<arrow.uuid", "fixed_size_binary[16]")  # PyArrow's earlier releases read them as the latter


def is_row_numbers(name: str) -> bool:
    """Whether it is the column in which pandas saves a frame's row numbers."""
    return re.fullmatch(r"__index_level_\d+__", name) is not None


def index_columns(schema: Any) -> list[str]:
    """The columns in which pandas saved a frame's index."""
    return [name for name in (schema.pandas_metadata or {}).get("index_columns", []) if isinstance(name, str)]


def holds_text(arrow_type: Any) -> bool:
    return str(arrow_type).startswith(("string", "large_string", "dictionary", _JSON, *_UUIDS))


def category_columns(schema: Any) -> set[str]:
    """The columns of text, and those that were categorical in pandas, which Parquet stores as their values."""
    described = (schema.pandas_metadata or {}).get("columns", [])
    categorical = {column.get("field_name") for column in described if column.get("pandas_type") == "categorical"}
    return {field.name for field in schema if holds_text(field.type) or field.name in categorical}


def refuse_nested(file: str, name: str, arrow_type: Any) -> None:
    if arrow_type.num_fields:
        raise UserError(f"{file}: {name} is {arrow_type}, and a cell must be one value")


def plain(column: Any) -> Any:
    """The column as numbers, truths, dates or text, which Arrow can spell."""
    import pyarrow as pa

    if pa.types.is_dictionary(column.type):
        value_type = column.type.value_type
        if pa.types.is_string_view(value_type):  # which Arrow cannot look up
            value_type = pa.string()
            column = column.cast(pa.dictionary(column.type.index_type, value_type))
        column = column.cast(value_type)
    if str(column.type).startswith(_UUIDS):
        from uuid import UUID

        return pa.array([raw and str(UUID(bytes=raw)) for raw in column.cast(pa.binary(16)).to_pylist()], pa.string())
    if str(column.type).startswith(_JSON) or pa.types.is_string_view(column.type):
        return column.cast(pa.string())
    return _without_unit(column)


def _without_unit(column: Any) -> Any:
    """The same times give the same cells, whichever unit a program stored them in. A duration is in seconds."""
    import pyarrow as pa

    if not hasattr(column.type, "unit"):
        return column
    from pyarrow import compute

    if pa.types.is_duration(column.type):
        counts = column.cast(pa.int64()).cast(pa.float64(), safe=False)
        return compute.divide(counts, _IN_A_SECOND[column.type.unit])
    return compute.replace_substring_regex(column.cast(pa.string()), _NEEDLESS_ZEROS, r"\1\2")
