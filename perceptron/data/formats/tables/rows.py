"""Rows of a table, wherever their cells are held: in CSV text, or in the columns of a data frame."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from perceptron.core.errors import BadRecord, UserError
from perceptron.core.kernels.buffers import array_of
from perceptron.core.records import U32
from perceptron.data.formats.tables.header import Header
from perceptron.data.formats.tables.kernels.cells import BadLayout, Cells, CsvCells, Undecodable
from perceptron.data.io.blocks import NOT_TEXT, UNDECODABLE, Block, Place
from perceptron.data.io.dialects import TableDialect
from perceptron.data.specs import TableSpec


class TableRows(ABC):
    label_is_text = False  # whether the labels are words, so that NA in quotes is one of them

    def __init__(self, name: str, header: list[str], count: int) -> None:
        self.name = name  # of their file, for messages
        self.header = header
        self.count = count

    @abstractmethod
    def place_of(self, row: int) -> Place:
        """Where one of these rows stood."""

    @abstractmethod
    def _cells_at(self, places: U32) -> Cells:
        """Returns the cells of the columns at these places in the header."""

    @abstractmethod
    def _error_at(self, position: int, cause: str) -> UserError:
        """Makes the error for a position that those cells reported."""

    def _layout_error_at(self, position: int, cause: str) -> UserError:
        return self._error_at(position, cause)

    def has_na_labels(self, spec: TableSpec) -> bool:
        """Whether NA in quotes is a label like any other, and not a missing one."""
        is_compared_with_number = spec.comparison is not None and not isinstance(spec.comparison[1], str)
        return self.label_is_text and not spec.quantity and not is_compared_with_number

    @contextmanager
    def cells(self, columns: list[str]) -> Iterator[Cells]:
        """The cells of these columns. A fault that a kernel finds in them is given its file and line."""
        try:
            yield self._cells_at(_places(tuple(columns), tuple(self.header), self.name))
        except BadLayout as bad:
            raise self._layout_error_at(bad.offset, str(bad)) from None
        except BadRecord as bad:
            raise self._error_at(bad.offset, UNDECODABLE if isinstance(bad, Undecodable) else str(bad)) from None


@lru_cache(maxsize=4)  # finding them again for each block would be most of a wide table's time
def _places(columns: tuple[str, ...], names: tuple[str, ...], file: str) -> U32:
    header = Header(list(names), file)
    return array_of("I", [header.place_of(column) for column in columns])


class CsvRows(TableRows):
    def __init__(self, block: Block[TableDialect]) -> None:
        super().__init__(block.name, block.dialect.names, block.record_count)
        self.label_is_text = block.dialect.label_is_text
        self.block = block

    def place_of(self, row: int) -> Place:
        return self.block.place_of(self.block.lines[row])

    def _cells_at(self, places: U32) -> Cells:
        block = self.block
        refuse_nul_bytes(block)
        return CsvCells(block.text, block.starts, block.ends, places, block.dialect)

    def _error_at(self, position: int, cause: str) -> UserError:
        return self.block.error(position, cause)

    def _layout_error_at(self, position: int, cause: str) -> UserError:
        block = self.block
        end = block.ends[bisect_left(block.starts, position)]
        text = bytes(block.text[position:end]).rstrip(b"\n")
        if b"\n" in text:
            cause += f" A quote joins this line to line {block.place_at(position + len(text)).line}."
        if b'\\"' in text and block.dialect.quote != "backslash":
            cause += " If a backslash escapes a quote, set DIALECT=quote=backslash (--dialect)"
        elif b'"' in text and block.dialect.quote != "none":
            cause += " If quotes are plain text, set DIALECT=quote=none (--dialect)"
        return block.error(position, cause)


def refuse_nul_bytes(block: Block[TableDialect]) -> None:
    position = bytes(block.text).find(0)
    if position >= 0:
        raise block.error(position, NOT_TEXT)
