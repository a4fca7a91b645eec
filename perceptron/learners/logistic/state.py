"""What `logistic` and `regression` hold between rounds, in its two layouts.

The dense layout has a weight for every feature and label. The sparse one has weights only in some cells: those whose
feature and label are seen together in a row, and those of the model that training starts from.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Any, Self

from perceptron.core.kernels.buffers import joined
from perceptron.core.kernels.sorted_keys import add_rows, add_tables, find_keys, renumber, take_rows
from perceptron.core.records import F32, F64, U32, U64, Record, replace
from perceptron.data.shard import Shard
from perceptron.learners.logistic.kernels.block import Block
from perceptron.learners.logistic.kernels.svrg import CHANGE_WIDTH, Epoch, Round, SparseEpoch, seen_cells
from perceptron.learners.logistic.model import SvrgTraining, SvrgWeights
from perceptron.learners.logistic.pace import Pace
from perceptron.learning.ranges import RangeState
from perceptron.linear.kernels.fit import Fit
from perceptron.linear.kernels.penalty import Penalty
from perceptron.linear.kernels.shares import Shares
from perceptron.linear.losses import RowLoss
from perceptron.linear.strengths import StrengthSearch
from perceptron.linear.weights import cells_between, dense_width, renumbered_cells, rows_of

_OF_FEATURES = ("counts", "strengths", "fields", "places")


class RememberingWeights(SvrgWeights):
    """A state's weights with the columns of a `MemoryPenalty`. No model holds them."""

    centre: F32  # [cells]
    stiffness: F32  # [cells]

    def with_cells(self, more: U64) -> Self:
        from perceptron.linear.memory import with_held_cells

        return with_held_cells(self, more)


class RoundSums(Record):
    """What the steps of a round add up, at the weights that it began with."""

    # Over the rows.
    loss: float
    squared_slopes: float
    curvature: float
    # Over the weights; see `Penalty.along`.
    anchor_penalty: float = 0.0
    penalty: float = 0.0
    slope: float = 0.0

    def __add__(self, other: RoundSums) -> RoundSums:
        return RoundSums(**{name: value + getattr(other, name) for name, value in self.field_values().items()})


