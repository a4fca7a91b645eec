"""What every linear learner does with a model to continue from: it adds to what that model knows."""

from __future__ import annotations

from math import ceil
from typing import TYPE_CHECKING, Self

from perceptron.core.errors import UserError, listing
from perceptron.core.kernels.sorted_keys import find_keys, take_rows
from perceptron.core.options import PRIOR
from perceptron.core.records import replace
from perceptron.data.history import History
from perceptron.data.schema import Schema, Totals
from perceptron.data.specs import InputSpec
from perceptron.learning.learner import Learner, StateT
from perceptron.linear.evidence import Evidence
from perceptron.linear.flags import L1, L2, REMEMBER, C, learns_penalty, remembered_share, with_implied_c
from perceptron.linear.model import LinearModel
from perceptron.linear.weights import renumbered_cells
from perceptron.models.model import Model

if TYPE_CHECKING:
    from perceptron.linear.first_strengths import FirstStrengths
    from perceptron.linear.memory import Memory

# The rows of old labels that must come with a new label: at least, and at most for each of its own rows.
_FEWEST_OLD_ROWS = 100
_MOST_OLD_ROWS_EACH = 10
_FEWEST_ROUNDS_TO_LEARN = 10


class RememberingLearner(Learner[StateT, LinearModel]):
    implied = staticmethod(with_implied_c)

    def for_input(self, spec: InputSpec) -> Self:
        """A CRF that learns its penalty is better on some corpora and worse on others, so it must be asked."""
        return self._with_c_of_1_by_default() if spec.has_sequences else self

    def for_rounds(self, given: int | None) -> Self:
        """A few rounds cannot learn a penalty. Each shard gets no more when a script mixes by hand."""
        return self._with_c_of_1_by_default() if given and given < _FEWEST_ROUNDS_TO_LEARN else self

    def _with_c_of_1_by_default(self) -> Self:
        if C.name in self.chosen_flags or not learns_penalty(self.settings.options):
            return self
        return type(self)(replace(self.settings, options=self.settings.options | {C.name: 1.0}))

    def check(self, spec: InputSpec, init: Model | None) -> None:
        super().check(spec, init)
        if learns_penalty(self.settings.options) and not (self.option(L1) or self.option(L2)):
            raise UserError("--c auto learns the strength of the penalty, and --l2 0 leaves none; give only one")
        if self.option(REMEMBER) is not None and init is None:
            raise UserError("--remember says how much to keep of the model in INIT (--init), and none is given")
        if isinstance(init, LinearModel) and init.has_overflowed:
            raise UserError("the weights of the model to continue from have overflowed; train a new one")

    def check_data(self, totals: Totals) -> list[str]:
        warnings = super().check_data(totals)
        if self.remembers(totals) and not totals.input.has_sequences and not self.option(PRIOR):
            _check_new_labels(totals)
        if self.remembers(totals) and not totals.history.earlier.hashes and self.option(REMEMBER) is None:
            warnings.append(
                "the model to continue from is of an earlier release or of CRFsuite, and cannot tell which records it "
                "has seen, so all are taken as new; if this data includes its own, give --remember 0"
            )
        if totals.new_labels and totals.input.has_sequences and self.remembers(totals):
            warnings.append(
                f"the model to continue from gains labels that it has not seen: {listing(totals.new_labels)}"
            )
        return warnings

    def has_nothing_to_learn(self, totals: Totals) -> bool:
        """Some of the old rows, perhaps chosen by their label, would bias the model. Sentences are corrections."""
        is_seen = totals.repeats and totals.repeats.brings_nothing and not totals.new_labels
        return bool(is_seen and not totals.input.has_sequences and remembered_share(self.settings.options))

    def remembers(self, totals: Totals) -> bool:
        """Whether the starting model has data that is to be kept, and that this data does not stand for."""
        return bool(totals.history.earlier_examples and remembered_share(self.settings.options))

    def memory(self, schema: Schema, init: LinearModel | None) -> Memory | None:
        if init is None or not self.remembers(schema):
            return None
        from perceptron.linear.memory import memory_of

        return memory_of(init, schema, self.settings.options)

    def first_strengths(self, schema: Schema, init: LinearModel | None) -> FirstStrengths:
        from perceptron.linear.first_strengths import first_strengths

        remembered = remembered_share(self.settings.options) * schema.history.earlier_examples if init else 0
        new_share = schema.example_count / (schema.example_count + remembered) if remembered else 1
        return first_strengths(schema, self.settings.options, init, new_share)

    def mixed_round(self, start: LinearModel, models: list[LinearModel]) -> LinearModel | None:
        """For `merge-mp`: mixes models that have each had one round since `start`, as the merge of a round does.

        All have the same cells. None asks for the mean over the models that changed a weight. That is the rule of the
        learners of rows, and the only one for models that have trained apart for longer.
        """
        return None

    def finished(self, model: LinearModel, schema: Schema, init: LinearModel | None) -> LinearModel:
        """Adds the model's history, and the evidence for each weight."""
        evidence, weights = model.evidence or Evidence(), model.weights
        history = History(latest=schema.history.latest, latest_digests=schema.history.latest_digests)
        rows_in_schema = find_keys(schema.keys, model.keys)
        if model.counts_uses:
            uses = take_rows(schema.uses(), rows_in_schema)
            evidence = replace(evidence, uses=take_rows(uses, weights.addresses().rows))
        if init and (memory := self.memory(schema, init)):
            from perceptron.linear.memory import fading_of, on_cells

            memory = on_cells(memory, renumbered_cells(weights.cells, rows_in_schema, 0), "curvature")
            evidence = replace(
                evidence, earlier_weight=memory.weight, earlier_slope=memory.slope, earlier_curvature=memory.curvature
            )
            examples = fading_of(init, schema, self.settings.options) * schema.history.earlier_examples
            history = replace(schema.history, earlier_examples=examples)
        # A model holds no paths. And --remember 0 is for one update, since by default none may forget.
        options = {name: value for name, value in model.options.items() if name != PRIOR.name}
        options[REMEMBER.name] = self.option(REMEMBER) or None
        if model.strengths and init and init.strengths and self.remembers(schema):
            model = replace(model, strengths=model.strengths.with_absent_fields_of(init.strengths))
        return replace(model, options=options, history=history, evidence=evidence if evidence.columns() else None)


def _check_new_labels(totals: Totals) -> None:
    """Only rows of the old labels can show what a new label is not. Without enough of them, it takes over theirs."""
    counts = dict(zip(totals.labels, totals.label_counts, strict=True))
    new_rows = sum(counts.pop(label) for label in totals.new_labels)
    if not new_rows or totals.score_count == 1:
        return
    # The new labels may be twice as common as the old ones are on average.
    wanted = new_rows * min(len(counts) / len(totals.new_labels) / 2, _MOST_OLD_ROWS_EACH)
    wanted = ceil(min(max(wanted, _FEWEST_OLD_ROWS), totals.history.earlier_examples))
    if (old_rows := sum(counts.values())) < wanted:
        raise UserError(
            f"the model to continue from has not seen {listing(totals.new_labels)}, which would take over from its "
            f"labels; add some of the old rows: this data has {old_rows:,} with those labels, and needs {wanted:,}"
        )
