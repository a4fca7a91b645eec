"""The steps and merges of a model that is divided into ranges of keys. `learning/ranges.py` shows how the parts move.

Between the two, everything goes in messages: a range's weights are addressed to the steps, and a step's change
to the ranges. So no job reads more than its share.
"""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from math import ceil
from typing import Any

from perceptron.core import messages as messages
from perceptron.core.kernels.sorted_keys import own_positions
from perceptron.core.records import Record, replace
from perceptron.data.key_ranges import starts_of
from perceptron.graph.jobs import SELECT, TRAIN, Job
from perceptron.graph.rules import FAN_IN
from perceptron.learning.ranges import AnyRangeLearner, RangeLearner, RangeState
from perceptron.workspace.base import Workspace
from perceptron.workspace.schema import indexed_shard, rows_by_shard, rows_in_whole_schema
from perceptron.workspace.teams import SelectedRows


def _learner(space: Workspace) -> AnyRangeLearner:
    assert isinstance(space.learner, RangeLearner)
    return space.learner


def _state(space: Workspace, round: int, range_number: int) -> RangeState:
    state = space.state(round, range_number)
    assert isinstance(state, RangeState)
    return state


def _team_of(space: Workspace, step_number: int) -> int:
    return space.teams.of_step[step_number - 1] if space.teams else step_number


def _rows_by_team(space: Workspace, range_number: int) -> dict[int, SelectedRows]:
    if space.teams:
        return space.teams.rows_by_range[range_number]
    return dict(enumerate(rows_by_shard(space, range_number), 1))


def step(space: Workspace, job: Job) -> None:
    learner, number = _learner(space), space.plan.training_shards[job.number - 1]
    state, sizes = space.cached(Job(SELECT, job.round - 1), partial(_joined_weights, space, job))
    if space.teams:
        rows = space.teams.rows_of_shard[number]
    else:  # the state has a row for each of the shard's features, of which only MIN_COUNT keeps some from being trained
        trained = rows_in_whole_schema(space, number) if space.plan.min_count > 1 else None
        rows = own_positions(state.feature_count, trained)
    change = learner.step(state, indexed_shard(space, number, rows), job.number)
    spans = (slice(start, start + size) for start, size in zip(starts_of(sizes), sizes, strict=True))
    space.send(job, enumerate((learner.cut(change, span) for span in spans), 1))


def _joined_weights(space: Workspace, job: Job) -> tuple[RangeState, list[int]]:
    """Returns the state of a step's team, and how many of its features are in each range."""
    learner, team, parts = _learner(space), _team_of(space, job.number), []
    for selecting in space.graph.jobs(SELECT, job.round - 1):
        with space.messages_of(selecting) as weights:
            parts.append(weights.one_for(team, learner.state_type))
    state = learner.join(parts)
    if space.teams:
        fixed = space.teams.fixed_arrays
        fixed.update({name: array for name in state.fixed_arrays() if (array := getattr(state, name)) is not None})
        state = replace(state, **fixed)
    return state, [part.feature_count for part in parts]


def merge(space: Workspace, job: Job) -> None:
    learner, teams, step_count = _learner(space), _rows_by_team(space, job.number), space.plan.step_count

    def change_of(step_number: int) -> Record:
        team = teams[_team_of(space, step_number)]
        with space.messages_of(Job(TRAIN, job.round, step_number)) as changes:
            return learner.renumber(changes.one_for(job.number, learner.change_type), team.rows, team.first)

    total = _sum_of(learner, map(change_of, range(1, step_count + 1)), step_count)
    save_state(space, job, learner.advance(_state(space, job.round - 1, job.number), total), teams)


def _sum_of(learner: AnyRangeLearner, changes: Iterator[Record], count: int) -> Record:
    """Adds in the tree that the graph has for a whole model, so that the sum is rounded as it is there."""
    if count <= FAN_IN:
        return learner.combine(list(changes))
    group_count = ceil(count / FAN_IN)
    return _sum_of(learner, (learner.combine(list(islice(changes, FAN_IN))) for _ in range(group_count)), group_count)


def save_state(space: Workspace, job: Job, state: RangeState, teams: dict[int, SelectedRows] | None = None) -> None:
    if job.round < space.plan.round_limit:
        # A team in memory still has these from the round before.
        left_out: dict[str, Any] = dict.fromkeys(state.fixed_arrays() if space.teams and job.round else [])
        _send_weights(space, job, replace(state, **left_out), teams or _rows_by_team(space, job.number))
    space.save(job, state)


def select(space: Workspace, job: Job) -> None:
    _send_weights(space, job, _state(space, job.round, job.number), _rows_by_team(space, job.number))


def _send_weights(space: Workspace, job: Job, state: RangeState, teams: dict[int, SelectedRows]) -> None:
    selected = ((team, _learner(space).select(state, own.rows)) for team, own in teams.items())
    space.send(Job(SELECT, job.round, job.number), selected)
