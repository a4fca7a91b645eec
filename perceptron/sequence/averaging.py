"""What the perceptron and the CRF share: both mix the shards' moves with momentum, and predict with an average."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from perceptron.core.kernels.buffers import zeros
from perceptron.core.kernels.sorted_keys import add_tables
from perceptron.core.records import F32, U32, U64, Array, Record, replace
from perceptron.data.schema import Schema, Totals
from perceptron.learning.ranges import RangeLearner, RangeState
from perceptron.linear.continuing import RememberingLearner
from perceptron.linear.model import LinearModel
from perceptron.linear.weights import Weights, cells_between, renumbered_cells
from perceptron.sequence.model import BIO, Averaging, Hold, PerceptronWeights, check_scheme

if TYPE_CHECKING:
    from perceptron.linear.memory import Memory

# The constants of adaptive mixing were chosen on held-out data. docs/perceptron.md gives the reason for each.
# That was with 10 and 100 shards, on CoNLL-2000, English EWT, the Turkish Web Treebank, WNUT-17, the Broad Twitter
# Corpus, AnEM, dna, pendigits and a9a.
POWER = 3  # the t-th round of an average has the weight t ** POWER in it


class AveragedState(RangeState):
    hold: Hold | None = None
    weights: PerceptronWeights
    averaging: Averaging


class Moves(Record):
    cells: U64  # ascending
    values: F32  # [cells, change_width], as the learner's kernel describes them
    examples: int
    errors: float  # the examples' updates or their loss, in all
    shards: int  # how many had examples


class Mixing(NamedTuple):
    """How one round is mixed."""

    divisor: int  # of the sum of the moves; 0 leaves it to the learner, cell by cell
    momentum: float
    round_share: float  # of the new average
    averaging: Averaging  # after the round


StateT = TypeVar("StateT", bound=AveragedState)
WeightsT = TypeVar("WeightsT", bound=PerceptronWeights)


class AveragedLearner(RememberingLearner[StateT], RangeLearner[StateT, Moves, LinearModel]):
    change_type = Moves
    change_width: int
    momentum: float
    extrapolates = False  # whether the adaptive rule continues the moves of several shards
    uses_to_settle: float  # see `holding.hold_of`
    takes_sequences = True
    needs_alike_shards = True

    def check_data(self, totals: Totals) -> list[str]:
        return super().check_data(totals) + (check_scheme(totals) if self.option(BIO) else [])

    def hold(self, schema: Schema, memory: Memory | None, strengths: F32) -> Hold | None:
        if memory is None:
            return None
        from perceptron.sequence.holding import hold_of

        return hold_of(memory, schema, strengths, self.settings.options, self.uses_to_settle)

    @abstractmethod
    def apply(self, old: Any, total: Moves, mixing: Mixing) -> PerceptronWeights:
        """The mixing rule: it returns the next round's weights, from the sum of the shards' moves."""

    @abstractmethod
    def moves_between(self, before: Any, after: Any, round_share: float) -> list[Array]:
        """Undoes `apply` for a round of one shard. It returns the columns of that shard's `Moves.values`.

        A weight that it left alone has 0 in the first two.
        """

    def mixed(self, state: StateT, weights: PerceptronWeights, total: Moves) -> StateT:
        mixing = self._mixing(state.averaging, total)
        later = self.apply(weights, total, mixing)
        if state.hold is not None:
            from perceptron.sequence.holding import held_back

            later = held_back(later, state.weights, state.hold, mixing.round_share)
        return replace(state, round=mixing.averaging.round, weights=later, averaging=mixing.averaging)

    def mixed_round(self, start: LinearModel, models: list[LinearModel]) -> LinearModel | None:
        import numpy as np

        weights, before, after = start.weights, start.training, models[0].training
        assert isinstance(weights, PerceptronWeights) and isinstance(before, Averaging) and isinstance(after, Averaging)
        if after.averaged_from == before.round:
            weights, before = _new_average(type(weights), weights, before.round, [])
        changes = []
        for model in models:
            change = Moves(cells=weights.cells, values=zeros("f", 0), examples=1, errors=0, shards=1)
            mixing = self._mixing(before, change)
            progress = model.training.field_values()
            if any(progress[name] != getattr(mixing.averaging, name) for name in ("round", "averaged", "mix")):
                return None
            values = np.column_stack(self.moves_between(weights, model.weights, mixing.round_share))
            has_moved = values[:, :2].any(axis=1)
            cells, values = np.asarray(weights.cells)[has_moved], values[has_moved].astype(np.float32)
            changes.append(replace(change, cells=cells.data, values=values.ravel().data))
        total = self.combine(changes)
        mixing = self._mixing(before, total)
        training = replace(after, is_extrapolated=mixing.averaging.is_extrapolated)
        return replace(models[0], weights=self.apply(weights, total, mixing), training=training)

    def _mixing(self, before: Averaging, total: Moves) -> Mixing:
        return mixing_of(before, total, self.settings.mix, self.momentum, self.extrapolates)

    def combine(self, changes: list[Moves]) -> Moves:
        return sum_of_moves(changes, self.change_width)

    def unused_by_steps(self, state: StateT) -> list[str]:
        """Names the columns of the weights that only the merges need."""
        return ["weight", "velocity"]

    def select(self, state: StateT, rows: U32) -> StateT:
        weights = state.weights.of_rows(rows, self.unused_by_steps(state))
        return replace(state, feature_count=len(rows), weights=weights, hold=None)

    def join(self, states: Sequence[StateT]) -> StateT:
        feature_counts = [state.feature_count for state in states]
        weights = states[0].weights.joined([state.weights for state in states], feature_counts)
        return replace(states[0], feature_count=sum(feature_counts), weights=weights)

    def cut(self, change: Moves, rows: slice) -> Moves:
        part = cells_between(change.cells, rows)
        values = change.values[part.start * self.change_width : part.stop * self.change_width]
        return replace(change, cells=change.cells[part], values=values)

    def renumber(self, change: Moves, new_rows: U32, first: int) -> Moves:
        return replace(change, cells=renumbered_cells(change.cells, new_rows, first))


def mixing_of(before: Averaging, total: Moves, mix: str, momentum: float, extrapolates: bool) -> Mixing:
    this_round = before.round + 1
    if mix == "uniform":
        divisor, momentum, weight_in_average = total.shards, 0.0, 1
    else:
        divisor, momentum = 0, momentum * (1 - 1 / total.shards)
        weight_in_average = (this_round - before.averaged_from) ** POWER
    averaged = before.averaged + weight_in_average
    averaging = replace(before, round=this_round, averaged=averaged, mix=mix)
    if extrapolates and not divisor and total.shards > 1:
        averaging = replace(averaging, is_extrapolated=True)
    return Mixing(divisor, momentum, weight_in_average / averaged, averaging)


def sum_of_moves(changes: list[Moves], width: int) -> Moves:
    cells, values = add_tables([(change.cells, change.values) for change in changes], width)
    return Moves(
        cells=cells,
        values=values,
        examples=sum(change.examples for change in changes),
        errors=sum(change.errors for change in changes),
        shards=sum(change.shards for change in changes),
    )


def starting_point(
    kind: type[WeightsT], schema: Schema, init: LinearModel | None, fingerprint: int
) -> tuple[WeightsT, Averaging]:
    """`fingerprint` is a hash of the data and the settings."""
    if init is None:
        return kind.empty(), Averaging(round=0, averaged=0, problems=[fingerprint])
    from perceptron.linear.mixing import aligned

    weights, training = aligned(init.weights, init, schema.keys, schema.labels), init.training
    goes_on = isinstance(training, Averaging) and (fingerprint in training.problems or not schema.example_count)
    if goes_on and isinstance(weights, kind) and isinstance(training, Averaging):
        return weights, training
    return _new_average(kind, weights, training.round, [fingerprint])


def _new_average(kind: type[WeightsT], old: Weights, round: int, problems: list[int]) -> tuple[WeightsT, Averaging]:
    """The old rounds would outweigh the new ones, so an average begins anew, from the weights that predict."""
    columns = [old.weight, old.weight, *(zeros("f", len(old.cells)) for _ in kind.column_names()[2:])]
    return kind.from_columns(old.cells, columns), Averaging(
        round=round, averaged=0, averaged_from=round, problems=problems
    )
