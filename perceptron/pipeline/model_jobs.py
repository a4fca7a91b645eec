"""The jobs that make a model of a round's state, to score it or to finish it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from perceptron.core import store
from perceptron.learning.class_weights import class_weights_by_label
from perceptron.learning.rounds import finished_model, model_without_names
from perceptron.linear.model import LinearModel
from perceptron.pipeline import inputs
from perceptron.pipeline.jobs import FINISH, SCORE_DEV, Job
from perceptron.pipeline.schema_files import load_schema
from perceptron.pipeline.shard_files import load_features, load_shard

if TYPE_CHECKING:
    from perceptron.evaluation.scores import Scores
    from perceptron.learning.model import Model
    from perceptron.learning.scoring import Detail
    from perceptron.pipeline.plan import InputFile
    from perceptron.pipeline.run import Run


def finish(run: Run, job: Job) -> None:
    store.save(run.path(job), finished_part(run, job))


def finished_part(run: Run, job: Job) -> Model:
    """What this FINISH job makes."""
    state, schema = run.state(job.round, job.number), load_schema(run, job.number)
    features = (load_features(run, shard, run.key_range(job)) for shard in run.plan.training_shards)
    return finished_model(run.learner, state, schema, features, starting_part(run, job))


def starting_part(run: Run, job: Job) -> Model | None:
    """The model that training starts from, in this job's range."""
    model = inputs.starting_model(run.plan)
    return model.in_range(run.key_range(job)) if job.number and isinstance(model, LinearModel) else model


def whole_model(parts: list[Model]) -> Model:
    """From the model of each range."""
    if len(parts) == 1:
        return parts[0]
    return LinearModel.joined([part for part in parts if isinstance(part, LinearModel)])


def score(run: Run, job: Job) -> None:
    from perceptron.learning.scoring import Detail

    ranges = [part.number for part in run.jobs_of(FINISH, job.round)]
    schemas = [load_schema(run, number) for number in ranges]
    parts = [
        model_without_names(run.learner, run.state(job.round, number), schema)
        for number, schema in zip(ranges, schemas, strict=True)
    ]
    model, plan = whole_model(parts), run.plan
    if job.stage is SCORE_DEV:  # which chooses, so it must value what training does
        detail = Detail(class_weights=class_weights_by_label(plan.learner.options, schemas[0]))
        if plan.held_out_shards:
            scores = _scores_on_held_out(run, model, detail)
        else:
            scores = _scores_on_files(run, model, plan.dev_files, detail)
    else:
        scores = _scores_on_files(run, model, plan.test_files, Detail())
    store.save(run.path(job), scores)


def _scores_on_held_out(run: Run, model: Model, detail: Detail) -> Scores:
    from perceptron.learning.scoring import evaluate_blocks

    predictors = [part.predictor() for part in model.parts().values()]
    shards = (load_shard(run, number) for number in run.plan.held_out_shards)
    filled = (shard for shard in shards if shard.example_count)
    return evaluate_blocks(predictors, filled, f"the held-out part of {run.plan.input_files[0].name}", detail)


def _scores_on_files(run: Run, model: Model, files: list[InputFile], detail: Detail) -> Scores:
    from perceptron.learning.scoring import evaluate

    scores = evaluate(model, inputs.sources(run.plan, files), detail)
    inputs.check_unchanged(files)
    return scores
