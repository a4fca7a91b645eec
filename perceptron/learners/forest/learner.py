"""Breiman's random forest. There is one round, whose jobs share out the trees and each read all the rows."""

from __future__ import annotations

from math import frexp, isqrt, ldexp, sqrt
from typing import TYPE_CHECKING

from perceptron.core.errors import UserError, listing
from perceptron.core.kernels.buffers import array_of, zeros
from perceptron.core.kernels.hashing import derive_seed
from perceptron.core.options import Option, one_of, optional, whole
from perceptron.core.records import F32, I64, U32, U64, Record, replace
from perceptron.data.description import LearnerNeeds
from perceptron.data.keys import key_of, name_in_training
from perceptron.data.schema import Schema
from perceptron.data.shard import Shard
from perceptron.data.specs import EXPANDING, LARGEST_VALUE, NUMBER, PRECISE, InputSpec, TableSpec
from perceptron.evaluation.metrics import Figure, Metric, percentage
from perceptron.learners.forest.kernels.growing import UNIT, Grower, add_up
from perceptron.learners.forest.kernels.out_of_bag import mean_squared_error, share_wrong
from perceptron.learners.forest.kernels.variables import Columns
from perceptron.learners.forest.model import ForestModel, TreeArrays
from perceptron.learning.class_weights import CLASS_WEIGHT, class_weights
from perceptron.learning.learner import LearnerSettings, State, WholeDataLearner
from perceptron.linear.losses import label_digits
from perceptron.models.model import Model, ModelFields

if TYPE_CHECKING:
    from perceptron.prediction.predictor import ModelPredictor

TREES = Option("trees", 500, whole(1, 1_000_000), "how many trees")
MTRY = optional(
    "mtry",
    whole(1),
    "variables tried at each split (default: the square root of their number; for numbers, at least a third)",
)
MIN_LEAF = Option("min_leaf", 1, whole(1), "the fewest rows in a leaf")
MAX_DEPTH = optional("max_depth", whole(1), "the most splits from root to leaf (default: no limit)")
LOSS = Option("loss", "gini", one_of("gini", "squared"), "gini for classes, or squared for numbers")

OUT_OF_BAG_RMSE = Metric(name="out_of_bag_rmse", title="out-of-bag RMSE", higher_is_better=False)
OUT_OF_BAG_ERROR = percentage("out_of_bag_error", "out-of-bag error", higher_is_better=False)

# Each job holds four bytes for every row and variable. Past this many, at least one in ten must be in the input.
MOST_SPARSE_CELLS = 500_000_000
# A category looks like a column of ids if it has more than this many levels, with fewer than this many rows for each.
_MANY_LEVELS = 32
_FEW_ROWS = 10


class ForestState(State):
    variable_count: int
    column_keys: U64  # as in the model
    categories: list[tuple[int, str]]  # the variable and the name of each
    class_weights: list[float]  # [labels]
    # Trees learn numbers as (number - offset) / scale. For classes, the scale is 0.
    label_offset: float = 0.0
    label_scale: float = 0.0

    # The rest is empty until the round is over.
    trees: TreeArrays
    impurity_importance: F32  # [variables]
    permutation_importance: F32  # [variables]
    out_of_bag_error: float | None = None
    columns_like_ids: list[str] = []


class ForestChange(Record):
    """Some trees, and sums over them. The sums are whole numbers, in which UNIT stands for 1."""

    trees: TreeArrays
    votes: I64  # [rows, labels]: of the trees that did not draw the row
    impurity: I64  # [variables]
    permutation: I64  # [variables]
    # These are the same in every job.
    labels: U32  # [rows]
    weights: F32  # [rows]
    targets: F32  # [rows], or empty
    columns_like_ids: list[str]


