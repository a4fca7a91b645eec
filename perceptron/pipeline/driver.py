"""`make all`: plans the run, takes its locks, has make build the graph, and hands over the model."""

import filecmp
import os
import shutil
from collections.abc import Callable, Iterable
from typing import NamedTuple

from perceptron.core import store
from perceptron.core.errors import DamagedFile
from perceptron.core.files import UNFINISHED, NewFile, remove
from perceptron.evaluation.scores import Scores
from perceptron.pipeline import locks
from perceptron.pipeline.engines import launchers_for
from perceptron.pipeline.failures import JobFailed
from perceptron.pipeline.fingerprints import FileDigests
from perceptron.pipeline.graph import PREPARED, TRAINED, Graph
from perceptron.pipeline.jobs import FINISH, SCHEMA, SCORE_DEV, SCORE_TEST, Job, state_job
from perceptron.pipeline.planning import plan_run
from perceptron.pipeline.progress import Progress
from perceptron.pipeline.run import Round, Run
from perceptron.pipeline.settings import Settings
from perceptron.pipeline.workfolder import work_lock

# A file that is damaged again as soon as it is built, this many times, is a fault that building will not mend.
_MOST_REBUILDS = 2


class Result(NamedTuple):
    """Of a run whose model has been written to OUTPUT."""

    round: int  # the one that the model is from
    dev: Scores | None
    test: Scores | None
    warning: str | None  # the learner's, if training stopped short


def train(settings: Settings, held_out_shards: Iterable[int] = ()) -> Result:
    """Shards are numbered from 1. Those that are held out are not trained on, and give the result's `dev` scores."""
    digests = FileDigests(settings.work)
    run = plan_run(settings, digests, held_out_shards)
    graph = Graph(run, launchers_for(settings), settings.verbose)
    with (
        locks.claimed(work_lock(run.work), f"{run.work} is being cleaned", shared=True),
        locks.claimed(run.lock_path, "this same run is already going; `make status` shows how far"),
    ):
        digests.remember()
        store.save(run.plan_path, run.plan)
        with Progress(run) as progress:
            rounds = _Builder(run, graph, progress).build()
        best = rounds[-1].best
        _hand_over(run.path(Job(stage=FINISH, round=best.number)), settings.output)
        # A run that PATIENCE cut short stopped where the user asked.
        is_cut_short = run.is_out_of_patience(rounds) and not rounds[-1].state.finished
        warning = None if is_cut_short else run.learner.warning(rounds[-1].state)
        return Result(best.number, best.dev, run.scores(Job(stage=SCORE_TEST, round=best.number)), warning)


def show_jobs(settings: Settings) -> None:
    """`make -n`: prints the jobs that are left, and writes nothing."""
    run = plan_run(settings, FileDigests(settings.work))
    rounds = run.finished_rounds()
    if run.ends_after(rounds):
        goals = list(map(run.target, run.last_jobs(rounds[-1].best.number)))
    else:
        goals = [TRAINED, *map(run.target, run.last_jobs(run.plan.round_limit))]
    Graph(run, launchers_for(settings), settings.verbose).show(goals)


class _Builder:
    def __init__(self, run: Run, graph: Graph, progress: Progress) -> None:
        self.run = run
        self.graph = graph
        self.progress = progress

    def build(self) -> list[Round]:
        """Builds until the best round's model is there, and builds again whatever turns out damaged."""
        causes: list[str] = []
        while True:
            try:
                return self._attempt()
            except (JobFailed, DamagedFile) as error:
                cause = str(error).splitlines()[0]
                rebuildable = error.rebuildable if isinstance(error, JobFailed) else self.run.discard(error.path)
                if not rebuildable or causes.count(cause) == _MOST_REBUILDS:
                    raise
                causes.append(cause)
                self.progress.say_aside(f"warning: {cause}; building it again")

    def _attempt(self) -> list[Round]:
        run, folders = self.run, self.run.plan.folders
        remove(run.stop_path)
        self._make([PREPARED], [folders.split, folders.data, folders.schema], lambda: run.has_output(Job(stage=SCHEMA)))
        self.progress.introduce(run.schema())

        self._make([TRAINED], [folders.train], lambda: run.ends_after(run.finished_rounds()))
        self.progress.update()
        rounds = run.finished_rounds()
        if not run.ends_after(rounds):
            # Make has all its targets, so a file of the next round must be damaged. Loading it raises that.
            run.state(len(rounds) + 1)
            run.load(Job(stage=SCORE_DEV, round=len(rounds) + 1), Scores)

        best = rounds[-1].best.number
        last_jobs = run.last_jobs(best)
        self._make(list(map(run.target, last_jobs)), [folders.train], lambda: all(map(run.has_output, last_jobs)))
        store.read_every_field(run.model(best))
        if run.plan.test_files:
            run.load(Job(stage=SCORE_TEST, round=best), Scores)
        return rounds

    def _make(self, goals: list[str], folders: list[str], is_done: Callable[[], bool]) -> None:
        """Runs that need the same files take turns, by a lock in the first folder, so that no job is done twice."""
        if is_done():
            return

        def is_still_needed() -> bool:
            self.progress.update()
            return not is_done()

        with locks.awaited(os.path.join(self.run.folder_path(folders[0]), "lock"), is_still_needed) as is_held:
            if is_held and not is_done():
                self._remove_leftovers(folders)
                self.graph.make(goals, self.progress.update, self.progress.say_aside)
                self._remove_leftovers(folders)

    def _remove_leftovers(self, folders: list[str]) -> None:
        """Of jobs that were killed: half-written files, and changes whose round has been merged."""
        for folder in filter(os.path.isdir, map(self.run.folder_path, folders)):
            for name in os.listdir(folder):
                job = Job.from_file_name(name)
                is_merged = job and job.makes_change and self.run.has_output(state_job(job.round))
                if is_merged or name.startswith(UNFINISHED):
                    remove(os.path.join(folder, name))


def _hand_over(model_path: str, output: str) -> None:
    if os.path.isfile(output) and filecmp.cmp(model_path, output, shallow=False):
        return
    with open(model_path, "rb") as source, NewFile(output, durable=True) as file:
        shutil.copyfileobj(source, file, 1 << 20)