class SvrgChange(Record):
    """A step's change, in the dense layout. It also has the loss, gradient and curvature at its start."""

    places: U32  # [features that were trained]: their rows, ascending
    values: F32  # [those features, width, CHANGE_WIDTH]: how far the weight moved, the gradient and the curvature
    # The rest is of all the features, and goes whole to the merge of each range.
    sums: RoundSums
    equations: F64 | None = None  # of the block, in a round that has one
    # In a round that learns the penalty; see `Fit`.
    field_sums: F64 | None = None
    sample_sums: F64 | None = None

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
    counts: F32  # [features]: how many rows have each
    strengths: F32  # [features]: of the penalty
    fields: U32 | None = None  # [features], if the penalty is learned
    search: StrengthSearch | None = None  # likewise
    places: U32 | None = None  # [features]: in the block, if there is one, or MISSING
    block_size: int = 0
    loss: RowLoss
    cost: float
    l1: float
    l2: float
    row_count: int
    row_length: float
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
        shape = self.feature_count, self.label_count, self.loss.are_independent
        return self.with_columns([weights.dense(column, *shape) for column in weights.columns()])

    def weights(self) -> SvrgWeights:
        return self.weights_type.from_dense(self.columns(), self.label_count, self.loss.are_independent)

    def weights_of_rows(self, rows: U32) -> Self:
        """Selects these rows of the weights, and of no other field."""
        return self.with_columns([take_rows(column, rows, self.kernel_width) for column in self.columns()])

    def weights_joined(self, states: Sequence[Self]) -> Self:
        """Returns this state with the weights of these consecutive ranges in place of its own."""
        return self.with_columns(list(map(joined, zip(*(state.columns() for state in states), strict=True))))

    def fixed_arrays(self) -> list[str]:
        return [name for name in _OF_FEATURES if name != "strengths" or not self.search]

    def of_rows(self, rows: U32) -> Self:
        taken: dict[str, Any] = {name: take_rows(each, rows) for name, each in self._of_features().items()}
        return replace(self.weights_of_rows(rows), feature_count=len(rows), **taken)

    def joined(self, states: Sequence[Self]) -> Self:
        """Returns this state with the features of these consecutive ranges in place of its own."""
        whole: dict[str, Any] = {name: joined([getattr(each, name) for each in states]) for name in self._of_features()}
        return replace(self.weights_joined(states), feature_count=sum(each.feature_count for each in states), **whole)

    def _of_features(self) -> dict[str, memoryview]:
        return {name: each for name in _OF_FEATURES if (each := getattr(self, name)) is not None}

    @property
    def kernel_width(self) -> int:
        return dense_width(self.label_count, self.loss.are_independent)

    def for_kernels(self, of_features: memoryview) -> memoryview:
        """An array of [features] as kernels take it, with an item for each `kernel_width` weights."""
        return of_features

    def penalty(self) -> Penalty:
        strengths = self.for_kernels(self.strengths)
        return Penalty(self.l1, self.l2, strengths, self.kernel_width, self.stiffness, self.centre)

    def shares_of(self, shard: Shard) -> Shares:
        return Shares(shard, self.counts, self._cells())

    def fit(self, weight: F32, discount: float) -> Fit:
        counts, plan = self.for_kernels(self.counts), self.search.sketch_plan if self.search else None
        return Fit(weight, self.curvature, counts, self.penalty(), discount, self._cells(), plan)

    def _cells(self) -> U64 | None:
        return None

    @property
    def steps_block(self) -> bool:
        """Newton's method may go astray from where training starts, unless the loss is a parabola."""
        return self.places is not None and bool(self.training.age or self.loss.name == "squared")

    def block(self) -> Block:
        return Block(self.weight, self.anchor, self.places, self.block_size, self.penalty())

    def kernel_round(self, pace: Pace) -> Round:
        return Round(
            self.weight, self.anchor, self.gradient, self.curvature, self.for_kernels(self.counts),
            self.places if self.steps_block else None, self.penalty(), self.shard_count, self.cost, pace.field_values(),
        )  # fmt: skip

    def run_epoch(self, shard: Shard, order: U32, pace: Pace) -> SvrgChange:
        """The change has only the sums over all the rows."""
        epoch = Epoch(self.kernel_round(pace), shard, self.loss.kernel(), self.loss.bias)
        rows, values, sums = epoch.run(order, self.training.age == 0)
        return SvrgChange(places=rows, values=values, sums=RoundSums(**sums))

    def mixed(self, total: SvrgChange, pace: Pace) -> Self:
        """Returns this state with the next round's weights."""
        weight, gradient, curvature = self.kernel_round(pace).mix(total.places, total.values)
        if total.equations is not None:
            step = self.block().solve(total.equations)
            weight = self.block().stepped(weight, step, pace.stretch, min(pace.repeat * step[-1], pace.most_repeat))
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

    @property
    def kernel_width(self) -> int:
        """To kernels, each cell is a feature with one weight."""
        return 1

    def for_kernels(self, of_features: memoryview) -> memoryview:
        return take_rows(of_features, rows_of(self.cells))

    def _cells(self) -> U64:
        return self.cells

    def run_epoch(self, shard: Shard, order: U32, pace: Pace) -> SvrgChange:
        is_first = self.training.age == 0
        state = self._with_cells(seen_cells(shard, self.label_count)) if is_first else self
        epoch = SparseEpoch(state.kernel_round(pace), state.cells, shard, self.loss.kernel(), self.loss.bias)
        cells, values, sums = epoch.run(order, is_first)
        return SparseChange(places=cells, values=values, sums=RoundSums(**sums))

    def mixed(self, total: SvrgChange, pace: Pace) -> Self:
        state = self._with_cells(total.places) if self.training.age == 0 else self
        weight, gradient, curvature = state.kernel_round(pace).mix(find_keys(state.cells, total.places), total.values)
        return state.with_columns([weight, state.weight, gradient, curvature])

    def _with_cells(self, more: U64) -> Self:
        return self.with_weights(self.weights().with_cells(more))
