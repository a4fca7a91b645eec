"""The steps and merges of a model that is divided into ranges of keys. `learning/ranges.py` shows how the parts move.

Between the two, everything goes in messages: a range's weights are addressed to the steps, and a step's change
to the ranges. So no job reads more than its share.
"""

from collections.abc import Iterator
from itertools import islice
from math import ceil

from perceptron.core import messages as messages
from perceptron.core.kernels.sorted_keys import own_positions
from perceptron.core.records import Record
from perceptron.data.key_ranges import starts_of
from perceptron.graph.jobs import SELECT, TRAIN, Job
from perceptron.graph.rules import FAN_IN
from perceptron.learning.ranges import AnyRangeLearner, RangeLearner, RangeState
from perceptron.workspace.base import Workspace
from perceptron.workspace.schema import ShardRows, indexed_shard, rows_by_shard, rows_in_whole_schema


def _learner(space: Workspace) -> AnyRangeLearner:
    assert isinstance(space.learner, RangeLearner)
    return space.learner


def _state(space: Workspace, round: int, range_number: int) -> RangeState:
    state = space.state(round, range_number)
    assert isinstance(state, RangeState)
    return state


def step(space: Workspace, job: Job) -> None:
    learner, number = _learner(space), space.plan.training_shards[job.number - 1]
    parts = []
    for selecting in space.graph.jobs(SELECT, job.round - 1):
        with space.messages_of(selecting) as weights:
            parts.append(weights.one_for(job.number, learner.state_type))
    sizes = [part.feature_count for part in parts]
    state = learner.join(parts)
    parts.clear()

    # The state has a row for each of the shard's features. Only MIN_COUNT keeps some from being trained.
    trained = rows_in_whole_schema(space, number) if space.plan.min_count > 1 else None
    shard = indexed_shard(space, number, own_positions(state.feature_count, trained))
    change = learner.step(state, shard, job.number)
    spans = (slice(start, start + size) for start, size in zip(starts_of(sizes), sizes, strict=True))
    space.send(job, enumerate((learner.cut(change, rows) for rows in spans), 1))


def merge(space: Workspace, job: Job) -> None:
    learner, shards = _learner(space), rows_by_shard(space, job.number)

    def change_of(step_number: int) -> Record:
        shard = shards[step_number - 1]
        with space.messages_of(Job(TRAIN, job.round, step_number)) as changes:
            return learner.renumber(changes.one_for(job.number, learner.change_type), shard.rows, shard.first)

    total = _sum_of(learner, map(change_of, range(1, len(shards) + 1)), len(shards))
    save_state(space, job, learner.advance(_state(space, job.round - 1, job.number), total), shards)


def _sum_of(learner: AnyRangeLearner, changes: Iterator[Record], count: int) -> Record:
    """Adds in the tree that the graph has for a whole model, so that the sum is rounded as it is there."""
    if count <= FAN_IN:
        return learner.combine(list(changes))
    group_count = ceil(count / FAN_IN)
    return _sum_of(learner, (learner.combine(list(islice(changes, FAN_IN))) for _ in range(group_count)), group_count)


def save_state(space: Workspace, job: Job, state: RangeState, shards: list[ShardRows]) -> None:
    if job.round < space.plan.round_limit:
        _send_weights(space, job, state, shards)
    space.save(job, state)


def select(space: Workspace, job: Job) -> None:
    _send_weights(space, job, _state(space, job.round, job.number), rows_by_shard(space, job.number))


def _send_weights(space: Workspace, job: Job, state: RangeState, shards: list[ShardRows]) -> None:
    selected = (_learner(space).select(state, shard.rows) for shard in shards)
    space.send(Job(SELECT, job.round, job.number), enumerate(selected, 1))
