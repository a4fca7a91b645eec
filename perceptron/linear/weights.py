"""The weights of a linear model, held sparsely.

A weight belongs to a feature and a label or, in a tagger, to a feature and a pair of neighbouring labels. That address
is called a cell. Only `kernels/addresses` knows how a cell is packed into a number, and only this module calls on it.
"""

from bisect import bisect_left
from collections.abc import Container, Sequence
from typing import Self

from perceptron.core.errors import require
from perceptron.core.kernels.buffers import joined, zeros
from perceptron.core.kernels.sorted_keys import add_tables, find_keys, take_rows
from perceptron.core.records import F32, U32, U64, Array, ArrayGroup, Record, replace
from perceptron.data.key_ranges import starts_of
from perceptron.linear.kernels import addresses

MOST_LABELS_IN_CELLS = 2**16 - 1


class Addresses(Record):
    """Cells, unpacked."""

    rows: U32  # [cells]: the feature's position in the model's keys
    previous_labels: U32  # [cells]: the first label of a pair, or MISSING for the weight of a single label
    labels: U32  # [cells]

    def cells(self) -> U64:
        return addresses.pack_cells(self.rows, self.previous_labels, self.labels)


class Weights(ArrayGroup):
    """A table with a row for each cell. Its columns are `weight`, and any that a subclass adds to train on with."""

    has_prefix = False

    cells: U64  # [cells], ascending: by feature, then by previous label, then by label
    weight: F32  # [cells]: what prediction uses

    @classmethod
    def column_names(cls) -> list[str]:
        return [name for name in cls._fields if name != "cells"]

    @classmethod
    def from_columns(cls, cells: Array, columns: list[Array]) -> Self:
        """The columns are in the order of `column_names`."""
        named = {name: memoryview(column) for name, column in zip(cls.column_names(), columns, strict=True)}
        return cls(cells=memoryview(cells), **named)

    @classmethod
    def empty(cls) -> Self:
        return cls.from_columns(zeros("Q", 0), [zeros("f", 0) for _ in cls.column_names()])

    def columns(self) -> list[F32]:
        return [getattr(self, name) for name in self.column_names()]

    def trained_column(self) -> F32:
        """The column that changes only where training has moved a weight."""
        return self.weight

    def addresses(self) -> Addresses:
        rows, previous_labels, labels = addresses.unpack_cells(self.cells)
        return Addresses(rows=rows, previous_labels=previous_labels, labels=labels)

    def without_unused_features(self, keys: U64) -> tuple[U64, Self]:
        """The keys that have a cell, and the same weights for a model with just those keys."""
        used_keys, cells = addresses.drop_unused_rows(keys, self.cells)
        return used_keys, replace(self, cells=cells)

    def of_rows(self, rows: U32, unused: Container[str] = ()) -> Self:
        """The weights of these features, which get new rows in their order. Those that are MISSING have none.

        The `unused` columns are left empty.
        """
        cells, positions = addresses.cells_in_rows(self.cells, rows)
        taken = [
            take_rows(getattr(self, name), positions[:0] if name in unused else positions)
            for name in self.column_names()
        ]
        return self.from_columns(cells, taken)

    def with_cells(self, more: U64) -> Self:
        """New cells get zeros."""
        cells = united([self.cells, more])
        positions = find_keys(self.cells, cells)
        return self.from_columns(cells, [take_rows(column, positions) for column in self.columns()])

    def of_slice(self, rows: slice) -> Self:
        """The weights of some consecutive features, of which the first gets row 0."""
        part = cells_between(self.cells, rows)
        cells = joined([self.cells[part]], [-addresses.lowest_cell(rows.start)])
        return self.from_columns(cells, [column[part] for column in self.columns()])

    def placed_after(self, feature_count: int) -> Self:
        """The same weights, with so many rows before them."""
        return replace(self, cells=joined([self.cells], [addresses.lowest_cell(feature_count)]))

    @classmethod
    def joined(cls, parts: Sequence[Self], feature_counts: Sequence[int]) -> Self:
        """The weights of consecutive ranges of features, each of which numbers its rows from 0."""
        cells = joined([part.cells for part in parts], list(map(addresses.lowest_cell, starts_of(feature_counts))))
        columns = zip(*(part.columns() for part in parts), strict=True)
        return cls.from_columns(cells, list(map(joined, columns)))

    def check(self, feature_count: int, label_count: int, allow_pairs: bool) -> None:
        """Raises ValueError unless every cell belongs to such a model, and has a value in every column."""
        require(
            all(len(column) == len(self.cells) for column in self.columns()), "its weights and cells differ in number"
        )
        require(label_count <= MOST_LABELS_IN_CELLS, "it has too many labels")
        addresses.check_cells(self.cells, feature_count, label_count, allow_pairs)

    # The learners of logistic regression hold each column densely, as [features, dense_width(labels)].

    def dense(self, column: F32, feature_count: int, label_count: int, are_independent: bool | None = False) -> F32:
        return addresses.dense_column(self.cells, column, feature_count, label_count, bool(are_independent))

    @classmethod
    def from_dense(cls, columns: list[Array], label_count: int, are_independent: bool) -> Self:
        """It has the cells in which any column is not 0."""
        return cls.from_columns(*sparse_columns(columns, label_count, are_independent))


def sparse_columns(
    columns: list[Array], label_count: int, are_independent: bool | None = False
) -> tuple[U64, list[Array]]:
    """The cells in which any of these dense columns is not 0, and the columns in just those cells."""
    return addresses.sparse_columns(columns, label_count, bool(are_independent))


def united(cell_lists: Sequence[U64]) -> U64:
    """Merges ascending lists into one, which has each cell once."""
    return add_tables([(cells, zeros("f", len(cells))) for cells in cell_lists], 1)[0]


def rows_of(cells: U64) -> U32:
    return addresses.unpack_cells(cells)[0]


def cells_between(cells: U64, rows: slice) -> slice:
    """Where the cells of some consecutive rows are among ascending cells."""
    return slice(
        bisect_left(cells, addresses.lowest_cell(rows.start)), bisect_left(cells, addresses.lowest_cell(rows.stop))
    )


def renumbered_cells(cells: U64, new_rows: U32, first: int) -> U64:
    """`new_rows` has the new number of each row from `first` on."""
    return addresses.renumber_cells(cells, new_rows, first)


def dense_width(label_count: int, are_independent: bool | None) -> int:
    """How many weights a feature has. Of two labels only the second has any, unless a row may have both."""
    return addresses.width_for(label_count, bool(are_independent))
