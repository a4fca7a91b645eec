"""`make all`: plans the run, takes its locks, has make do its jobs, and hands over the model."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from perceptron.core import store
from perceptron.core.options import SHARD
from perceptron.core.privacy import restrict, restrict_new_files
from perceptron.evaluation.scores import Scores
from perceptron.executors.make.executor import MakeExecutor
from perceptron.executors.make.launchers import Launchers, launchers_for
from perceptron.executors.make.recipe import allow_many_open_files
from perceptron.graph.jobs import SCORE_TEST, Job
from perceptron.learning.learner import NOTHING_TO_LEARN
from perceptron.run.delivery import claimed_output, deliver_unchanged
from perceptron.run.planning import plan_run
from perceptron.run.progress import Progress
from perceptron.run.ranks_supervisor import RanksSupervisor
from perceptron.run.settings import Settings
from perceptron.run.supervisor import Supervisor, has_nothing_to_learn
from perceptron.run.variables import MERGE_ON, MPIEXEC, RETRIES, RUN, V
from perceptron.workspace import locks
from perceptron.workspace.fingerprints import FileDigests
from perceptron.workspace.logs import logs_folder
from perceptron.workspace.run import Run
from perceptron.workspace.workfolder import work_lock


class Result(NamedTuple):
    """How a run ended, once its model has been written to OUTPUT."""

    round: int  # the one that the model is from
    is_best_on_dev: bool  # whether DEV chose that round
    dev: Scores | None
    test: Scores | None
    warning: str | None  # the learner's, if training stopped short


def launchers_of(settings: Settings) -> Launchers:
    needs_gpu = "cuda" in [settings.options.get("device"), *settings.sweep.get("device", [])]
    return launchers_for(settings[RUN], settings[MERGE_ON], settings[MPIEXEC], settings.rank_count, needs_gpu)


def executor_for(settings: Settings, launchers: Launchers | None = None) -> MakeExecutor:
    # At most, the steps of a round run beside the scoring of the one before.
    most_jobs, launchers = settings[SHARD] + 1, launchers or launchers_of(settings)
    if settings.is_in_memory and not settings.is_study:  # whose shards the graph prepares
        most_jobs = 0 if launchers.ranks else 1
    return MakeExecutor(launchers, most_jobs, settings[V])


def train(settings: Settings) -> Result:
    executor = executor_for(settings)
    with executor.workers:  # which start while the run is planned
        digests = FileDigests(settings.work)
        run = plan_run(settings, digests)
        with claimed(settings, run):
            digests.remember()
            return complete(run, executor, Progress(run), settings[RETRIES])


@contextmanager
def claimed(settings: Settings, run: Run) -> Iterator[None]:
    """Holds WORK and OUTPUT for a command, of which this is the first run."""
    allow_many_open_files()
    restrict_new_files(run.plan.privacy_mask)
    with (
        claimed_output(settings.output),
        locks.claimed(work_lock(settings.work), f"{settings.work} is being cleaned", shared=True),
    ):
        yield


@contextmanager
def started(run: Run) -> Iterator[None]:
    """Two commands may share a trial. The second then waits, and finds it done."""
    with locks.awaited(run.lock_path, lambda: True):
        store.save(run.plan_path, run.plan)
        for folder in map(run.folder_path, run.plan.folders.all()):
            os.makedirs(logs_folder(folder), exist_ok=True)  # before any other host looks for it
            restrict(folder, run.plan.privacy_mask)
        restrict(run.folder, run.plan.privacy_mask)
        yield


def complete(run: Run, executor: MakeExecutor, progress: Progress, retries: int) -> Result:
    with progress, started(run):
        (RanksSupervisor if run.plan.is_in_memory else Supervisor)(run, executor, progress, retries).see_through()
        if has_nothing_to_learn(run):
            deliver_unchanged(run)
            return Result(round=0, is_best_on_dev=False, dev=None, test=None, warning=NOTHING_TO_LEARN)
        if run.plan.output:
            restrict(run.plan.output, run.plan.privacy_mask)  # it may have been right already, and left in place
        rounds = run.rounds()
        test = run.scores(Job(SCORE_TEST, rounds.best.number))
        return Result(
            rounds.best.number, rounds.dev_chooses, rounds.best.dev, test, rounds.warning(run.plan.has_chosen_limit)
        )
