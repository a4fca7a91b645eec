"""`TYPE=lbfgs`. A round is ten iterations, since saving the history takes about as long as one.

The driver imports this module too, so NumPy is imported only where it is needed.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from math import ceil, isfinite, log
from typing import TYPE_CHECKING

from perceptron.core.errors import UserError
from perceptron.core.kernels.buffers import joined, zeros
from perceptron.core.kernels.sorted_keys import take_rows
from perceptron.core.options import Option, real, whole
from perceptron.core.records import replace
from perceptron.data.schema import Schema, Totals
from perceptron.data.shard import Shard
from perceptron.data.specs import InputSpec
from perceptron.evaluation.metrics import Figure, Metric
from perceptron.learners.exact.model import ExactCrfModel, ExactTraining, LbfgsState
from perceptron.learners.exact.solver import EXACT_FLAGS, GRADIENT_NORM, OBJECTIVE, ExactSolver
from perceptron.learning.learner import FeatureMemory
from perceptron.linear.evidence import Evidence
from perceptron.linear.first_strengths import learned_strengths
from perceptron.linear.flags import BIAS, INTERCEPT, L1, LOSS, PAIRS, STANDARD_ERRORS
from perceptron.linear.model import LinearModel
from perceptron.linear.weights import Weights, rows_of
from perceptron.models.model import Model, ModelFields
from perceptron.sequence.model import BIO, check_scheme
from perceptron.sequence.sentence_loss import SentenceLoss

if TYPE_CHECKING:
    from perceptron.core.ranks import Ranks
    from perceptron.learners.exact.learning_penalty import SumsOfRows
    from perceptron.prediction.predictor import ModelPredictor

ITERATIONS_A_ROUND = 10
TOL = Option(
    "tol", 1e-5, real(0, 1, above=True), "stop when ten iterations lower the objective by less than this share"
)
MAX_ITER = Option("max_iter", 1000, whole(1, 99_990), "iterations at most")
_TIGHT_TOLERANCE = 1e-11
# The history in single precision, once more as it is saved, and about ten vectors of doubles.
_BYTES_PER_WEIGHT = 2 * 20 * 4 + 10 * 8

ITERATIONS = Metric(name="iterations", title="iterations", higher_is_better=False)
WEIGHTS = Metric(name="weights", title="weights", higher_is_better=False, pattern="{:,}")


class Lbfgs(ExactSolver[LbfgsState]):
    state_type = LbfgsState
    model_type = ExactCrfModel
    flags = (*EXACT_FLAGS, PAIRS, BIO, TOL, MAX_ITER)
    own_flags = (TOL, MAX_ITER)
    takes_sequences = True
    continues = (*ExactSolver.continues, "crf")

    def check(self, spec: InputSpec, init: Model | None) -> None:
        super().check(spec, init)
        for flag in LOSS, INTERCEPT, STANDARD_ERRORS:
            if spec.has_sequences and self.settings.options[flag.name] not in (flag.default, 0):
                raise UserError(f"{flag.flag} is for rows, and {spec.format} has sequences")
        if self.option(PAIRS) == "seen" and not spec.has_sequences:
            raise UserError("on rows, lbfgs has a weight for every pair; for --pairs seen, use TYPE=logistic")

    def check_data(self, totals: Totals) -> list[str]:
        return super().check_data(totals) + (check_scheme(totals) if self.option(BIO) else [])

    def round_limit(self, requested: int) -> int:
        return ceil(self.option(MAX_ITER) / ITERATIONS_A_ROUND)

    def memory_per_feature(self, totals: Totals, key_count: int) -> FeatureMemory:
        if not totals.input.has_sequences:
            width, remedy = totals.score_count, "use TYPE=logistic with --pairs seen"
        else:
            width, remedy = len(totals.labels) if self.option(PAIRS) == "all" else 1, "give --pairs seen"
        return FeatureMemory(training=_BYTES_PER_WEIGHT * width, model=0, remedy=remedy if width > 1 else None)

    def start(self, schema: Schema, init: LinearModel | None) -> LbfgsState:
        import numpy as np

        from perceptron.linear.memory import penalty_of
        from perceptron.linear.mixing import aligned

        no_history = zeros("f", 0)
        if not schema.input.has_sequences:
            on_rows = self.start_on_rows(schema, init)
            return LbfgsState(**on_rows.field_values(), steps=no_history, gradient_changes=no_history)
        weights = aligned(init.weights, init, schema.keys, schema.labels) if init else Weights.empty()
        first = self.first_state(schema, init, np.array(weights.weight, float).data)
        first = replace(first, cells=weights.cells, sentence_loss=SentenceLoss.of(self.settings.options, schema))
        state = LbfgsState(**first.field_values(), steps=no_history, gradient_changes=no_history)
        if not (memory := self.memory(schema, init)):
            return state
        centre, stiffness = penalty_of(memory, state.strengths, self.settings.options).columns()
        return replace(state, centre=np.array(centre, float).data, stiffness=np.array(stiffness, float).data)

    def restarted(self, state: LbfgsState) -> LbfgsState:
        return replace(state, steps=zeros("f", 0), gradient_changes=zeros("f", 0), curvatures=[])

    def row_sums(self, state: LbfgsState) -> SumsOfRows:
        from perceptron.learners.exact.crf_objective import token_sums

        return partial(token_sums, state) if state.sentence_loss else super().row_sums(state)

    def search(self, state: LbfgsState, shards: list[Shard], ranks: Ranks) -> Iterator[LbfgsState]:
        import numpy as np

        from perceptron.learners.exact.crf_objective import crf_objective, with_seen_cells
        from perceptron.learners.exact.objective import PenalisedLoss
        from perceptron.optimize.lbfgs import Pair, minimise

        if state.sentence_loss and state.objective is None:
            state = with_seen_cells(state, shards, ranks)
        point, most = np.asarray(state.weight), self.option(MAX_ITER)
        shape = len(state.curvatures), len(point)
        steps, changes = (np.asarray(array).reshape(shape) for array in (state.steps, state.gradient_changes))
        history = list(map(Pair, steps, changes, state.curvatures))
        batch_sizes = (
            min(ITERATIONS_A_ROUND, most - done) for done in range(state.iterations, most, ITERATIONS_A_ROUND)
        )
        rows = self.row_problem(state, shards, ranks) if state.loss else None
        objective = (
            PenalisedLoss(rows.loss, rows.penalty)
            if rows
            else crf_objective(state, self.settings.options, shards, ranks)
        )
        tolerance = min(self.option(TOL), _TIGHT_TOLERANCE if self.needs_tight_tolerance(state) else 1)
        l1 = self.option(L1) * state.weight_strengths() if self.option(L1) else None
        for iterate in minimise(objective, point, history, l1, batch_sizes):
            if not isfinite(iterate.value):
                raise UserError("the objective overflowed; lower --c, or scale down the features or the weights")
            share_gained = iterate.gain / iterate.value if iterate.value > 0 else 0.0
            is_flat = iterate.iterations == ITERATIONS_A_ROUND and share_gained <= tolerance
            history = [] if is_flat or iterate.stalled else iterate.history
            state = replace(
                state,
                round=state.round + 1,
                finished=is_flat or iterate.stalled,
                weight=iterate.point.data,
                steps=joined([zeros("f", 0), *(pair.step.data for pair in history)]),
                gradient_changes=joined([zeros("f", 0), *(pair.gradient_change.data for pair in history)]),
                curvatures=[pair.curvature for pair in history],
                iterations=state.iterations + iterate.iterations,
                objective=iterate.value,
                gradient_norm=iterate.gradient_norm,
                share_gained=share_gained,
                weight_count=int(np.count_nonzero(iterate.point)),
            )
            if iterate.stalled:  # its last trial was not taken
                objective.move_to(iterate.point)
            if state.updates_left and not rows:
                state = replace(state, curvature=objective.loss.hessian_diagonal().astype(np.float32).data)
            yield self.with_curvature(state, rows) if rows else state

    @staticmethod
    def predictor(model: LinearModel) -> ModelPredictor:
        from perceptron.sequence.tagger import CrfTagger

        return CrfTagger(model) if model.input.has_sequences else ExactSolver.predictor(model)

    def summary(self, state: LbfgsState) -> list[Figure]:
        figures = [OBJECTIVE.of(state.objective or 0.0), GRADIENT_NORM.of(state.gradient_norm)]
        if self.option(L1):
            figures.append(WEIGHTS.of(state.weight_count))
        return [*figures, ITERATIONS.of(state.iterations)]

    def share_done(self, state: LbfgsState) -> float:
        """The share is on a logarithmic scale, on which the gains fall about evenly."""
        if state.finished or state.share_gained <= self.option(TOL):
            return 1
        by_gain = log(state.share_gained, self.option(TOL)) if state.share_gained < 1 else 0
        return max(by_gain, state.iterations / self.option(MAX_ITER))

    def warning(self, state: LbfgsState) -> str | None:
        if state.finished:
            return None
        return f"stopped at --max-iter={self.option(MAX_ITER)}, short of the optimum; raise it, or --tol"

    def export(self, state: LbfgsState, schema: Schema, common: ModelFields) -> LinearModel:
        import numpy as np

        if state.cells is None:
            return self.export_rows(state, schema, common)
        weight = np.asarray(state.weight).astype(np.float32)
        weights = Weights.from_columns(np.asarray(state.cells)[weight != 0], [weight[weight != 0]])
        evidence = Evidence(strength=take_rows(state.strengths, rows_of(weights.cells))) if state.search else None
        strengths = learned_strengths(state.search, schema) if state.search else None
        common["options"] = common["options"] | {BIAS.name: 0.0}  # templates bring their own
        common["keys"], weights = weights.without_unused_features(schema.keys)
        training = ExactTraining(round=state.round, objective=state.objective)
        return ExactCrfModel(**common, weights=weights, training=training, evidence=evidence, strengths=strengths)
