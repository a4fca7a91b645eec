"""The jobs that make a model of a round's state, to score it or to finish it."""

from __future__ import annotations

from itertools import chain
from typing import TYPE_CHECKING

from perceptron.core.kernels.buffers import zeros
from perceptron.core.records import U64, replace
from perceptron.data.key_ranges import KeyRange
from perceptron.data.schema import Schema, own_features
from perceptron.data.shard import NamedFeatures
from perceptron.graph.jobs import FINISH, SCORE_DEV, Job, Stage
from perceptron.learning.class_weights import class_weights_by_label
from perceptron.learning.ranges import RangeModel
from perceptron.models.model import Model, ModelFields
from perceptron.workspace import inputs
from perceptron.workspace.base import Workspace
from perceptron.workspace.schema import load_schema

if TYPE_CHECKING:
    from perceptron.evaluation.scores import Scores


def finish(space: Workspace, job: Job) -> None:
    space.save(job, finished_part(space, job))


def finished_part(space: Workspace, job: Job) -> Model:
    init, schema = starting_part(space, job), load_schema(space, job.number)
    model = space.learner.finished(_model_without_names(space, job, schema), schema, init)
    named = named_features(space, model.keys, space.key_range(job), init)
    return replace(model, names=named.names, name_ends=named.name_ends)


def named_features(space: Workspace, keys: U64, key_range: KeyRange, init: Model | None) -> NamedFeatures:
    """Rounds know features only by key. Their names come from the shards, which are read one at a time, or INIT."""
    from perceptron.core.kernels.names import collect_names

    sources = chain(space.sources_of_names(key_range), [init] if init else [], [own_features()])
    names, name_ends = collect_names(keys, sources)
    return NamedFeatures(keys=keys, names=names, name_ends=name_ends)


def _model_without_names(space: Workspace, job: Job, schema: Schema) -> Model:
    """This model predicts as the finished one will, which is all that scoring a round needs."""
    common: ModelFields = {
        "type": space.plan.learner.type,
        "options": space.plan.learner.options,
        "input": schema.input,
        "labels": schema.labels,
        "examples": schema.example_count,
        "keys": schema.keys,
        "names": zeros("B", 0),
        "name_ends": zeros("Q", 0),
    }
    return space.learner.export(space.state(job.round, job.number), schema, common)


def starting_part(space: Workspace, job: Job) -> Model | None:
    """Returns the model that training starts from, in this job's range."""
    model = space.starting_model()
    return model.in_range(space.key_range(job)) if job.number and isinstance(model, RangeModel) else model


def whole_model(parts: list[Model]) -> Model:
    """Joins the models of all the ranges."""
    ranges = [part for part in parts if isinstance(part, RangeModel)]
    return ranges[0].joined(ranges) if len(parts) > 1 else parts[0]


def finished_model(space: Workspace, round: int) -> Model:
    return whole_model([space.load(job, space.learner.model_type) for job in space.graph.jobs(FINISH, round)])


def score(space: Workspace, job: Job) -> None:
    ranges = space.graph.jobs(FINISH, job.round)
    model = whole_model([_model_without_names(space, part, load_schema(space, part.number)) for part in ranges])
    space.save(job, space.judge(model, space.totals) if space.judge else _scores_of(model, space, job.stage))


def _scores_of(model: Model, space: Workspace, stage: Stage) -> Scores:
    from perceptron.prediction.predictor import Detail, predictor_for

    plan, predictor, detail = space.plan, predictor_for(model), Detail()
    if stage is SCORE_DEV:  # which chooses, so it must value what training does
        detail = Detail(class_weights=class_weights_by_label(plan.learner.options, space.totals))
        if plan.held_out_shards:
            shards = (space.shard(number) for number in plan.held_out_shards)
            filled = (shard for shard in shards if shard.example_count)
            name = f"the held-out part of {plan.input_files[0].name}"
            return predictor.evaluate(filled, name, detail)
    files = plan.dev_files if stage is SCORE_DEV else plan.test_files
    scores = predictor.evaluate_files(inputs.sources(plan, files), detail)
    inputs.check_unchanged(files)
    return scores
