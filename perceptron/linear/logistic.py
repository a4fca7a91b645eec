"""L2-regularised logistic regression, binary and multinomial. `kernels/logistic.pyx` explains the epoch."""

from __future__ import annotations

from perceptron.core.errors import UserError
from perceptron.core.kernels.buffers import array_of, zeros
from perceptron.core.kernels.hashing import derive_seed, hash64
from perceptron.core.kernels.sorted_keys import add_rows, find_keys
from perceptron.core.options import Option, real
from perceptron.core.store import Bundle
from perceptron.data.kernels.builder import BIAS_NAME, TRANSITIONS_NAME
from perceptron.learning.learner import Learner
from perceptron.linear.common import (
    BIAS,
    CLASS_WEIGHT,
    class_weights,
    exported_cells,
    starting_cells,
)
from perceptron.linear.kernels.logistic import Epoch, Round, dense_column, row_order, sparse_columns, width_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from perceptron.core.store import Meta

C = Option("c", 1.0, real(0, above=True), "the weight of the loss against the penalty, as in LIBLINEAR")

COLUMNS = ("weight", "anchor", "gradient", "curvature")
# What a model keeps of a state's meta. `age` is the number of rounds made on the `problem` in hand.
_CARRIED = ("round", "problem", "age", "damping", "objective", "rose")

# Steps start long, and shorten as the damping closes a share of its distance to the last value each round.
FIRST_DAMPING = 1.0
LAST_DAMPING = 40.0
DAMPING_RATE = 0.12
# A model that meets new data is worth more than zeros, so its first steps are shorter.
WARM_DAMPING = 8.0
MOMENTUM = 0.8
OVERSHOOT = 1.25
# The first round's starting point is too poor to be an anchor, or to give a direction.
ANCHORED_FROM_AGE = 2
_ROUNDING = 1e-6


class Logistic(Learner):
    """A round also sums the loss, its gradient and its curvature at the weights that it was given."""

    declared = (C, BIAS, CLASS_WEIGHT)
    continues = ("logistic", "tron")

    def start(self, schema: Bundle, init: Bundle | None) -> Bundle:
        sizes, counts = schema.meta["shard_sizes"], self._counts(schema)
        costs = [self.options["c"] * weight for weight in class_weights(self.options["class_weight"], schema.meta)]
        problem = derive_seed(hash64(counts.cast("B")), schema.meta["label_counts"], costs, float(self.options["bias"]))
        meta = init.meta["training"] if init else {"round": 0}
        sparse = starting_cells(schema, init, COLUMNS)
        # A mix of models has the sum of their examples, and a gradient that belongs to none of them.
        same_problem = init and meta["problem"] == problem and init.meta["examples"] == sum(sizes)
        carried = COLUMNS if same_problem else ("weight",)
        arrays = {name: dense_column(sparse["cells"], sparse[name], len(counts), len(costs)) for name in carried}
        if not same_problem:
            unknown = zeros("f", len(counts) * width_for(len(costs)))
            arrays |= {"anchor": arrays["weight"], "gradient": unknown, "curvature": unknown}
            meta = {"round": meta["round"], "problem": problem, "age": 0, "objective": None, "rose": False}
            meta["damping"] = WARM_DAMPING if init else FIRST_DAMPING
        return Bundle(meta | {"costs": costs, "shards": sum(map(bool, sizes))}, arrays | {"counts": counts})

    def _counts(self, schema: Bundle) -> memoryview:
        """How many rows have each feature, whatever the number of shards."""

        def row_of(name: str) -> int:
            return find_keys(schema["keys"], array_of("Q", [hash64(name.encode())]))[0]

        sizes = schema.meta["shard_sizes"]
        counts = zeros("f", len(schema["counts"]))
        counts[:] = schema["counts"]
        # Each shard counts these two once, though no row lists them.
        counts[row_of(TRANSITIONS_NAME)] = max(counts[row_of(TRANSITIONS_NAME)] - len(sizes), 0)
        counts[row_of(BIAS_NAME)] = sum(sizes) if self.options["bias"] else 0
        return counts

    def _round(self, state: Bundle) -> Round:
        meta = state.meta
        gliding = self.mix == "adaptive" and meta["age"] >= ANCHORED_FROM_AGE and not meta["rose"]
        return Round(state, len(meta["costs"]), meta["shards"], meta["damping"], MOMENTUM if gliding else 0)

    def step(self, state: Bundle, shard: Bundle, number: int) -> Bundle:
        age, costs = state.meta["age"], array_of("d", state.meta["costs"])
        epoch = Epoch(self._round(state), shard, costs, self.options["bias"], age >= ANCHORED_FROM_AGE)
        rows, values, loss = epoch.run(row_order(shard.meta["examples"], self.seed_for(state, number)), age == 0)
        return Bundle({"loss": loss}, {"rows": rows, "values": values})

    def combine(self, changes: list[Bundle]) -> Bundle:
        rows, values = add_rows([(change["rows"], change["values"]) for change in changes])
        return Bundle({"loss": sum(change.meta["loss"] for change in changes)}, {"rows": rows, "values": values})

    def advance(self, state: Bundle, total: Bundle) -> Bundle:
        age, damping, uniform = state.meta["age"], state.meta["damping"], self.mix == "uniform"
        overshoot = OVERSHOOT if age and not uniform else 1
        columns, penalty, next_penalty = self._round(state).mix(total["rows"], total["values"], overshoot, uniform)
        objective = total.meta["loss"] + penalty
        if not objective + next_penalty < float("inf"):
            raise UserError("the weights overflowed; lower --c, or scale down the features or the row weights")
        rose = age > 0 and objective > state.meta["objective"] * (1 + _ROUNDING)
        if age:
            damping = 2 * damping if rose else damping + DAMPING_RATE * (LAST_DAMPING - damping)
        meta = {"round": state.meta["round"] + 1, "age": age + 1, "damping": damping}
        meta |= {"objective": objective, "rose": rose}
        return Bundle(state.meta | meta, columns | {"anchor": state["weight"], "counts": state["counts"]})

    def summary(self, state: Meta) -> dict[str, float]:
        return {"objective_before": state["objective"]}

    def export(self, state: Bundle, schema: Bundle) -> Bundle:
        arrays = sparse_columns({name: state[name] for name in COLUMNS}, len(schema.meta["labels"]))
        return exported_cells(schema, {name: state.meta[name] for name in _CARRIED}, arrays)
