"""What `logistic` and `regression` hold between rounds, in its two layouts.

The dense layout has a weight for every feature and label. The sparse one has weights only in some cells: those whose
feature and label are seen together in a row, and those of the model that training starts from.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Any, Self

from perceptron.core.errors import require
from perceptron.core.kernels.buffers import joined
from perceptron.core.kernels.sorted_keys import add_rows, add_tables, find_keys, renumber, take_rows
from perceptron.core.records import F32, U32, U64, Record, replace
from perceptron.data.shard import Shard
from perceptron.learners.logistic.kernels.svrg import CHANGE_WIDTH, Epoch, Round, SparseEpoch, seen_cells
from perceptron.learning.ranges import RangeState
from perceptron.linear.kernels.penalty import Penalty
from perceptron.linear.losses import RowLoss
from perceptron.linear.model import Training
from perceptron.linear.weights import Weights, cells_between, dense_width, renumbered_cells


class SvrgWeights(Weights):
    anchor: F32  # [cells]: the weights that the last round started from
    gradient: F32  # [cells]: of the loss, at the anchor
    curvature: F32  # [cells]: the same


class RememberingWeights(SvrgWeights):
    """A state's weights with the columns of a `MemoryPenalty`. No model holds them."""

    centre: F32  # [cells]
    stiffness: F32  # [cells]

    def with_cells(self, more: U64) -> Self:
        from perceptron.linear.memory import with_held_cells

        return with_held_cells(self, more)


class SvrgTraining(Training):
    problem: int  # a fingerprint of the data and the flags that the gradient belongs to
    age: int  # how many rounds it has had on those
    damping: float
    objective: float | None  # at the anchor; None before the first round on them
    rose: bool  # whether that was higher than the round before
    lowest: float | None = None  # of the objectives so far
    inflation: float | None = None  # `curvature` is about this many times the second derivative

    def check(self) -> None:
        super().check()
        require(0 <= self.age <= self.round and 0 < self.damping < float("inf"), "its step sizes are out of range")
        require(self.objective is not None or not self.age, "its objective is missing")
        require(0 < (self.inflation or 1) < float("inf"), "its curvatures are out of range")


class SvrgChange(Record):
    """A step's change, in the dense layout. It also has the loss, gradient and curvature at its start."""

    places: U32  # [features that were trained]: their rows, ascending
    values: F32  # [those features, width, CHANGE_WIDTH]: how far the weight moved, the gradient and the curvature
    loss: float
    penalty: float  # of all the model's weights; the same in every shard's change

    @classmethod
    def class_for(cls, stored: Mapping[str, Any]) -> type[SvrgChange]:
        return SparseChange if stored.get("is_sparse") else SvrgChange

    @staticmethod
    def add(tables: list[tuple[memoryview, F32]]) -> tuple[memoryview, F32]:
        """The sum of several changes' places and values."""
        return add_rows(tables)

    def places_in(self, rows: slice) -> slice:
        return slice(bisect_left(self.places, rows.start), bisect_left(self.places, rows.stop))

    def renumbered(self, new_rows: U32, first: int) -> Self:
        return replace(self, places=renumber(self.places, new_rows, first))


class SparseChange(SvrgChange):
    places: U64  # [cells that were trained], ascending
    is_sparse: bool = True

    @staticmethod
    def add(tables: list[tuple[memoryview, F32]]) -> tuple[memoryview, F32]:
        return add_tables(tables, CHANGE_WIDTH)

    def places_in(self, rows: slice) -> slice:
        return cells_between(self.places, rows)

    def renumbered(self, new_rows: U32, first: int) -> Self:
        return replace(self, places=renumbered_cells(self.places, new_rows, first))


