"""The jobs that train: the start, the steps and merges, and a solver's one job."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from perceptron.core import store
from perceptron.learning.learner import RoundLearner, Solver
from perceptron.learning.rounds import first_state, merged_spans
from perceptron.linear.ranges import RangeState
from perceptron.pipeline import model_jobs, range_jobs
from perceptron.pipeline.jobs import (
    DEAL,
    FINISH,
    GROUP_MERGE,
    MERGE,
    SCORE_DEV,
    SCORE_TEST,
    SOLVE,
    START,
    STEP,
    Job,
    state_job,
)
from perceptron.pipeline.schema_files import indexed_shard, load_schema, rows_by_shard

if TYPE_CHECKING:
    from perceptron.core.records import Record
    from perceptron.learning.learner import AnyRoundLearner
    from perceptron.pipeline.run import Run


def do(run: Run, job: Job) -> None:
    if job.stage is START:
        _start(run, job)
    elif job.stage is DEAL:
        range_jobs.deal(run, job)
    elif job.stage is STEP:
        (range_jobs.step if run.range_count > 1 else _step)(run, job)
    elif job.stage is GROUP_MERGE:
        store.save(run.path(job), _combined_changes(run, job))
    elif job.stage is MERGE:
        (range_jobs.merge if run.range_count > 1 else _merge)(run, job)
    elif job.stage is SOLVE:
        _solve(run)
    elif job.stage is FINISH:
        model_jobs.finish(run, job)
    else:
        assert job.stage is SCORE_DEV or job.stage is SCORE_TEST
        model_jobs.score(run, job)


def _start(run: Run, job: Job) -> None:
    state = first_state(run.learner, load_schema(run, job.number), model_jobs.starting_part(run, job))
    if job.number:
        assert isinstance(state, RangeState)
        range_jobs.save_state(run, job, state, rows_by_shard(run, job.number))
    else:
        store.save(run.path(job), state)


def _round_learner(run: Run) -> AnyRoundLearner:
    assert isinstance(run.learner, RoundLearner)
    return run.learner


def _step(run: Run, job: Job) -> None:
    shards = [partial(indexed_shard, run, number) for number in run.plan.training_shards]
    store.save(run.path(job), _round_learner(run).run_job(run.state(job.round - 1), job.number, shards))


def _merge(run: Run, job: Job) -> None:
    store.save(run.path(job), _round_learner(run).advance(run.state(job.round - 1), _combined_changes(run, job)))


def merged_jobs(run: Run, merge: Job) -> list[Job]:
    """The jobs whose changes a MERGE or a GROUP_MERGE takes in."""
    steps = merge.steps if merge.stage is GROUP_MERGE else range(1, run.plan.step_count + 1)
    spans = merged_spans(steps)
    if len(spans) == len(steps):
        return [Job(stage=STEP, round=merge.round, number=step) for step in steps]
    return [Job(stage=GROUP_MERGE, round=merge.round, number=span[0], last_number=span[-1]) for span in spans]


def _combined_changes(run: Run, merge: Job) -> Record:
    learner = _round_learner(run)
    return learner.combine([run.load(job, learner.change_type) for job in merged_jobs(run, merge)])


def _solve(run: Run) -> None:
    """The first rank alone reads how far the run has come and writes each round, so all ranks stop together."""
    from perceptron.core.ranks import Ranks

    solver, ranks = run.learner, Ranks(run.plan.rank_count)
    assert isinstance(solver, Solver)
    rounds = run.finished_rounds() if ranks.is_first else []
    wanted = run.wanted_round(rounds)
    saved, is_there = ranks.broadcast((run.latest_saved(wanted) or 0, wanted in run.saved_rounds()))
    if is_there:  # a job that outlived an earlier make has done it
        return
    shards = [indexed_shard(run, number) for number in run.plan.training_shards[ranks.number :: ranks.count]]
    for number, state in enumerate(solver.solve(run.state(saved), shards, ranks), saved + 1):
        if ranks.is_first:
            if number > len(rounds) or number == rounds[-1].best.number or run.plan.keeps_all:
                store.save(run.path(state_job(number)), state)
            if number > len(rounds):
                if run.plan.folders.dev:
                    model_jobs.score(run, Job(stage=SCORE_DEV, round=number))
                run.save_summary(number)
                rounds = run.finished_rounds(rounds)
        # A round that was finished before is trained again only because its state was not kept.
        if ranks.broadcast(run.ends_after(rounds) and number >= rounds[-1].best.number):
            return
