"""`make all`: plans the run, takes its locks, has make build the graph, and hands over the model."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from perceptron.core import store
from perceptron.core.privacy import restrict, restrict_new_files
from perceptron.evaluation.scores import Scores
from perceptron.learning.learner import NOTHING_TO_LEARN
from perceptron.pipeline import locks, tasks
from perceptron.pipeline.building import Builder
from perceptron.pipeline.delivery import claimed_output, deliver_unchanged, is_delivered
from perceptron.pipeline.executor import allow_many_open_files
from perceptron.pipeline.fingerprints import FileDigests
from perceptron.pipeline.graph import Graph, worker_count
from perceptron.pipeline.jobs import SCORE_TEST, TOTALS, Job
from perceptron.pipeline.planning import Role, plan_run
from perceptron.pipeline.progress import Progress
from perceptron.pipeline.run import Run
from perceptron.pipeline.settings import Settings
from perceptron.pipeline.tasks import Task
from perceptron.pipeline.workers import Workers
from perceptron.pipeline.workfolder import work_lock


class Result(NamedTuple):
    """Of a run whose model has been written to OUTPUT."""

    round: int  # the one that the model is from
    is_best_on_dev: bool  # whether DEV chose that round
    dev: Scores | None
    test: Scores | None
    warning: str | None  # the learner's, if training stopped short


def train(settings: Settings, held_out_shards: Sequence[int] = ()) -> Result:
    """Shards are numbered from 1. Those that are held out are not trained on, and give the result's `dev` scores."""
    with Workers(worker_count(settings)) as workers:  # which start while the run is planned
        digests = FileDigests(settings.work)
        run = plan_run(settings, digests, Role(held_out_shards))
        graph = Graph(run, settings, workers)
        with claimed(settings, run):
            digests.remember()
            return complete(graph, Progress(run), settings.retries)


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
        for folder in run.folder, *map(run.folder_path, run.plan.folders.all()):
            restrict(folder, run.plan.privacy_mask)
        yield


def complete(graph: Graph, progress: Progress, retries: int) -> Result:
    run = graph.run
    with progress, started(run):
        builder = Builder(run, graph, progress, retries)
        builder.prepare()
        if not run.plan.trial and run.learner.has_nothing_to_learn(run.totals):
            deliver_unchanged(run)
            return Result(round=0, is_best_on_dev=False, dev=None, test=None, warning=NOTHING_TO_LEARN)
        rounds = builder.build()
        if run.plan.output:
            restrict(run.plan.output, run.plan.privacy_mask)  # it may have been right already, and left in place
        last, best = rounds[-1], rounds[-1].best
        # A run that PATIENCE or its trials cut short stopped where the user asked.
        is_cut_short = not last.state.finished and (run.is_out_of_patience(rounds) or run.plan.has_chosen_limit)
        warning = None if is_cut_short else run.learner.last_warning(last.state, last.number)
        test = run.scores(Job(stage=SCORE_TEST, round=best.number))
        return Result(best.number, run.dev_chooses, best.dev, test, warning)


def show_jobs(settings: Settings, runs: Iterable[Run] = ()) -> None:
    """`make -n`: prints the jobs that are left, of these runs or else of the plain one, and writes nothing."""
    for run in runs or [plan_run(settings, FileDigests(settings.work))]:
        graph, has_totals = Graph(run, settings, Workers(0)), run.has_outputs([Job(stage=TOTALS)])
        for task in _tasks_left(run, has_totals):
            graph.show(task, has_totals)


def _tasks_left(run: Run, has_totals: bool) -> Iterator[Task]:
    """As far as can be told beforehand: a run is taken to go to its limit, with one range until there are totals."""
    yield from (Task("totalled"), Task("indexed"))
    rounds = run.finished_rounds()
    has_ended = run.ends_after(rounds)
    if has_ended and (run.plan.trial or is_delivered(run)):
        return
    last = rounds[-1].best.number if has_ended else run.plan.round_limit
    saved = run.latest_saved(run.wanted_round(rounds)) if has_totals else None
    if saved is None:
        yield Task("trained", 0)
    elif (task := tasks.next_training(run, rounds)) and task.goal == "dealt":
        yield Task("dealt", saved)
    first = saved or 0
    if run.plan.has_solver and first < last:
        yield Task("solved", first)
    else:
        for round in range(max(first, 1), last + 1):
            yield Task("trained", round, scored_round=round if run.plan.folders.dev else 0)
    if not run.plan.trial:
        yield Task("finished", last)
