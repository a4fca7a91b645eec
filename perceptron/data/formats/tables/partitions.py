"""The columns of a partitioned table whose values are in the names of folders, such as `region=north`.

They are written after the cells of each row, so that all that follows sees an ordinary table.
"""

from collections.abc import Iterable

from perceptron.core.records import replace
from perceptron.data.formats.tables.header import Header
from perceptron.data.io.blocks import Block
from perceptron.data.io.dialects import TableDialect
from perceptron.data.io.sources import Source
from perceptron.data.kernels.records import extend_records


def partition_names(source: Source, own_names: list[str]) -> list[str]:
    """A column that the file has itself needs none."""
    header = Header(own_names, source.name)
    return [name for name in source.partition if name not in header]


def further_cells(texts: Iterable[str], dialect: TableDialect) -> bytes:
    if dialect.quote == "backslash":
        texts = (text.replace("\\", "\\\\") for text in texts)
    if dialect.quote != "none":
        texts = ('"' + text.replace('"', '""') + '"' for text in texts)
    return "".join(dialect.delimiter + text for text in texts).encode(errors="surrogateescape")


def with_partition(block: Block[TableDialect], source: Source) -> Block[TableDialect]:
    names = block.dialect.partition_names
    if not names:
        return block
    cells = further_cells((source.partition[name] for name in names), block.dialect)
    text, starts, ends = extend_records(block.text, block.starts, block.ends, cells)
    return replace(block, text=text, starts=starts, ends=ends)
