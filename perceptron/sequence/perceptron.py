"""The averaged perceptron: structured on sequences, multiclass on rows."""

from __future__ import annotations

from perceptron.core.errors import UserError
from perceptron.core.kernels.buffers import array_of
from perceptron.core.kernels.hashing import permutation
from perceptron.core.kernels.sorted_keys import add_tables
from perceptron.core.options import Option, switch
from perceptron.core.store import Bundle
from perceptron.learning.learner import Learner
from perceptron.linear.common import (
    BIAS,
    CLASS_WEIGHT,
    class_weights,
    exported_cells,
    starting_cells,
)
from perceptron.linear.kernels.decoder import Decoder
from perceptron.sequence.kernels.perceptron import CHANGE_WIDTH, Epoch, mix

TYPE_CHECKING = False
if TYPE_CHECKING:
    from perceptron.core.store import Meta

BIO = Option("bio", False, switch, "never predict labels in an order that BIO or BIOES forbids")

# Adaptive mixing, chosen on held-out data: see docs/learners.md.
MARGIN = 2.0  # by how many updates' worth the right label must win
MOMENTUM = 0.5
POWER = 3  # round t counts t ** POWER in the average


class AveragedPerceptron(Learner):
    """Training moves the `current` weights; the model predicts with `weight`, their average over all steps."""

    declared = (BIAS, CLASS_WEIGHT, BIO)
    takes_sequences = True
    continues = ("mp",)

    def start(self, schema: Bundle, init: Bundle | None) -> Bundle:
        if self.options["bio"]:
            from perceptron.evaluation.scorer import are_chunk_labels

            if not (schema.meta["sequences"] and are_chunk_labels(schema.meta["labels"])):
                raise UserError("--bio needs sequences with labels such as B-PER and I-PER")
        meta = init.meta["training"] if init else {"round": 0, "averaged": 0}
        meta = meta | {"class_weights": class_weights(self.options["class_weight"], schema.meta)}
        meta |= {"transitions": schema.meta["transitions"], "bias": self._bias(schema)}
        return Bundle(meta, starting_cells(schema, init, ("weight", "current", "velocity")))

    def _bias(self, schema: Bundle) -> float:
        return 0.0 if schema.meta["sequences"] else self.options["bias"]  # templates bring their own

    def step(self, state: Bundle, shard: Bundle, number: int) -> Bundle:
        weights = array_of("f", state.meta["class_weights"])
        decoder = Decoder(shard, state["cells"], state["current"], len(weights), state.meta["bias"])
        examples = shard.meta["examples"]
        order = permutation(len(shard["bounds"]) - 1 if "bounds" in shard else examples, self.seed_for(state, number))
        margin = MARGIN if self.mix == "adaptive" else 0
        cells, values, updates = Epoch(decoder, weights, state.meta["transitions"]).run(order, margin)
        meta = {"examples": examples, "updates": updates, "shards": int(examples > 0)}
        return Bundle(meta, {"cells": cells, "values": values})

    def combine(self, changes: list[Bundle]) -> Bundle:
        cells, values = add_tables([(change["cells"], change["values"]) for change in changes], CHANGE_WIDTH)
        totals = {name: sum(change.meta[name] for change in changes) for name in changes[0].meta}
        return Bundle(totals, {"cells": cells, "values": values})

    def advance(self, state: Bundle, total: Bundle) -> Bundle:
        shards, this_round = total.meta["shards"], state.meta["round"] + 1
        if not shards:
            return state
        if self.mix == "uniform":
            divisor, momentum, importance = shards, 0.0, 1
        else:
            divisor, momentum, importance = 0, MOMENTUM * (1 - 1 / shards), this_round**POWER
        averaged = state.meta["averaged"] + importance
        arrays = mix(state, total["cells"], total["values"], divisor, momentum, importance / averaged)
        updated = total.meta["updates"] / total.meta["examples"]
        return Bundle(state.meta | {"round": this_round, "averaged": averaged, "updated": updated}, arrays)

    def summary(self, state: Meta) -> dict[str, float]:
        return {"updated": state["updated"]}

    def export(self, state: Bundle, schema: Bundle) -> Bundle:
        training = {name: state.meta[name] for name in ("round", "averaged")}
        options = Bundle({"options": self.options | {"bias": self._bias(schema)}})
        return exported_cells(schema, training, state.arrays()) | options
