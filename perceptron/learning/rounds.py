"""The start and the end of any training, and the tree in which a round's changes are merged."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import chain
from typing import TYPE_CHECKING, Any

from perceptron.core.kernels.buffers import zeros
from perceptron.core.records import Record, replace
from perceptron.learning.class_weights import CLASS_WEIGHT, refuse_weightless_data

if TYPE_CHECKING:
    from perceptron.data.schema import Schema
    from perceptron.data.shard import NamedFeatures
    from perceptron.learning.learner import AnyLearner, RoundLearner, State
    from perceptron.learning.model import Model, ModelFields

# How many changes one merge takes. mk/round.mk builds the same tree.
FAN_IN = 32


def first_state(learner: AnyLearner, schema: Schema, init: Model | None) -> State:
    refuse_weightless_data(learner.option(CLASS_WEIGHT), schema)
    return learner.start(schema, init)


def merged_spans(jobs: range) -> list[range]:
    """How the merge of these jobs' changes divides: into single jobs or, past FAN_IN of them, into smaller merges."""
    size = 1
    while len(jobs) > size * FAN_IN:
        size *= FAN_IN
    return [jobs[start : start + size] for start in range(0, len(jobs), size)]


def combined(learner: RoundLearner[Any, Record, Any], change_of: Callable[[int], Record], jobs: range) -> Record:
    """The sum of these jobs' changes. It always follows the same tree, so that it is always rounded alike."""
    spans = merged_spans(jobs)
    if len(spans) == len(jobs):
        return learner.combine(list(map(change_of, jobs)))
    return learner.combine([combined(learner, change_of, span) for span in spans])


def model_without_names(learner: AnyLearner, state: State, schema: Schema) -> Model:
    """It predicts as the finished model will, which is all that scoring a round needs."""
    common: ModelFields = {
        "type": learner.settings.type,
        "options": learner.settings.options,
        "input": schema.input,
        "labels": schema.labels,
        "examples": schema.example_count,
        "keys": schema.keys,
        "names": zeros("B", 0),
        "name_ends": zeros("Q", 0),
    }
    return learner.export(state, schema, common)


def finished_model(
    learner: AnyLearner, state: State, schema: Schema, shards: Iterable[NamedFeatures], init: Model | None
) -> Model:
    """Rounds know features only by key. Their names come from the shards, which are read one at a time, or `init`."""
    from perceptron.core.kernels.names import collect_names
    from perceptron.data.schema import own_features

    model = learner.finished(model_without_names(learner, state, schema), schema, init)
    names, name_ends = collect_names(model.keys, chain(shards, [init] if init else [], [own_features()]))
    return replace(model, names=names, name_ends=name_ends)
