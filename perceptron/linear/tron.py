"""Exact L2-regularised logistic regression, by trust-region Newton. A round is one Newton iteration.

The driver imports this module too, so NumPy is imported only where it is needed.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import log, sqrt
from typing import TYPE_CHECKING

from perceptron.core.options import PRIOR, Option, real, whole
from perceptron.core.records import F64, replace
from perceptron.evaluation.metrics import Figure, Metric
from perceptron.learning.class_weights import CLASS_WEIGHT
from perceptron.learning.learner import FeatureMemory, Solver, State
from perceptron.linear.flags import BIAS, C
from perceptron.linear.losses import label_costs, logistic_loss
from perceptron.linear.model import LogisticModel, Training, WeightsWithPrior
from perceptron.linear.weights import Weights, dense_width

if TYPE_CHECKING:
    from perceptron.core.ranks import Ranks
    from perceptron.core.records import F32
    from perceptron.data.schema import Schema, Totals
    from perceptron.data.shard import Shard
    from perceptron.learning.model import ModelFields

TOL = Option("tol", 0.001, real(0, 1, above=True), "the tolerance at which to stop, as LIBLINEAR's -e")
MAX_ITER = Option("max_iter", 1000, whole(1, 9999), "Newton iterations at most")

# The search holds about ten vectors of doubles, such as the gradient and the conjugate directions.
_BYTES_PER_WEIGHT = 10 * 8

OBJECTIVE = Metric(name="objective", title="objective", higher_is_better=False)
GRADIENT_NORM = Metric(name="gradient_norm", title="gradient norm", higher_is_better=False)
CG_STEPS = Metric(name="cg_steps", title="CG steps", higher_is_better=False)


class TronTraining(Training):
    objective: float | None  # None if it had no round
    problem: None  # in the place where a `logistic` model says what its stored gradient belongs to


class TronModel(LogisticModel):
    training: TronTraining


class TronState(State):
    weight: F64  # [features, width]
    prior: F64 | None = None  # [features, width]
    costs: list[float]  # [labels]
    tolerance: float  # the search ends when the gradient's norm has fallen to this share of `first_gradient_norm`

    # The rest is known after the first round.
    first_gradient_norm: float = 0.0
    radius: float | None = None  # of the trust region
    objective: float | None = None
    gradient_norm: float = 0.0
    cg_steps: int = 0
    stalled: bool = False  # whether it is `finished` only because no step makes progress


class Tron(Solver[TronState, LogisticModel]):
    state_type = TronState
    model_type = TronModel
    flags = (C, BIAS, CLASS_WEIGHT, TOL, MAX_ITER, PRIOR)
    incidental_flags = (MAX_ITER, PRIOR)  # the prior's weights matter, but not the name of their file
    takes_base_scores = True
    continues = ("tron", "logistic", "lbfgs")

    def round_limit(self, requested: int) -> int:
        return self.option(MAX_ITER)

    def memory_per_feature(self, totals: Totals, key_count: int) -> FeatureMemory:
        width = dense_width(len(totals.labels))
        remedy = "use TYPE=logistic with --pairs seen" if width > 1 else None
        return FeatureMemory(training=_BYTES_PER_WEIGHT * width, model=0, remedy=remedy)

    def start(self, schema: Schema, init: LogisticModel | None) -> TronState:
        import numpy as np

        from perceptron.linear.mixing import aligned

        weights = aligned(init.weights, init, schema.keys, schema.labels) if init else Weights.empty()

        def dense(column: F32) -> F64:
            return np.array(weights.dense(column, len(schema.keys), len(schema.labels)), float).data

        # As in LIBLINEAR, a rare label tightens the tolerance.
        rarest = max(min(schema.label_counts, default=0), 1)
        return TronState(
            round=init.training.round if init else 0,
            weight=dense(weights.weight),
            prior=dense(weights.prior) if isinstance(weights, WeightsWithPrior) else None,
            costs=label_costs(self.settings.options, schema),
            tolerance=self.option(TOL) * rarest / max(sum(schema.label_counts), 1),
        )

    def solve(self, state: TronState, shards: list[Shard], ranks: Ranks) -> Iterator[TronState]:
        import numpy as np

        from perceptron.linear.objective import PenalisedLoss, TotalLoss, row_passes
        from perceptron.linear.penalties import L2Penalty
        from perceptron.optimize.kernels.vectors import dot
        from perceptron.optimize.trust_region import minimise

        point = np.asarray(state.weight)
        prior = np.zeros_like(point) if state.prior is None else np.asarray(state.prior)
        loss = TotalLoss(row_passes(logistic_loss(state.costs), self.option(BIAS), shards), ranks, len(point))
        objective = PenalisedLoss(loss, L2Penalty(prior))
        if state.objective is None:
            _, gradient = objective.move_to(prior)  # and not at the start, so that INIT does not change where it stops
            state = replace(state, first_gradient_norm=sqrt(dot(gradient, gradient)))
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
                cg_steps=iterate.cg_steps,
            )
            yield state

    def summary(self, state: TronState) -> list[Figure]:
        return [
            OBJECTIVE.of(state.objective or 0.0),
            GRADIENT_NORM.of(state.gradient_norm),
            CG_STEPS.of(state.cg_steps),
        ]

    def share_done(self, state: TronState) -> float:
        """On a logarithmic scale, on which the gradient falls about evenly."""
        if state.finished:
            return 1
        if state.gradient_norm >= state.first_gradient_norm:
            return 0
        return log(state.gradient_norm / state.first_gradient_norm, state.tolerance)

    def warning(self, state: TronState) -> str | None:
        if state.stalled:
            wanted = state.tolerance * state.first_gradient_norm
            return (
                f"the search stalled at a gradient norm of {state.gradient_norm:.3g}, short of the {wanted:.3g} that "
                "--tol asks for, since any further gain is lost in rounding; raise --tol, or scale the features"
            )
        if not state.finished:
            return f"stopped at --max-iter={self.option(MAX_ITER)}, short of the optimum; raise it, or --tol"
        return None

    def export(self, state: TronState, schema: Schema, common: ModelFields) -> TronModel:
        import numpy as np

        weights = Weights.from_dense([np.asarray(state.weight).astype(np.float32)], len(schema.labels))
        common["keys"], weights = weights.without_unused_features(schema.keys)
        common["options"] = common["options"] | {PRIOR.name: None}  # a model holds no paths
        training = TronTraining(round=state.round, objective=state.objective, problem=None)
        return TronModel(**common, weights=weights, training=training)
