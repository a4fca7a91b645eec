"""The exact minimum for rows, by trust-region Newton. A round is one Newton iteration.

The driver imports this module too, so NumPy is imported only where it is needed.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import log, sqrt
from typing import TYPE_CHECKING

from perceptron.core.errors import UserError
from perceptron.core.options import PRIOR, Option, real, whole
from perceptron.core.records import F64, replace
from perceptron.data.schema import Schema, Totals
from perceptron.data.shard import Shard
from perceptron.data.specs import InputSpec
from perceptron.evaluation.metrics import Figure, Metric
from perceptron.learners.exact.model import ExactModel, ExactState
from perceptron.learners.exact.solver import EXACT_FLAGS, GRADIENT_NORM, OBJECTIVE, ExactSolver, dense
from perceptron.learning.learner import FeatureMemory
from perceptron.linear.flags import L1
from perceptron.linear.model import LinearModel
from perceptron.models.model import Model, ModelFields

if TYPE_CHECKING:
    from perceptron.core.ranks import Ranks

TOL = Option("tol", 0.001, real(0, 1, above=True), "the tolerance at which to stop, as LIBLINEAR's -e")
MAX_ITER = Option("max_iter", 1000, whole(1, 9999), "Newton iterations at most")

_TIGHT_TOLERANCE = 1e-6
# The search holds about ten vectors of doubles, such as the gradient and the conjugate directions.
_BYTES_PER_WEIGHT = 10 * 8

CG_STEPS = Metric(name="cg_steps", title="CG steps", higher_is_better=False)


class TronState(ExactState):
    # Where `first_gradient_norm` is taken, until it has been. Not at the start, or INIT would change where it stops.
    reference: F64 | None = None
    tolerance: float  # the search ends when the gradient's norm has fallen to this share of `first_gradient_norm`

    # The rest is known after the first round.
    first_gradient_norm: float = 0.0
    radius: float | None = None  # of the trust region
    cg_steps: int = 0
    stalled: bool = False  # whether it is `finished` only because no step makes progress


class Tron(ExactSolver[TronState]):
    state_type = TronState
    model_type = ExactModel
    flags = (*EXACT_FLAGS, TOL, MAX_ITER, PRIOR)
    own_flags = (TOL, MAX_ITER)
    incidental_flags = (MAX_ITER, PRIOR)  # the prior's weights matter, but not the name of their file

    def check(self, spec: InputSpec, init: Model | None) -> None:
        if init and self.option(PRIOR) and not self.can_continue(init):
            raise UserError(f"{self.option(PRIOR)}: --prior needs a model such as tron can make, not {init.type}")
        super().check(spec, init)
        if self.option(L1):
            raise UserError("tron needs a smooth objective, which --l1 does not give; use TYPE=lbfgs, or --l1 0")

    def round_limit(self, requested: int) -> int:
        return self.option(MAX_ITER)

    def memory_per_feature(self, totals: Totals, key_count: int) -> FeatureMemory:
        width = totals.score_count
        remedy = "use TYPE=logistic with --pairs seen" if width > 1 else None
        return FeatureMemory(training=_BYTES_PER_WEIGHT * width, model=0, remedy=remedy)

    def start(self, schema: Schema, init: LinearModel | None) -> TronState:
        state = self.start_on_rows(schema, init)
        reference = state.centre if self.option(PRIOR) else None
        if self.needs.quantity and reference is None:  # at zero, the gradient would mostly be the intercept's
            constant = self.best_constant(schema)
            reference = dense(constant, constant.weight, schema)
        tolerance = min(self.option(TOL), _TIGHT_TOLERANCE if self.needs_tight_tolerance(state) else 1)
        # As in LIBLINEAR, a rare label tightens the tolerance.
        rarest = max(min(schema.label_counts, default=0), 1)
        tolerance *= rarest / max(sum(schema.label_counts), schema.example_count, 1)
        return TronState(**state.field_values(), reference=reference, tolerance=tolerance)

    def restarted(self, state: TronState) -> TronState:
        return replace(state, radius=None, stalled=False)

    def search(self, state: TronState, shards: list[Shard], ranks: Ranks) -> Iterator[TronState]:
        import numpy as np

        from perceptron.learners.exact.objective import PenalisedLoss
        from perceptron.optimize.kernels.vectors import dot
        from perceptron.optimize.trust_region import minimise

        point, problem = np.asarray(state.weight), self.row_problem(state, shards, ranks)
        objective = PenalisedLoss(problem.loss, problem.penalty)
        if state.objective is None:
            reference = np.zeros_like(point) if state.reference is None else np.asarray(state.reference)
            _, gradient = objective.move_to(reference) if state.stiffness is None else problem.loss.move_to(reference)
            state = replace(state, reference=None, first_gradient_norm=sqrt(dot(gradient, gradient)))
        for iterate in minimise(objective, point, state.radius, state.tolerance * state.first_gradient_norm):
            state = replace(
                state,
                round=state.round + 1,
                finished=iterate.converged or iterate.stalled,
                stalled=iterate.stalled,
                weight=iterate.point.data,
                radius=iterate.radius,
                objective=iterate.value,
                gradient_norm=iterate.gradient_norm,
                share_gained=iterate.gain / iterate.value if iterate.value > 0 else 0.0,
                cg_steps=iterate.cg_steps,
            )
            yield self.with_curvature(state, problem)

    def summary(self, state: TronState) -> list[Figure]:
        return [
            OBJECTIVE.of(state.objective or 0.0),
            GRADIENT_NORM.of(state.gradient_norm),
            CG_STEPS.of(state.cg_steps),
        ]

    def share_done(self, state: TronState) -> float:
        """The share is on a logarithmic scale, on which the gradient falls about evenly."""
        if state.finished:
            return 1
        if state.gradient_norm >= state.first_gradient_norm:
            return 0
        return log(state.gradient_norm / state.first_gradient_norm, state.tolerance)

    def warning(self, state: TronState) -> str | None:
        if state.stalled and not state.refines:
            wanted = state.tolerance * state.first_gradient_norm
            return (
                f"the search stalled at a gradient norm of {state.gradient_norm:.3g}, short of the {wanted:.3g} that "
                "--tol asks for, since any further gain is lost in rounding; raise --tol, or scale the features"
            )
        if not state.finished:
            return f"stopped at --max-iter={self.option(MAX_ITER)}, short of the optimum; raise it, or --tol"
        return None

    def export(self, state: TronState, schema: Schema, common: ModelFields) -> ExactModel:
        return self.export_rows(state, schema, common)
