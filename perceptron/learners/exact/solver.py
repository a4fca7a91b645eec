"""What `tron` and `lbfgs` share when they learn from rows.

The driver imports this module too, so NumPy is imported only where it is needed.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from math import sqrt
from typing import TYPE_CHECKING, NamedTuple

from perceptron.core.errors import UserError
from perceptron.core.kernels.sorted_keys import take_rows
from perceptron.core.records import F32, F64, replace
from perceptron.data.schema import Schema, Totals
from perceptron.data.shard import Shard
from perceptron.data.specs import InputSpec
from perceptron.evaluation.metrics import Metric
from perceptron.learners.exact.model import ExactModel, ExactState, ExactStateT, ExactTraining
from perceptron.learning.class_weights import CLASS_WEIGHT
from perceptron.learning.learner import Solver
from perceptron.linear.evidence import Evidence
from perceptron.linear.first_strengths import learned_strengths
from perceptron.linear.flags import L1, L2, LOSS, POWER, STANDARD_ERRORS, cost_of
from perceptron.linear.losses import RowLoss
from perceptron.linear.model import CurvedWeights, LinearModel
from perceptron.linear.penalised import SHARED_FLAGS, PenalisedLearner
from perceptron.linear.strengths import NEARLY_SETTLED
from perceptron.linear.weights import Weights, rows_of, sparse_columns
from perceptron.models.model import Model, ModelFields

if TYPE_CHECKING:
    from perceptron.core.ranks import Ranks
    from perceptron.learners.exact.kernels.passes import RowPasses
    from perceptron.learners.exact.learning_penalty import SumsOfRows
    from perceptron.learners.exact.objective import TotalLoss
    from perceptron.learners.exact.penalties import L2Penalty
    from perceptron.linear.kernels.losses import Loss

EXACT_FLAGS = (LOSS, POWER, *SHARED_FLAGS, CLASS_WEIGHT, STANDARD_ERRORS)
MOST_WEIGHTS_WITH_ERRORS = 2000  # every round saves their square
# A search ends with steps by the whole Hessian if it has at most this many weights, which leaves room for our own two.
# Under a penalty, which keeps the minimum's valley from being flat, it does so only if that takes few multiplications.
_MOST_WEIGHTS_TO_REFINE = MOST_WEIGHTS_WITH_ERRORS + 2
_FEW_MULTIPLICATIONS = 5e7
_MOST_MULTIPLICATIONS = 2e10
_MOST_UPDATES = 10  # of strengths that are learned

OBJECTIVE = Metric(name="objective", title="objective", higher_is_better=False)
GRADIENT_NORM = Metric(name="gradient_norm", title="gradient norm", higher_is_better=False)


class RowProblem(NamedTuple):
    loss: TotalLoss[RowPasses]
    penalty: L2Penalty
    loss_for_errors: TotalLoss[RowPasses] | None  # see `RowLoss.kernel_for_errors`


class ExactSolver(PenalisedLearner[ExactStateT], Solver[ExactStateT, LinearModel]):
    def check(self, spec: InputSpec, init: Model | None) -> None:
        super().check(spec, init)
        if self.option(STANDARD_ERRORS) and self.option(L1):
            raise UserError("--standard-errors cannot allow for the weights that --l1 leaves out; give only one")

    def check_variables(self, rounds: int | None, mix: str | None, patience: int | None = None) -> None:
        super().check_variables(rounds, mix, patience)
        if patience and self.option(STANDARD_ERRORS):
            raise UserError("--standard-errors are those of the minimum, and PATIENCE stops short of it; give only one")

    def check_data(self, totals: Totals) -> list[str]:
        if self.option(STANDARD_ERRORS) and totals.input.several_labels:
            raise UserError("--standard-errors needs one label a row")
        if self.option(STANDARD_ERRORS) and len(totals.labels) > 2:
            raise UserError(f"--standard-errors needs a number or two labels, and there are {len(totals.labels):,}")
        warnings = super().check_data(totals)
        if self.option(STANDARD_ERRORS) and self.remembers(totals):
            warnings.append("standard errors need all the rows at once, so a model that is continued has none")
        return warnings

    def solve(self, state: ExactStateT, shards: list[Shard], ranks: Ranks) -> Iterator[ExactStateT]:
        from perceptron.learners.exact.learning_penalty import with_new_strengths

        while state.updates_left:
            for later in self.search(state, shards, ranks):
                if later.finished or later.share_gained < NEARLY_SETTLED:
                    break
                yield later
            else:
                return
            state = self.restarted(
                with_new_strengths(later, self.settings.options, self.row_sums(later), shards, ranks)
            )
            yield state
        for later in self.search(state, shards, ranks):
            yield self._refined(later, shards, ranks) if later.finished and later.loss else later

    @abstractmethod
    def search(self, state: ExactStateT, shards: list[Shard], ranks: Ranks) -> Iterator[ExactStateT]:
        """Gives the states that `solve` does, for the state's strengths."""

    @abstractmethod
    def restarted(self, state: ExactStateT) -> ExactStateT:
        """Drops what the search had found out about the objective, which has changed."""

    def row_sums(self, state: ExactStateT) -> SumsOfRows:
        assert state.loss
        loss, bias = state.loss.kernel(), state.loss.bias
        return lambda fit, shard: fit.row_sums(shard, loss, bias, False)

    @property
    def _is_unpenalised(self) -> bool:
        return not (self.option(L1) or self.option(L2))

    def needs_tight_tolerance(self, state: ExactState) -> bool:
        """Whether the search alone must find estimates that neither a penalty nor `_refined` will pin down."""
        return bool(state.loss) and self._is_unpenalised and not state.refines

    def _can_refine(self, schema: Schema) -> bool:
        width, rows = schema.score_count, schema.example_count
        size = schema.key_count * width
        if self.option(L1) or size > _MOST_WEIGHTS_TO_REFINE:
            return False
        multiplications = ((rows + schema.entry_count) * width) ** 2 / (rows or 1) + size**3 / 6
        most = _MOST_MULTIPLICATIONS if self._is_unpenalised else _FEW_MULTIPLICATIONS
        return multiplications <= most or self.option(STANDARD_ERRORS)

    def _refined(self, state: ExactStateT, shards: list[Shard], ranks: Ranks) -> ExactStateT:
        """A finished search, taken on to the very minimum; or with the direction in which there is none."""
        import numpy as np

        from perceptron.learners.exact.objective import PenalisedLoss
        from perceptron.learners.exact.separation import unbounded_direction, unbounded_weights
        from perceptron.optimize.kernels.vectors import dot
        from perceptron.optimize.newton import refine

        may_be_separated = self._is_unpenalised and self.option(LOSS) != "squared"
        if not (state.refines or may_be_separated):
            return state
        problem, point = self.row_problem(state, shards, ranks), np.asarray(state.weight)
        objective = PenalisedLoss(problem.loss, problem.penalty)
        if state.refines:
            point = refine(objective, point)
            value, gradient = objective.move_to(point)
            state = replace(state, weight=point.data, objective=value, gradient_norm=sqrt(dot(gradient, gradient)))
            state = self.with_curvature(state, problem)
        if may_be_separated:
            unbounded = (
                unbounded_direction(objective, point) if state.refines else unbounded_weights(problem.loss, point)
            )
            state = replace(state, unbounded=None if unbounded is None else unbounded.data)
        return state

    def first_state(self, schema: Schema, init: LinearModel | None, weight: F64) -> ExactState:
        """Without a loss or a memory."""
        first = self.first_strengths(schema, init)
        return ExactState(
            round=init.training.round if init else 0,
            weight=weight,
            strengths=first.of_features,
            fields=first.fields,
            counts=schema.uses() if first.search else None,
            search=first.search,
            updates_left=_MOST_UPDATES if first.search else 0,
        )

    def start_on_rows(self, schema: Schema, init: LinearModel | None) -> ExactState:
        from perceptron.linear.mixing import aligned

        feature_count = schema.input_feature_count(schema.key_count)
        if self.option(STANDARD_ERRORS) and feature_count > MOST_WEIGHTS_WITH_ERRORS:
            raise UserError(
                f"--standard-errors takes up to {MOST_WEIGHTS_WITH_ERRORS:,} features, and there are "
                f"{feature_count:,}; leave it out, or use fewer terms"
            )
        weights = aligned(init.weights, init, schema.keys, schema.labels) if init else self.best_constant(schema)
        state = self.first_state(schema, init, dense(weights, weights.weight, schema))
        state = replace(state, loss=RowLoss.of(self.settings.options, schema), refines=self._can_refine(schema))
        if memory := self.memory_penalty(schema, init, state.strengths):
            centre, stiffness = (dense(memory, column, schema) for column in memory.columns())
            return replace(state, centre=centre, stiffness=stiffness)
        return state

    def row_problem(self, state: ExactStateT, shards: list[Shard], ranks: Ranks) -> RowProblem:
        from perceptron.learners.exact.objective import TotalLoss, row_passes
        from perceptron.learners.exact.penalties import L2Penalty

        assert state.loss
        bias = state.loss.bias

        def total(loss: Loss) -> TotalLoss[RowPasses]:
            return TotalLoss(row_passes(loss, bias, shards), ranks, len(state.weight))

        for_errors = state.loss.kernel_for_errors() if self.option(STANDARD_ERRORS) else None
        return RowProblem(
            total(state.loss.kernel()),
            L2Penalty(self.option(L2), state.weight_strengths(), state.centre, state.stiffness),
            total(for_errors) if for_errors else None,
        )

    def with_curvature(self, state: ExactStateT, problem: RowProblem) -> ExactStateT:
        """The loss must last have been moved to the state's weights."""
        import numpy as np

        curvature = np.minimum(problem.loss.hessian_diagonal(), np.finfo(np.float32).max)
        state = replace(state, curvature=curvature.astype(np.float32).data)
        if self.option(L1):
            return replace(state, gradient=problem.loss.gradient.astype(np.float32).data)
        if not self.option(STANDARD_ERRORS) or state.stiffness is not None:
            return state
        from perceptron.learners.exact.objective import PenalisedLoss

        cost, loss = cost_of(self.settings.options), problem.loss_for_errors or problem.loss
        if problem.loss_for_errors:
            loss.move_to(np.asarray(state.weight))
        hessian = PenalisedLoss(loss, problem.penalty).hessian() / cost
        return replace(state, hessian=hessian.reshape(-1).data, loss_value=loss.value / cost)

    def export_rows(self, state: ExactStateT, schema: Schema, common: ModelFields) -> ExactModel:
        import numpy as np

        weight = np.asarray(state.weight).astype(np.float32)
        # A weight of 0 has a cell too, if this data or older data holds it there.
        columns = [
            np.zeros_like(weight) if column is None else np.asarray(column, np.float32)
            for column in (weight, state.curvature, state.gradient, state.stiffness)
        ]
        cells, (*kept, gradient, _) = sparse_columns(columns, len(schema.labels), schema.input.several_labels)
        weights, hessian = CurvedWeights.from_columns(cells, kept), state.hessian
        has_cell = np.any(columns, axis=0)
        if hessian is not None:
            hessian = np.asarray(hessian).reshape(len(weight), -1)[np.ix_(has_cell, has_cell)].reshape(-1).data
        unbounded = None if state.unbounded is None else np.asarray(state.unbounded)[has_cell].data
        assert state.loss
        common["input"] = state.loss.described_in(schema.input)
        strength = take_rows(state.strengths, rows_of(cells)) if state.search else None
        common["keys"], weights = weights.without_unused_features(schema.keys)
        evidence = Evidence(gradient=gradient if self.option(L1) else None, strength=strength)
        training = ExactTraining(round=state.round, objective=state.objective, loss=state.loss_value)
        return ExactModel(
            **common,
            weights=weights,
            evidence=evidence if evidence.columns() else None,
            strengths=learned_strengths(state.search, schema) if state.search else None,
            training=training,
            hessian=hessian,
            unbounded=unbounded,
        )


def dense(weights: Weights, column: F32, schema: Schema) -> F64:
    import numpy as np

    return np.array(
        weights.dense(column, len(schema.keys), len(schema.labels), schema.input.several_labels), float
    ).data
