"""The jobs that train: the start, the steps and merges of a round, and a solver's one job."""

from functools import partial

from perceptron.core.records import Record
from perceptron.graph.jobs import ADD, ADD_SUMS, PREPARE, SCORE_DEV, TRAIN, Job, state_job
from perceptron.graph.rules import FAN_IN
from perceptron.jobs import finish, train_in_ranges
from perceptron.learning.class_weights import CLASS_WEIGHT, refuse_weightless_data
from perceptron.learning.learner import AnyRoundLearner, RoundLearner, Solver, State
from perceptron.learning.ranges import RangeState
from perceptron.workspace.base import Workspace
from perceptron.workspace.schema import indexed_shard, load_schema


def start(space: Workspace, job: Job) -> None:
    schema = load_schema(space, job.number)
    refuse_weightless_data(space.learner.option(CLASS_WEIGHT), schema)
    state = space.learner.start(schema, finish.starting_part(space, job))
    if job.number:
        assert isinstance(state, RangeState)
        train_in_ranges.save_state(space, job, state)
    else:
        space.save(job, state)


def _learner(space: Workspace) -> AnyRoundLearner:
    assert isinstance(space.learner, RoundLearner)
    return space.learner


def step(space: Workspace, job: Job) -> None:
    if space.graph.range_count > 1:
        train_in_ranges.step(space, job)
    else:
        shards = [
            partial(space.cached, Job(PREPARE, number=number), partial(indexed_shard, space, number))
            for number in space.plan.training_shards
        ]
        space.save(job, _learner(space).take_step(space.state(job.round - 1), job.number, shards))


def add(space: Workspace, job: Job) -> None:
    below = space.graph.jobs(TRAIN if job.stage is ADD else ADD, job.round)
    space.save(job, _sum_of(space, below[(job.number - 1) * FAN_IN :][:FAN_IN]))


def merge(space: Workspace, job: Job) -> None:
    if job.number:
        train_in_ranges.merge(space, job)
    else:
        top_of_tree = next(filter(None, (space.graph.jobs(stage, job.round) for stage in (ADD_SUMS, ADD, TRAIN))))
        space.save(job, _learner(space).advance(space.state(job.round - 1), _sum_of(space, top_of_tree)))


def _sum_of(space: Workspace, jobs: list[Job]) -> Record:
    learner = _learner(space)
    return learner.combine([space.load(job, learner.change_type) for job in jobs])


def solve(space: Workspace, job: Job) -> None:
    """The first rank alone reads how far the run has come and writes each round, so all ranks stop together."""
    solver, ranks = space.learner, space.ranks
    assert isinstance(solver, Solver)
    saved, wanted = ranks.broadcast(_saved_and_wanted(space) if ranks.is_first else (0, 0))
    if saved == wanted:  # a job that outlived an earlier make has done it
        return
    shards = [indexed_shard(space, number) for number in space.own_shards()]
    for number, state in enumerate(solver.solve(space.state(saved), shards, ranks), saved + 1):
        if ranks.broadcast(ranks.is_first and _save_round(space, number, state)):
            return


def _saved_and_wanted(space: Workspace) -> tuple[int, int]:
    wanted = space.rounds().wanted
    return space.latest_saved(wanted) or 0, wanted


def _save_round(space: Workspace, number: int, state: State) -> bool:
    """Tells whether the solver is done. A round that had finished is trained again only if its state was not kept."""
    rounds = space.rounds()
    is_new = number > len(rounds)
    if is_new or number == rounds.best.number or space.plan.keeps_all:
        space.save(state_job(number), state)
    if is_new:
        for scoring in space.plan.jobs(SCORE_DEV, number):
            finish.score(space, scoring)
        space.save_summary(number)
    return space.rounds().have_ended and number >= rounds.best.number
