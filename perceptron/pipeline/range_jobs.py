"""The steps and merges of a model that is divided into ranges of keys. `linear/ranges.py` shows how the parts move.

Between the two, everything goes in files of parcels: a range's weights are addressed to the steps, and a step's change
to the ranges. So no job reads more than its share.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from perceptron.core import parcels, store
from perceptron.core.kernels.sorted_keys import own_positions
from perceptron.core.records import Record
from perceptron.data.key_ranges import starts_of
from perceptron.learning.rounds import combined
from perceptron.linear.ranges import RangeLearner, RangeState
from perceptron.pipeline.jobs import DEAL, STEP, Job
from perceptron.pipeline.schema_files import ShardRows, indexed_shard, rows_by_shard, rows_in_whole_schema

if TYPE_CHECKING:
    from perceptron.linear.ranges import AnyRangeLearner
    from perceptron.pipeline.run import Run


def _learner(run: Run) -> AnyRangeLearner:
    assert isinstance(run.learner, RangeLearner)
    return run.learner


def _state(run: Run, round: int, range_number: int) -> RangeState:
    state = run.state(round, range_number)
    assert isinstance(state, RangeState)
    return state


def step(run: Run, job: Job) -> None:
    learner, number = _learner(run), run.plan.training_shards[job.number - 1]
    parts = []
    for dealing in run.jobs_of(DEAL, job.round - 1):
        with run.opened_parcels(dealing) as weights:
            parts.append(weights.one_for(job.number, learner.state_type))
    sizes = [part.feature_count for part in parts]
    state = learner.join(parts)
    parts.clear()

    # The state has a row for each of the shard's features. Only MIN_COUNT keeps some from being trained.
    trained = rows_in_whole_schema(run, number) if run.plan.min_count > 1 else None
    shard = indexed_shard(run, number, own_positions(state.feature_count, trained))
    change = learner.step(state, shard, job.number)
    spans = (slice(start, start + size) for start, size in zip(starts_of(sizes), sizes, strict=True))
    parcels.save(run.path(job), enumerate((learner.cut(change, rows) for rows in spans), 1))


def merge(run: Run, job: Job) -> None:
    learner, shards = _learner(run), rows_by_shard(run, job.number)

    def change_of(step_number: int) -> Record:
        shard = shards[step_number - 1]
        with run.opened_parcels(Job(stage=STEP, round=job.round, number=step_number)) as changes:
            return learner.renumber(changes.one_for(job.number, learner.change_type), shard.rows, shard.first)

    total = combined(learner, change_of, range(1, len(shards) + 1))
    save_state(run, job, learner.advance(_state(run, job.round - 1, job.number), total), shards)


def save_state(run: Run, job: Job, state: RangeState, shards: list[ShardRows]) -> None:
    if job.round < run.plan.round_limit:
        _deal(run, job, state, shards)
    store.save(run.path(job), state)


def deal(run: Run, job: Job) -> None:
    _deal(run, job, _state(run, job.round, job.number), rows_by_shard(run, job.number))


def _deal(run: Run, job: Job, state: RangeState, shards: list[ShardRows]) -> None:
    selected = (_learner(run).select(state, shard.rows) for shard in shards)
    parcels.save(run.path(Job(stage=DEAL, round=job.round, number=job.number)), enumerate(selected, 1))
