"""The jobs that train, merge, score and finish a model."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from perceptron.core import store
from perceptron.core.files import NewFile, remove
from perceptron.core.records import replace
from perceptron.learning.learner import RoundLearner, ShardLearner, Solver
from perceptron.learning.rounds import finished_model, first_state, merged_spans, model_without_names
from perceptron.pipeline import inputs
from perceptron.pipeline.jobs import (
    FINISH,
    GROUP_MERGE,
    MERGE,
    SCHEMA,
    SCORE_DEV,
    SCORE_TEST,
    SOLVE,
    START,
    STEP,
    Job,
    state_job,
)
from perceptron.pipeline.logs import Log

if TYPE_CHECKING:
    from perceptron.core.records import Record
    from perceptron.data.shard import Shard
    from perceptron.evaluation.scores import Scores
    from perceptron.learning.learner import AnyRoundLearner
    from perceptron.learning.model import Model
    from perceptron.pipeline.plan import InputFile
    from perceptron.pipeline.run import Round, Run

_MOST_DESCRIPTORS = 1 << 16  # where the system sets no limit


def do(run: Run, job: Job) -> None:
    if job.stage is SOLVE:
        _solve(run)
    else:
        store.save(run.path(job), _output_of(run, job))


def _output_of(run: Run, job: Job) -> Record:
    if job.stage is START:
        return first_state(run.learner, run.schema(), inputs.starting_model(run.plan))
    if job.stage is STEP:
        return _step(run, job)
    if job.stage is GROUP_MERGE:
        return _combined_changes(run, job)
    if job.stage is MERGE:
        return _round_learner(run).advance(run.state(job.round - 1), _combined_changes(run, job))
    if job.stage is SCORE_DEV:
        return _dev_scores(run, model_without_names(run.learner, run.state(job.round), run.schema()))
    if job.stage is FINISH:
        shards = map(run.shard, run.plan.training_shards)
        return finished_model(run.learner, run.state(job.round), run.schema(), shards, inputs.starting_model(run.plan))
    assert job.stage is SCORE_TEST
    return _scores_on_files(run, run.model(job.round), run.plan.test_files)


def _round_learner(run: Run) -> AnyRoundLearner:
    assert isinstance(run.learner, RoundLearner)
    return run.learner


def _indexed_shard(run: Run, number: int) -> Shard:
    from perceptron.data.shard import ShardIndex

    return replace(run.shard(number), index=run.load(Job(stage=SCHEMA), ShardIndex, str(number)))


def _allow_many_open_files() -> None:
    """For a job that holds many shards, each of which keeps a descriptor while it is mapped."""
    import resource

    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (_MOST_DESCRIPTORS if most == resource.RLIM_INFINITY else most, most))


def _step(run: Run, job: Job) -> Record:
    def loader(number: int) -> Callable[[], Shard]:
        return lambda: _indexed_shard(run, number)

    if not isinstance(run.learner, ShardLearner):
        _allow_many_open_files()
    shards = [loader(number) for number in run.plan.training_shards]
    return _round_learner(run).run_job(run.state(job.round - 1), job.shard, shards)


def merged_jobs(run: Run, merge: Job) -> list[Job]:
    """The jobs whose changes a MERGE or a GROUP_MERGE takes in."""
    steps = merge.steps if merge.stage is GROUP_MERGE else range(1, run.plan.step_count + 1)
    spans = merged_spans(steps)
    if len(spans) == len(steps):
        return [Job(stage=STEP, round=merge.round, shard=step) for step in steps]
    return [Job(stage=GROUP_MERGE, round=merge.round, shard=span[0], last_shard=span[-1]) for span in spans]


def _combined_changes(run: Run, merge: Job) -> Record:
    learner = _round_learner(run)
    return learner.combine([run.load(job, learner.change_type) for job in merged_jobs(run, merge)])


def _solve(run: Run) -> None:
    """The first rank alone reads how far the run has come and writes each round, so all ranks stop together."""
    from perceptron.core.ranks import Ranks

    solver, ranks = run.learner, Ranks(run.plan.rank_count)
    assert isinstance(solver, Solver)
    rounds = _scored_rounds(run, []) if ranks.is_first else []
    rounds_done, has_ended = ranks.broadcast((len(rounds), run.ends_after(rounds)))
    if has_ended:
        return
    _allow_many_open_files()
    shards = [_indexed_shard(run, number) for number in run.plan.training_shards[ranks.number :: ranks.count]]
    for number, state in enumerate(solver.solve(run.state(rounds_done), shards, ranks), rounds_done + 1):
        if ranks.is_first:
            store.save(run.path(state_job(number)), state)
            rounds = _scored_rounds(run, rounds)
        if ranks.broadcast(run.ends_after(rounds)):
            return


def _scored_rounds(run: Run, known: list[Round]) -> list[Round]:
    """The finished rounds, once each state that is there has its DEV scores. An earlier run may have left many."""
    rounds = run.finished_rounds(known)
    while run.plan.folders.dev and not run.ends_after(rounds):
        number = len(rounds) + 1
        if run.load_if_whole(state_job(number), run.learner.state_type) is None:
            break
        do(run, Job(stage=SCORE_DEV, round=number))
        rounds = run.finished_rounds(rounds)
    return rounds


def _dev_scores(run: Run, model: Model) -> Scores:
    if not run.plan.held_out_shards:
        return _scores_on_files(run, model, run.plan.dev_files)
    from perceptron.learning.scoring import evaluate_blocks

    predictors = [part.predictor() for part in model.parts().values()]
    reader = predictors[0].reader
    blocks = (block for shard in run.plan.held_out_shards for block in inputs.blocks_of_shard(run, reader, shard))
    return evaluate_blocks(predictors, blocks, f"the held-out part of {run.plan.input_files[0].name}")


def _scores_on_files(run: Run, model: Model, files: list[InputFile]) -> Scores:
    from perceptron.learning.scoring import evaluate

    scores = evaluate(model, inputs.sources(run.plan, files))
    inputs.check_unchanged(files)
    return scores


def clear_up(run: Run, job: Job, log: Log) -> None:
    """Removes what a merge has taken in, and stops the run if this job has shown that it should end."""
    if job.stage is MERGE or job.stage is GROUP_MERGE:
        for merged in merged_jobs(run, job):
            log.take_over(Log(run.path(merged)))
            remove(run.path(merged))
    ends_a_round = job.stage is MERGE or job.stage is SCORE_DEV
    if ends_a_round and run.may_end_early and run.ends_after(run.finished_rounds()):
        with NewFile(run.stop_path):
            pass
