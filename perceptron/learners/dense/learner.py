"""The learner that runs the reductions which its type names, all on each tile while it is loaded."""

from typing import Any

import numpy as np

from perceptron.core.errors import UserError
from perceptron.core.options import Option, OptionValues
from perceptron.core.records import F64, Array, replace
from perceptron.data.description import LearnerNeeds
from perceptron.data.schema import Schema
from perceptron.data.shard import Shard
from perceptron.data.specs import CENTRED, EXPANDING, STANDARDISED, ArraySpec, InputSpec, TableSpec
from perceptron.evaluation.metrics import Figure
from perceptron.learners.dense.clusters import Fuzzy, KMeans
from perceptron.learners.dense.columns import DenseColumns, choose_columns, column_factors
from perceptron.learners.dense.devices import DEVICES, check_gpu
from perceptron.learners.dense.flags import AREA_WEIGHTS, COMPONENTS, DEVICE, FUZZIFIER, SCALE, TOL, K
from perceptron.learners.dense.model import Clusters, DenseModel, DenseTraining
from perceptron.learners.dense.pca import TallPca, WidePca, choose_pca
from perceptron.learners.dense.reduction import Reduction
from perceptron.learners.dense.seeding import Sampling, clusterings_in
from perceptron.learners.dense.state import DenseChange, DenseState, flat
from perceptron.learners.dense.tiles import Rows
from perceptron.learning.learner import LearnerSettings, ShardLearner
from perceptron.models.model import Model, ModelFields
from perceptron.prediction.predictor import ModelPredictor

_REDUCTION_TYPES: list[type[Reduction]] = [Sampling, KMeans, Fuzzy, TallPca, WidePca]
_REDUCTIONS = {reduction.name: reduction for reduction in _REDUCTION_TYPES}
_TYPES_OF_FLAG: dict[Option[Any], list[str]] = {COMPONENTS: ["pca"], FUZZIFIER: ["fuzzy"], TOL: ["kmeans", "fuzzy"]}