class Forest(WholeDataLearner[ForestState, ForestChange, ForestModel]):
    state_type = ForestState
    change_type = ForestChange
    model_type = ForestModel
    flags = (TREES, MTRY, MIN_LEAF, MAX_DEPTH, LOSS, CLASS_WEIGHT)
    needs = LearnerNeeds(supervised=True, numbers=PRECISE)

    def __init__(self, settings: LearnerSettings) -> None:
        super().__init__(settings)
        if self.option(LOSS) == "squared":
            self.needs = replace(self.needs, quantity=NUMBER)

    def check(self, spec: InputSpec, init: Model | None) -> None:
        super().check(spec, init)
        if self.needs.quantity and self.option(CLASS_WEIGHT):
            raise UserError("--class-weight does not apply to a regression; give the rows weights")
        if isinstance(spec, TableSpec) and spec.used_as(*EXPANDING):
            raise UserError("FORMULA (--formula): text() and s() need a linear learner, such as TYPE=logistic")
        if isinstance(spec, TableSpec) and spec.crosses():
            names = spec.crosses()[0]
            raise UserError(
                f"a forest finds interactions itself; in FORMULA (--formula), write {' + '.join(names)} "
                f"and not {':'.join(names)} or {'*'.join(names)}"
            )

    def round_limit(self, requested: int) -> int:
        return 1

    def job_count(self, shard_count: int) -> int:
        return min(shard_count, self.option(TREES))

    def start(self, schema: Schema, init: ForestModel | None) -> ForestState:
        column_keys, categories = [], []
        if isinstance(schema.input, TableSpec):
            scaling = schema.input.column_scaling()
            for variable, (column,) in enumerate(schema.input.terms):
                name = schema.input.columns[column]
                column_keys.append(key_of(name_in_training(name)) if scaling[name] else 0)
                if not scaling[name]:
                    categories.append((variable, name))
        else:
            _check_sparse_size(schema)
        variable_count = len(column_keys) or len(schema.keys)
        offset, scale = _offset_and_scale(schema) if self.needs.quantity else (0.0, 0.0)
        return ForestState(
            round=0,
            label_offset=offset,
            label_scale=scale,
            variable_count=variable_count,
            column_keys=array_of("Q", column_keys),
            categories=categories,
            class_weights=class_weights(self.option(CLASS_WEIGHT), schema),
            trees=_joined([]),
            impurity_importance=zeros("f", 0),
            permutation_importance=zeros("f", 0),
        )

    def step(self, state: ForestState, shards: list[Shard], job: int) -> ForestChange:
        columns = Columns(shards, state.column_keys, state.variable_count, state.label_offset, state.label_scale)
        mtry = self.option(MTRY) or max(
            isqrt(len(columns.varying)), len(columns.varying) // 3 if state.label_scale else 0
        )
        max_depth = self.option(MAX_DEPTH) or columns.row_count
        grower = Grower(columns, array_of("d", state.class_weights), mtry, self.option(MIN_LEAF), max_depth)
        trees, jobs = self.option(TREES), self.job_count(len(shards))
        for tree in range(trees * (job - 1) // jobs, trees * job // jobs):
            grower.grow(derive_seed(self.settings.seed, tree))
        most_levels = max(_MANY_LEVELS, columns.row_count // _FEW_ROWS)
        like_ids = [name for variable, name in state.categories if columns.count_values(variable) > most_levels]
        return ForestChange(
            trees=TreeArrays(**grower.tree_arrays()),
            votes=grower.votes(),
            impurity=grower.impurity(),
            permutation=grower.permutation(),
            labels=columns.labels,
            weights=columns.weights,
            targets=columns.targets,
            columns_like_ids=like_ids,
        )

    def combine(self, changes: list[ForestChange]) -> ForestChange:
        return replace(
            changes[0],
            trees=_joined([change.trees for change in changes]),
            votes=add_up([change.votes for change in changes]),
            impurity=add_up([change.impurity for change in changes]),
            permutation=add_up([change.permutation for change in changes]),
        )

    def advance(self, state: ForestState, total: ForestChange) -> ForestState:
        all_impurity, all_trees = sum(total.impurity) or 1, UNIT * self.option(TREES)
        if state.label_scale:
            square = mean_squared_error(total.votes, total.targets, total.weights)
            error = None if square is None else sqrt(square) * state.label_scale
            all_trees /= state.label_scale**2
        else:
            error = share_wrong(total.votes, total.labels, total.weights)
        return replace(
            state,
            round=1,
            trees=total.trees,
            impurity_importance=array_of("f", [part / all_impurity for part in total.impurity]),
            permutation_importance=array_of("f", [part / all_trees for part in total.permutation]),
            out_of_bag_error=error,
            columns_like_ids=total.columns_like_ids,
        )

    def summary(self, state: ForestState) -> list[Figure]:
        metric = OUT_OF_BAG_RMSE if state.label_scale else OUT_OF_BAG_ERROR
        return [] if state.out_of_bag_error is None else [metric.of(state.out_of_bag_error)]

    def warning(self, state: ForestState) -> str | None:
        if not state.columns_like_ids:
            return None
        return (
            f"{listing(state.columns_like_ids)}: so many levels, with so few rows each, that trees learn them by "
            "heart; leave such columns out of FORMULA (--formula), or pool rare levels with MIN_COUNT (--min-count)"
        )

    @staticmethod
    def predictor(model: ForestModel) -> ModelPredictor:
        from perceptron.learners.forest.predictor import ForestLabeller, ForestRegressor

        return ForestRegressor(model) if model.input.quantity else ForestLabeller(model)

    def export(self, state: ForestState, schema: Schema, common: ModelFields) -> ForestModel:
        if state.label_scale:
            digits = label_digits(schema, state.label_offset)
            common["input"] = replace(schema.input, label_offset=state.label_offset, label_digits=digits)
        return ForestModel(
            **common,
            label_scale=state.label_scale or None,
            trees=state.trees,
            column_keys=state.column_keys,
            impurity_importance=state.impurity_importance,
            permutation_importance=state.permutation_importance,
            out_of_bag_error=state.out_of_bag_error,
        )


def _offset_and_scale(schema: Schema) -> tuple[float, float]:
    """The point of the labels' range that is nearest to 0, and a power of two. Those lose the least precision."""
    least, most = schema.target_sums.extremes or (0.0, 0.0)
    offset = min(max(0.0, least), most)
    return offset, ldexp(1, frexp(max(most - offset, offset - least, 1 / LARGEST_VALUE))[1])


def _check_sparse_size(schema: Schema) -> None:
    rows, variables = schema.example_count, len(schema.keys)
    if rows * variables > max(MOST_SPARSE_CELLS, 10 * sum(schema.counts)):
        raise UserError(
            f"{rows:,} sparse rows of {variables:,} features are too many for a forest, which fills in the zeros, "
            f"up to {MOST_SPARSE_CELLS:,} cells; drop rare features with MIN_COUNT (--min-count), or use logistic"
        )


def _joined(forests: list[TreeArrays]) -> TreeArrays:
    """No array refers to a position in another, so forests are joined by joining each array."""
    arrays = {}
    for name in TreeArrays._fields:
        content = b"".join(getattr(forest, name) for forest in forests)
        arrays[name] = memoryview(content).cast(TreeArrays.field_type(name).typecode)
    return TreeArrays(**arrays)
