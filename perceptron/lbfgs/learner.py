"""`TYPE=lbfgs`. A round is ten iterations, since saving the history takes about as long as one.

The driver imports this module too, so NumPy is imported only where it is needed.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import ceil, isfinite, log
from typing import TYPE_CHECKING

from perceptron.core.errors import UserError
from perceptron.core.kernels.buffers import joined, zeros
from perceptron.core.options import Option, real, whole
from perceptron.core.records import F32, F64, U64, replace
from perceptron.evaluation.metrics import Figure, Metric
from perceptron.learning.class_weights import CLASS_WEIGHT
from perceptron.learning.learner import FeatureMemory, Solver, State
from perceptron.linear.flags import BIAS, L1, L2, PAIRS, C
from perceptron.linear.losses import label_costs
from perceptron.linear.model import LinearModel, LogisticModel, Training
from perceptron.linear.tron import GRADIENT_NORM, OBJECTIVE
from perceptron.linear.weights import Weights, dense_width
from perceptron.sequence.model import BIO, check_scheme
from perceptron.sequence.sentence_loss import SentenceLoss

if TYPE_CHECKING:
    from perceptron.core.ranks import Ranks
    from perceptron.data.schema import Schema, Totals
    from perceptron.data.shard import Shard
    from perceptron.data.specs import InputSpec
    from perceptron.learning.model import Model, ModelFields
    from perceptron.learning.predictor import Predictor

ITERATIONS_A_ROUND = 10
TOL = Option(
    "tol", 1e-5, real(0, 1, above=True), "stop when ten iterations lower the objective by less than this share"
)
MAX_ITER = Option("max_iter", 1000, whole(1, 99_990), "iterations at most")
# The history in single precision, once more as it is saved, and about ten vectors of doubles.
_BYTES_PER_WEIGHT = 2 * 20 * 4 + 10 * 8

ITERATIONS = Metric(name="iterations", title="iterations", higher_is_better=False)
WEIGHTS = Metric(name="weights", title="weights", higher_is_better=False, pattern="{:,}")


class LbfgsTraining(Training):
    objective: float | None  # None if it had no round


class LbfgsModel(LogisticModel):
    training: LbfgsTraining

    def predictor(self) -> Predictor:
        from perceptron.sequence.tagger import CrfTagger

        return CrfTagger(self) if self.input.has_sequences else super().predictor()


class LbfgsState(State):
    weight: F64  # [features, width] for rows, and [cells] for a CRF
    costs: list[float]  # [labels], for rows
    # For a CRF. Before the first round, the cells are only those of the model that it starts from.
    cells: U64 | None = None
    sentence_loss: SentenceLoss | None = None

    # The history, oldest first. It is dropped when the search is finished.
    steps: F32  # [pairs, weights]
    gradient_changes: F32  # [pairs, weights]
    curvatures: list[float] = []  # [pairs]

    iterations: int = 0
    objective: float | None = None
    gradient_norm: float = 0.0
    share_gained: float = 1.0  # of the objective, in the last round
    weight_count: int = 0  # of those that are not 0


class Lbfgs(Solver[LbfgsState, LinearModel]):
    state_type = LbfgsState
    model_type = LbfgsModel
    flags = (C, L1, L2, BIAS, CLASS_WEIGHT, PAIRS, BIO, TOL, MAX_ITER)
    takes_sequences = True
    takes_base_scores = True
    continues = ("lbfgs", "crf", "logistic", "tron")

    def check(self, spec: InputSpec, init: Model | None) -> None:
        super().check(spec, init)
        if self.option(PAIRS) == "seen" and not spec.has_sequences:
            raise UserError("on rows, lbfgs has a weight for every pair; for --pairs seen, use TYPE=logistic")

    def check_data(self, totals: Totals) -> list[str]:
        return super().check_data(totals) + (check_scheme(totals) if self.option(BIO) else [])

    def round_limit(self, requested: int) -> int:
        return ceil(self.option(MAX_ITER) / ITERATIONS_A_ROUND)

    def memory_per_feature(self, totals: Totals, key_count: int) -> FeatureMemory:
        if not totals.input.has_sequences:
            width, remedy = dense_width(len(totals.labels)), "use TYPE=logistic with --pairs seen"
        else:
            width, remedy = len(totals.labels) if self.option(PAIRS) == "all" else 1, "give --pairs seen"
        return FeatureMemory(training=_BYTES_PER_WEIGHT * width, model=0, remedy=remedy if width > 1 else None)

    def start(self, schema: Schema, init: LinearModel | None) -> LbfgsState:
        import numpy as np

        from perceptron.linear.mixing import aligned

        weights = aligned(init.weights, init, schema.keys, schema.labels) if init else Weights.empty()
        is_crf = schema.input.has_sequences
        column = weights.weight if is_crf else weights.dense(weights.weight, len(schema.keys), len(schema.labels))
        return LbfgsState(
            round=init.training.round if init else 0,
            weight=np.array(column, float).data,
            costs=label_costs(self.settings.options, schema),
            cells=weights.cells if is_crf else None,
            sentence_loss=SentenceLoss.of(self.settings.options, schema) if is_crf else None,
            steps=zeros("f", 0),
            gradient_changes=zeros("f", 0),
        )

    def solve(self, state: LbfgsState, shards: list[Shard], ranks: Ranks) -> Iterator[LbfgsState]:
        import numpy as np

        from perceptron.lbfgs.objectives import objective_of, with_seen_cells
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
        objective = objective_of(state, self.settings.options, shards, ranks)
        for iterate in minimise(objective, point, history, self.option(L1), batch_sizes):
            if not isfinite(iterate.value):
                raise UserError("the objective overflowed; lower --c, or scale down the features or the weights")
            share_gained = iterate.gain / iterate.value if iterate.value > 0 else 0.0
            is_flat = iterate.iterations == ITERATIONS_A_ROUND and share_gained <= self.option(TOL)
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
            yield state

    def summary(self, state: LbfgsState) -> list[Figure]:
        figures = [OBJECTIVE.of(state.objective or 0.0), GRADIENT_NORM.of(state.gradient_norm)]
        if self.option(L1):
            figures.append(WEIGHTS.of(state.weight_count))
        return [*figures, ITERATIONS.of(state.iterations)]

    def share_done(self, state: LbfgsState) -> float:
        """On a logarithmic scale, on which the gains fall about evenly."""
        if state.finished or state.share_gained <= self.option(TOL):
            return 1
        by_gain = log(state.share_gained, self.option(TOL)) if state.share_gained < 1 else 0
        return max(by_gain, state.iterations / self.option(MAX_ITER))

    def warning(self, state: LbfgsState) -> str | None:
        if state.finished:
            return None
        return f"stopped at --max-iter={self.option(MAX_ITER)}, short of the optimum; raise it, or --tol"

    def export(self, state: LbfgsState, schema: Schema, common: ModelFields) -> LbfgsModel:
        import numpy as np

        weight = np.asarray(state.weight).astype(np.float32)
        if state.cells is None:
            weights = Weights.from_dense([weight], len(schema.labels))
        else:
            weights = Weights.from_columns(np.asarray(state.cells)[weight != 0], [weight[weight != 0]])
            common["options"] = common["options"] | {BIAS.name: 0.0}  # templates bring their own
        common["keys"], weights = weights.without_unused_features(schema.keys)
        return LbfgsModel(
            **common, weights=weights, training=LbfgsTraining(round=state.round, objective=state.objective)
        )