class SvrgState(RangeState):
    """The state in the dense layout."""

    # The columns of `SvrgWeights`, as [features, width].
    weight: F32
    anchor: F32
    gradient: F32
    curvature: F32
    # Those that `RememberingWeights` adds, if it has any.
    centre: F32 | None = None
    stiffness: F32 | None = None
    best: F32 | None = None  # the weights that had the lowest objective, unless those are `anchor`
    counts: F32  # [features]: how many rows have each
    penalty: list[float]  # that of `weight`, as the exact sum of these, so that ranges add up without rounding
    loss: RowLoss
    l1: float
    l2: float
    curvature_unit: float  # see `Round.unit`
    intercept_row: int | None  # if it has one that is not penalised
    shard_count: int  # of those that have rows
    training: SvrgTraining

    @classmethod
    def class_for(cls, stored: Mapping[str, Any]) -> type[SvrgState]:
        return SparseState if stored.get("is_sparse") else SvrgState

    @property
    def label_count(self) -> int:
        return len(self.loss.costs)

    @property
    def weights_type(self) -> type[SvrgWeights]:
        return SvrgWeights if self.centre is None else RememberingWeights

    def columns(self) -> list[F32]:
        return [getattr(self, name) for name in self.weights_type.column_names()]

    def with_columns(self, columns: Sequence[F32]) -> Self:
        """Columns that are left out at the end stay as they are."""
        named: dict[str, Any] = dict(zip(RememberingWeights.column_names(), columns, strict=False))
        return replace(self, **named)

    def with_weights(self, weights: SvrgWeights) -> Self:
        shape = self.feature_count, self.label_count
        return self.with_columns([weights.dense(column, *shape) for column in weights.columns()])

    def weights(self) -> SvrgWeights:
        return self.weights_type.from_dense(self.columns(), self.label_count)

    def weights_of_rows(self, rows: U32) -> Self:
        """Selects these rows of the weights, and of no other field."""
        return self.with_columns([take_rows(column, rows, dense_width(self.label_count)) for column in self.columns()])

    def weights_joined(self, states: Sequence[Self]) -> Self:
        """Returns this state with the weights of these consecutive ranges in place of its own."""
        return self.with_columns(list(map(joined, zip(*(state.columns() for state in states), strict=True))))

    def _places_of_row(self, row: int) -> slice:
        width = dense_width(self.label_count)
        return slice(row * width, (row + 1) * width)

    def _counts_and_width(self) -> tuple[F32, int]:
        return self.counts, dense_width(self.label_count)

    def penalty_kernel(self) -> Penalty:
        free = slice(0, 0) if self.intercept_row is None else self._places_of_row(self.intercept_row)
        return Penalty(self.l1, self.l2, free, self.stiffness, self.centre)

    def _round(self, momentum: float) -> Round:
        counts, width = self._counts_and_width()
        return Round(
            self.weight, self.anchor, self.gradient, self.curvature, counts, width,
            self.shard_count, self.training.damping, momentum, self.penalty_kernel(), self.curvature_unit,
        )  # fmt: skip

    def run_epoch(self, shard: Shard, order: U32, anchored: bool, momentum: float) -> SvrgChange:
        """The change has no penalty yet."""
        epoch = Epoch(self._round(momentum), shard, self.loss.kernel(), self.loss.bias, anchored)
        rows, values, total_loss = epoch.run(order, self.training.age == 0)
        return SvrgChange(places=rows, values=values, loss=total_loss, penalty=0.0)

    def mixed(self, total: SvrgChange, momentum: float, overshoot: float, uniform: bool, growth: float) -> Self:
        """Returns this state with the next round's weights."""
        weight, gradient, curvature = self._round(momentum).mix(total.places, total.values, overshoot, uniform, growth)
        return self.with_columns([weight, self.weight, gradient, curvature])


class SparseState(SvrgState):
    """Its columns are [cells]. Each shard adds its own cells in the first round, so all are there from the second."""

    cells: U64  # ascending
    is_sparse: bool = True

    def with_weights(self, weights: SvrgWeights) -> Self:
        return replace(self.with_columns(weights.columns()), cells=weights.cells)

    def weights(self) -> SvrgWeights:
        return self.weights_type.from_columns(self.cells, self.columns())

    def weights_of_rows(self, rows: U32) -> Self:
        return self.with_weights(self.weights().of_rows(rows))

    def weights_joined(self, states: Sequence[Self]) -> Self:
        feature_counts = [state.feature_count for state in states]
        return self.with_weights(self.weights_type.joined([state.weights() for state in states], feature_counts))

    def _places_of_row(self, row: int) -> slice:
        return cells_between(self.cells, slice(row, row + 1))

    def _counts_and_width(self) -> tuple[F32, int]:
        """To the kernel, each cell is a feature with one weight."""
        return take_rows(self.counts, self.weights().addresses().rows), 1

    def run_epoch(self, shard: Shard, order: U32, anchored: bool, momentum: float) -> SvrgChange:
        is_first = self.training.age == 0
        state = self._with_cells(seen_cells(shard, self.label_count)) if is_first else self
        epoch = SparseEpoch(state._round(momentum), state.cells, shard, self.loss.kernel(), self.loss.bias, anchored)
        cells, values, total_loss = epoch.run(order, is_first)
        return SparseChange(places=cells, values=values, loss=total_loss, penalty=0.0)

    def mixed(self, total: SvrgChange, momentum: float, overshoot: float, uniform: bool, growth: float) -> Self:
        state = self._with_cells(total.places) if self.training.age == 0 else self
        positions = find_keys(state.cells, total.places)
        weight, gradient, curvature = state._round(momentum).mix(positions, total.values, overshoot, uniform, growth)
        return state.with_columns([weight, state.weight, gradient, curvature])

    def _with_cells(self, more: U64) -> Self:
        return self.with_weights(self.weights().with_cells(more))
