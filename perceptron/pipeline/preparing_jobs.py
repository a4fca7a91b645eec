"""The jobs that turn the input into prepared shards and their schema."""

from __future__ import annotations

import os

from perceptron.core import store
from perceptron.core.errors import UserError
from perceptron.core.files import NewFolder
from perceptron.data.formats import reader_for
from perceptron.data.formats.reader import Surveyor, TextReader
from perceptron.data.specs import InputSpec
from perceptron.pipeline import inputs
from perceptron.pipeline.jobs import PREPARE, SCHEMA, SPLIT, SURVEY, TYPES, Job
from perceptron.pipeline.run import SCHEMA_FILE, Run


def do(run: Run, job: Job) -> None:
    if job.stage is SPLIT:
        _split(run, job)
    elif job.stage is SURVEY:
        _survey(run, job)
    elif job.stage is TYPES:
        _decide_types(run, job)
    elif job.stage is PREPARE:
        _prepare(run, job)
    else:
        assert job.stage is SCHEMA
        _gather_schema(run, job)


def _split(run: Run, job: Job) -> None:
    from perceptron.data.formats.splitting import split
    from perceptron.pipeline.pieces import write_pieces

    plan = run.plan
    reader, sources = reader_for(plan.input), inputs.sources(plan, plan.input_files)
    with NewFolder(run.path(job)) as folder:
        if isinstance(reader, TextReader):  # or else the folder stays empty, and each shard reads its own rows
            dialects = [file.dialect for file in plan.input_files]
            blocks = split(reader, sources, dialects, plan.shard_count, plan.learner.seed)
            write_pieces(folder, plan.shard_count, sources, blocks)
        inputs.check_unchanged(plan.input_files)


def _survey(run: Run, job: Job) -> None:
    reader = reader_for(run.plan.input)
    blocks = inputs.blocks_of_shard(run, reader, job.shard)
    assert isinstance(reader, Surveyor)
    store.save(run.path(job), reader.survey(blocks))


def _decide_types(run: Run, job: Job) -> None:
    reader = reader_for(run.plan.input)
    assert isinstance(reader, Surveyor)
    surveys = (run.load(Job(stage=SURVEY, shard=shard), reader.survey_type) for shard in run.plan.training_shards)
    store.save(run.path(job), reader.completed_spec(surveys))


def _complete_spec(run: Run) -> InputSpec:
    return run.load(Job(stage=TYPES), InputSpec) if run.plan.needs_survey else run.plan.input


def _prepare(run: Run, job: Job) -> None:
    reader = reader_for(_complete_spec(run))
    store.save(run.path(job), reader.prepare(inputs.blocks_of_shard(run, reader, job.shard)))


def _gather_schema(run: Run, job: Job) -> None:
    from perceptron.data.schema import build_schema, training_index

    plan = run.plan
    shards = map(run.shard, plan.training_shards)
    schema = build_schema(_complete_spec(run), shards, plan.min_count, inputs.starting_model(plan))
    if not schema.example_count:
        raise UserError(f"{plan.input_files[0].name}: has no labelled examples; there is nothing to train on")
    with NewFolder(run.path(job)) as folder:
        store.save(os.path.join(folder, SCHEMA_FILE), schema)
        for shard in plan.training_shards:
            store.save(os.path.join(folder, str(shard)), training_index(schema, run.shard(shard)))
