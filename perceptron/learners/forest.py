"""Breiman's random forest. Jobs share out the trees, and each reads all the rows."""

from __future__ import annotations

from math import isqrt

from perceptron.errors import UserError
from perceptron.kernels.buffers import array_of
from perceptron.kernels.forest import UNIT, Grower, add_up
from perceptron.kernels.out_of_bag import share_wrong
from perceptron.kernels.hashing import derive_seed, hash64
from perceptron.kernels.trees import ARRAYS
from perceptron.kernels.variables import Columns
from perceptron.learners.base import Learner, Plan
from perceptron.learners.linear import CLASS_WEIGHT, class_weights
from perceptron.options import Option, whole
from perceptron.store import Bundle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from perceptron.formats.reader import Reader
    from perceptron.store import Meta

TREES = Option("trees", 500, whole(1, 1_000_000), "how many trees")
MTRY = Option("mtry", None, whole(1), "variables tried at each split (default: the square root of their number)")
MIN_LEAF = Option("min_leaf", 1, whole(1), "the fewest rows in a leaf")
MAX_DEPTH = Option("max_depth", None, whole(1), "the most splits from root to leaf (default: no limit)")

# Each job holds four bytes for every row and variable. Past this many, at least one in ten must be in the input.
MOST_SPARSE_CELLS = 500_000_000
_SUMS = ("votes", "impurity", "permutation")


class Forest(Learner):
    declared = (TREES, MTRY, MIN_LEAF, MAX_DEPTH, CLASS_WEIGHT)
    standardises = False

    def check(self, reader: Reader, init: Bundle | None) -> None:
        super().check(reader, init)
        for term in reader.spec.get("terms", []):
            if len(term) > 1:
                names = [reader.spec["columns"][column] for column in term]
                raise UserError(
                    f"a forest finds interactions itself; in FORMULA (--formula), write {' + '.join(names)} "
                    f"and not {':'.join(names)} or {'*'.join(names)}"
                )

    def plan(self, shards: int, rounds: int) -> Plan:
        return Plan(rounds=1, jobs=min(shards, self.options["trees"]), reads_all=True)

    def start(self, schema: Bundle, init: Bundle | None) -> Bundle:
        spec, rows = schema.meta["input"], sum(schema.meta["shard_sizes"])
        column_keys = [
            hash64(spec["columns"][column].encode()) if spec["scaling"][column] else 0
            for (column,) in spec.get("terms", [])
        ]
        variables = len(column_keys) or len(schema["keys"])
        if not column_keys and rows * variables > max(MOST_SPARSE_CELLS, 10 * sum(schema["counts"])):
            raise UserError(
                f"{rows:,} sparse rows of {variables:,} features are too many for a forest, which fills in the zeros, "
                f"up to {MOST_SPARSE_CELLS:,} cells; drop rare features with MIN_COUNT (--min-count), or use logistic"
            )
        meta = {"round": 0, "variables": variables, "costs": class_weights(self.options["class_weight"], schema.meta)}
        return Bundle(meta, {"column_keys": array_of("Q", column_keys)})

    def step_on_all(self, state: Bundle, shards: list[Bundle], number: int) -> Bundle:
        columns, costs = Columns(shards, state["column_keys"], state.meta["variables"]), state.meta["costs"]
        if not any(costs[label] for label in columns.labels):
            raise UserError("every row has a weight of 0; there is nothing to train on")
        mtry, depth = (
            self.options["mtry"] or isqrt(len(columns.varying)),
            self.options["max_depth"] or columns.row_count,
        )
        grower = Grower(columns, array_of("d", costs), mtry, self.options["min_leaf"], depth)
        trees, jobs = self.options["trees"], self.plan(len(shards), 1).jobs
        for tree in range(trees * (number - 1) // jobs, trees * number // jobs):
            grower.grow(derive_seed(self.seed, tree))
        return Bundle({}, grower.finish() | {"labels": columns.labels, "weights": columns.weights})

    def combine(self, changes: list[Bundle]) -> Bundle:
        trees = {name: _joined([change[name] for change in changes]) for name in ARRAYS}
        sums = {name: add_up([change[name] for change in changes]) for name in _SUMS}
        return changes[0] | Bundle({}, trees | sums)

    def advance(self, state: Bundle, total: Bundle) -> Bundle:
        arrays = {name: total[name] for name in ARRAYS}
        for name, divisor in ("impurity", sum(total["impurity"]) or 1), ("permutation", UNIT * self.options["trees"]):
            arrays[f"{name}_importance"] = array_of("f", [part / divisor for part in total[name]])
        error = share_wrong(total["votes"], total["labels"], total["weights"])
        return state | Bundle({"round": 1, "out_of_bag_error": error}, arrays)

    def summary(self, state: Meta) -> dict[str, float]:
        return {} if state["out_of_bag_error"] is None else {"out_of_bag_error": state["out_of_bag_error"]}

    def export(self, state: Bundle, schema: Bundle) -> Bundle:
        return Bundle({"out_of_bag_error": state.meta["out_of_bag_error"]}, state.arrays() | {"keys": schema["keys"]})


def _joined(arrays: list[memoryview]) -> memoryview:
    return memoryview(b"".join(arrays)).cast(arrays[0].format)  # type: ignore[call-overload]