class Dense(ShardLearner[DenseState, DenseChange, DenseModel]):
    state_type = DenseState
    change_type = DenseChange
    model_type = DenseModel
    flags = (K, COMPONENTS, FUZZIFIER, TOL, SCALE, AREA_WEIGHTS, DEVICE)
    needs = LearnerNeeds(supervised=False, numbers=CENTRED, bools_are_numbers=True)
    may_finish_early = True

    def __init__(self, settings: LearnerSettings) -> None:
        super().__init__(settings)
        numbers = STANDARDISED if self.option(SCALE) else CENTRED
        self.needs = replace(self.needs, numbers=numbers, area_weights=self.option(AREA_WEIGHTS))

    @property
    def clusterings(self) -> list[str]:
        return clusterings_in(self.settings.type)

    def check_given(self, given: OptionValues) -> None:
        name = self.settings.type
        for flag, users in _TYPES_OF_FLAG.items():
            if flag.name in given and set(users).isdisjoint(name.split("+")):
                raise UserError(f"{flag.flag} is for {' and '.join(users)}, and does nothing in {name}; leave it out")
        if not self.clusterings and K.name in given and self.option(COMPONENTS) not in (None, self.option(K)):
            raise UserError("for pca alone, --k and --components are both the number of components; give one")

    def can_continue(self, init: Model) -> bool:
        return bool(self.clusterings and clusterings_in(init.type))

    def check(self, spec: InputSpec, init: Model | None) -> None:
        super().check(spec, init)
        if init and (their_k := K.value_in(init.options)) != self.option(K):
            raise UserError(f"--k={self.option(K)}: the model to continue from has {their_k} centres; leave it unset")
        if isinstance(spec, TableSpec) and (spec.crosses() or spec.used_as(*EXPANDING)):
            raise UserError(
                f"FORMULA (--formula): the {self.settings.type} learner takes plain columns: no crosses, text() or s()"
            )
        for flag in SCALE, AREA_WEIGHTS:
            if init and flag.value_in(init.options) != self.option(flag):
                raise UserError(f"the model to continue from has another {flag.flag}; leave it unset")
        if self.option(SCALE) and not isinstance(spec, TableSpec | ArraySpec):
            raise UserError(f"--scale is for tables and arrays, not {spec.format}")
        if self.option(AREA_WEIGHTS) and not isinstance(spec, ArraySpec):
            raise UserError(f"--area-weights is for netCDF fields, not {spec.format}")
        if self.option(DEVICE) == "cuda":
            check_gpu()

    def round_limit(self, requested: int) -> int:
        return requested if self.clusterings else 1

    def start(self, schema: Schema, init: DenseModel | None) -> DenseState:
        columns = choose_columns(schema, init)
        factors = column_factors(schema.input, columns.keys)
        due = [Sampling.name] if self.clusterings and not init else self.clusterings
        if "pca" in self.settings.type.split("+"):
            due.append(choose_pca(schema.example_count, len(columns.keys)))
        kmeans = fuzzy = None
        if init and "kmeans" in self.clusterings:
            kmeans = _inherited(init.kmeans or init.fuzzy, init, columns, factors)
        if init and "fuzzy" in self.clusterings:
            fuzzy = _inherited(init.fuzzy or init.kmeans, init, columns, factors)
        return DenseState(
            round=init.training.round if init else 0,
            keys=columns.keys.data,
            origin=flat(columns.origin),
            factors=flat(factors),
            row_count=schema.example_count,
            due=due,
            kmeans=kmeans,
            fuzzy=fuzzy,
        )

    def _reductions(self, names: list[str], width: int) -> list[Reduction]:
        return [_REDUCTIONS[name](self.settings, width) for name in names]

    def step(self, state: DenseState, shard: Shard, job: int) -> DenseChange:
        rows, device = Rows(shard, state.keys, np.multiply(state.origin, state.factors)), DEVICES[self.option(DEVICE)]()
        accumulators = [reduction.begin(state, rows, device) for reduction in self._reductions(state.due, rows.width)]
        for tile in device.tiles(rows, self.option(K) if self.clusterings else 0):
            for accumulator in accumulators:
                accumulator.add(tile)
        change = DenseChange(due=state.due, width=rows.width)
        for accumulator in accumulators:
            change = accumulator.finish(change)
        return change

    def combine(self, changes: list[DenseChange]) -> DenseChange:
        total = DenseChange(due=changes[0].due, width=changes[0].width)
        for reduction in self._reductions(total.due, total.width):
            total = reduction.combine(changes, total)
        return total

    def advance(self, state: DenseState, total: DenseChange) -> DenseState:
        state = replace(state, round=state.round + 1, due=[], figures=[])
        for reduction in self._reductions(total.due, total.width):
            state = reduction.advance(state, total)
        return replace(state, finished=not state.due)

    def summary(self, state: DenseState) -> list[Figure]:
        return state.figures

    def warning(self, state: DenseState) -> str | None:
        if state.due:
            return f"the centres of {' and '.join(state.due)} were still moving; raise ITER (--iter) to go on"
        return None

    @staticmethod
    def predictor(model: DenseModel) -> ModelPredictor:
        from perceptron.learners.dense.predictors import FuzzyPredictor, KMeansPredictor, PcaPredictor

        first_part = model.type.partition("+")[0]
        if first_part == "kmeans" and model.kmeans:
            return KMeansPredictor(model, model.kmeans)
        if first_part == "fuzzy" and model.fuzzy:
            return FuzzyPredictor(model, model.fuzzy)
        assert model.pca
        return PcaPredictor(model, model.pca)

    def export(self, state: DenseState, schema: Schema, common: ModelFields) -> DenseModel:
        origin = np.asarray(state.origin)

        def in_input_terms(points: Array) -> F64:
            return flat(np.reshape(points, (-1, len(origin))) / state.factors + origin)

        common["keys"] = state.keys
        # Where a model was trained does not bind those who train it further.
        common["options"] = {name: value for name, value in common["options"].items() if name != DEVICE.name}
        return DenseModel(
            **common,
            origin=state.origin,
            kmeans=replace(state.kmeans, centres=in_input_terms(state.kmeans.centres)) if state.kmeans else None,
            fuzzy=replace(state.fuzzy, centres=in_input_terms(state.fuzzy.centres)) if state.fuzzy else None,
            pca=replace(state.pca, mean=in_input_terms(state.pca.mean)) if state.pca else None,
            training=DenseTraining(round=state.round, converged=not state.due),
        )


def _inherited(clusters: Clusters | None, init: DenseModel, columns: DenseColumns, factors: np.ndarray) -> Clusters:
    """A model's centres as a state holds them. A column that is new has been 0 so far."""
    assert clusters
    old_centres = np.reshape(clusters.centres, (-1, len(init.keys)))
    centres = np.zeros((len(old_centres), len(columns.keys)))
    centres[:, np.searchsorted(columns.keys, init.keys)] = old_centres
    return Clusters(centres=flat((centres - columns.origin) * factors))
