"""Breiman's random forest. Jobs share out the trees, and each reads all the rows."""

from __future__ import annotations

from math import isqrt

from perceptron.core.errors import UserError, listing
from perceptron.core.kernels.buffers import array_of
from perceptron.core.kernels.hashing import derive_seed, hash64
from perceptron.core.options import Option, whole
from perceptron.core.store import Bundle
from perceptron.forest.kernels.growing import UNIT, Grower, add_up
from perceptron.forest.kernels.out_of_bag import share_wrong
from perceptron.forest.kernels.trees import ARRAYS
from perceptron.forest.kernels.variables import Columns
from perceptron.learning.learner import Learner, Plan
from perceptron.linear.common import CLASS_WEIGHT, class_weights

TYPE_CHECKING = False
if TYPE_CHECKING:
    from perceptron.core.store import Meta
    from perceptron.data.formats.reader import Reader

TREES = Option("trees", 500, whole(1, 1_000_000), "how many trees")
MTRY = Option("mtry", None, whole(1), "variables tried at each split (default: the square root of their number)")
MIN_LEAF = Option("min_leaf", 1, whole(1), "the fewest rows in a leaf")
MAX_DEPTH = Option("max_depth", None, whole(1), "the most splits from root to leaf (default: no limit)")

# Each job holds four bytes for every row and variable. Past this many, at least one in ten must be in the input.
MOST_SPARSE_CELLS = 500_000_000
# A category that has more levels than the first, with fewer rows for each than the second, is warned of.
_MANY_LEVELS, _FEW_ROWS = 32, 10
_SUMS = ("votes", "impurity", "permutation")


class Forest(Learner):
    declared = (TREES, MTRY, MIN_LEAF, MAX_DEPTH, CLASS_WEIGHT)
    numbers = "precise"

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
        table = [(spec["columns"][column], spec["scaling"][column]) for (column,) in spec.get("terms", [])]
        column_keys = [hash64(name.encode()) if scaling else 0 for name, scaling in table]
        variables = len(column_keys) or len(schema["keys"])
        if not column_keys and rows * variables > max(MOST_SPARSE_CELLS, 10 * sum(schema["counts"])):
            raise UserError(
                f"{rows:,} sparse rows of {variables:,} features are too many for a forest, which fills in the zeros, "
                f"up to {MOST_SPARSE_CELLS:,} cells; drop rare features with MIN_COUNT (--min-count), or use logistic"
            )
        meta = {"round": 0, "variables": variables, "costs": class_weights(self.options["class_weight"], schema.meta)}
        meta["categories"] = [[variable, name] for variable, (name, scaling) in enumerate(table) if not scaling]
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
        most_levels = max(_MANY_LEVELS, columns.row_count // _FEW_ROWS)
        crowded = [name for variable, name in state.meta["categories"] if columns.count_values(variable) > most_levels]
        return Bundle({"crowded": crowded}, grower.finish() | {"labels": columns.labels, "weights": columns.weights})

    def combine(self, changes: list[Bundle]) -> Bundle:
        trees = {name: _joined([change[name] for change in changes]) for name in ARRAYS}
        sums = {name: add_up([change[name] for change in changes]) for name in _SUMS}
        return changes[0] | Bundle({}, trees | sums)

    def advance(self, state: Bundle, total: Bundle) -> Bundle:
        arrays = {name: total[name] for name in ARRAYS}
        for name, divisor in ("impurity", sum(total["impurity"]) or 1), ("permutation", UNIT * self.options["trees"]):
            arrays[f"{name}_importance"] = array_of("f", [part / divisor for part in total[name]])
        error = share_wrong(total["votes"], total["labels"], total["weights"])
        return state | Bundle(total.meta | {"round": 1, "out_of_bag_error": error}, arrays)

    def summary(self, state: Meta) -> dict[str, float]:
        return {} if state["out_of_bag_error"] is None else {"out_of_bag_error": state["out_of_bag_error"]}

    def shortfall(self, state: Meta) -> str | None:
        if not state["crowded"]:
            return None
        return (
            f"{listing(state['crowded'])}: so many levels, with so few rows each, that trees learn them by heart; "
            "leave such columns out of FORMULA (--formula), or pool rare levels with MIN_COUNT (--min-count)"
        )

    def export(self, state: Bundle, schema: Bundle) -> Bundle:
        return Bundle({"out_of_bag_error": state.meta["out_of_bag_error"]}, state.arrays() | {"keys": schema["keys"]})


def _joined(arrays: list[memoryview]) -> memoryview:
    return memoryview(b"".join(arrays)).cast(arrays[0].format)  # type: ignore[call-overload]
