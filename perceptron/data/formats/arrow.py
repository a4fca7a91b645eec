"""How the values of Arrow columns are spelled as cells, so that Parquet, data frames and CSV give one model."""

import re
from typing import Any

from perceptron.core.errors import UserError

_IN_A_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
# A fraction of a second that is all zeros, or the zeros that end any other.
_NEEDLESS_ZEROS = r"(?:\.0+|(\.\d*[1-9])0+)(\D|$)"


def is_row_numbers(name: str) -> bool:
    """Whether it is the column in which pandas saves a frame's row numbers."""
    return re.fullmatch(r"__index_level_\d+__", name) is not None


def index_columns(schema: Any) -> list[str]:
    """The columns in which pandas saved a frame's index."""
    return [name for name in (schema.pandas_metadata or {}).get("index_columns", []) if isinstance(name, str)]


def holds_text(arrow_type: Any) -> bool:
    return str(arrow_type).startswith(("string", "large_string", "dictionary"))


def refuse_nested(file: str, name: str, arrow_type: Any) -> None:
    if arrow_type.num_fields:
        raise UserError(f"{file}: {name} is {arrow_type}, and a cell must be one value")


def without_unit(column: Any) -> Any:
    """The same times give the same cells, whichever unit a program stored them in. A duration is in seconds."""
    import pyarrow as pa

    if not hasattr(column.type, "unit"):
        return column
    from pyarrow import compute

    if pa.types.is_duration(column.type):
        counts = column.cast(pa.int64()).cast(pa.float64(), safe=False)
        return compute.divide(counts, _IN_A_SECOND[column.type.unit])
    return compute.replace_substring_regex(column.cast(pa.string()), _NEEDLESS_ZEROS, r"\1\2")
