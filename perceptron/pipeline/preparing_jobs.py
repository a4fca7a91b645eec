"""The jobs that turn the input into prepared shards and their schema."""

from __future__ import annotations

from typing import TYPE_CHECKING

from perceptron.core import store
from perceptron.core.errors import UserError
from perceptron.core.records import replace
from perceptron.data.formats import reader_for
from perceptron.data.formats.reader import Surveyor, TextReader
from perceptron.data.history import History, pooled, shared_records
from perceptron.data.label_checks import nothing_to_train_on
from perceptron.data.schema import add_totals
from perceptron.data.specs import InputSpec
from perceptron.pipeline import inputs, pieces
from perceptron.pipeline.jobs import COUNT, PREPARE, SCHEMA, SPLIT, SURVEY, TOTALS, TYPES, Job
from perceptron.pipeline.schema_files import gather_range
from perceptron.pipeline.shard_files import load_shard, save_shard

if TYPE_CHECKING:
    from perceptron.data.formats.reader import AnyTextReader
    from perceptron.pipeline.run import Run

_MOST_SEEN_OF_HELD_OUT = 0.1  # below this, an estimate of the share may be noise


def do(run: Run, job: Job) -> None:
    if job.stage is COUNT:
        pieces.count_section(run, job, _text_reader(run))
    elif job.stage is SPLIT:
        pieces.split_section(run, job, _text_reader(run))
    elif job.stage is SURVEY:
        _survey(run, job)
    elif job.stage is TYPES:
        _decide_types(run, job)
    elif job.stage is PREPARE:
        _prepare(run, job)
    elif job.stage is TOTALS:
        _add_totals(run, job)
    else:
        assert job.stage is SCHEMA
        gather_range(run, job)


def _text_reader(run: Run) -> AnyTextReader:
    reader = reader_for(run.plan.input)
    assert isinstance(reader, TextReader)
    return reader


def _survey(run: Run, job: Job) -> None:
    reader = reader_for(run.plan.input)
    blocks = inputs.blocks_of_shard(run, reader, job.number)
    assert isinstance(reader, Surveyor)
    store.save(run.path(job), reader.survey(blocks))


def _decide_types(run: Run, job: Job) -> None:
    reader = reader_for(run.plan.input)
    assert isinstance(reader, Surveyor)
    surveys = (run.load(survey, reader.survey_type) for survey in run.jobs_of(SURVEY))
    store.save(run.path(job), reader.completed_spec(surveys))


def _complete_spec(run: Run) -> InputSpec:
    return run.load(Job(stage=TYPES), InputSpec) if run.plan.needs_survey else run.plan.input


def _prepare(run: Run, job: Job) -> None:
    reader = reader_for(_complete_spec(run))
    save_shard(run, job.number, reader.prepare(inputs.blocks_of_shard(run, reader, job.number)))


def _refuse_if_seen(run: Run, history: History, training_digest: int) -> None:
    """Held-out records that the starting model has learned from would flatter it."""
    shards = [load_shard(run, number) for number in run.plan.held_out_shards]
    digest = (training_digest + sum(shard.digest for shard in shards)) % 2**64
    share_seen = shared_records(history.all_records(), pooled(shard.sample for shard in shards)).of_new
    if history.has_data(digest) or share_seen > _MOST_SEEN_OF_HELD_OUT:
        raise UserError(
            f"INIT has already learned from records of {run.plan.input_files[0].name}, so a score on some that are "
            "held out would flatter it; give DEV a file that it has not seen, or leave out INIT"
        )


def _add_totals(run: Run, job: Job) -> None:
    plan = run.plan
    shards = (load_shard(run, number) for number in plan.training_shards)
    init = inputs.starting_model(plan)
    totals = add_totals(_complete_spec(run), shards, plan.min_count, init)
    if not totals.example_count:
        raise nothing_to_train_on(totals.input, plan.input_files[0].name)
    if init and plan.held_out_shards:
        _refuse_if_seen(run, init.known_history(), totals.digest)
    held_out = {label for number in plan.held_out_shards for label in load_shard(run, number).label_names}
    store.save(run.path(job), replace(totals, held_out_labels=sorted(held_out.difference(totals.labels))))
