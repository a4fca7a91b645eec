"""The driver's loop: it gives make one task after another, until the model can be delivered."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from perceptron.core.errors import DamagedFile, MissingFile, UserError
from perceptron.evaluation.scores import Scores
from perceptron.pipeline import locks, tasks
from perceptron.pipeline.delivery import deliver, is_delivered
from perceptron.pipeline.failures import MakeFailed, idle_launcher
from perceptron.pipeline.fitting import check_run_fits, jobs_that_fit
from perceptron.pipeline.graph import Graph
from perceptron.pipeline.jobs import SCORE_TEST, Job
from perceptron.pipeline.keeping import Keeper, remove_unfinished
from perceptron.pipeline.logs import logs_folder, supersede_open_events
from perceptron.pipeline.progress import Progress
from perceptron.pipeline.retries import Retries
from perceptron.pipeline.run import Round, Run
from perceptron.pipeline.schema_files import key_count
from perceptron.pipeline.tasks import Task
from perceptron.pipeline.visibility import looks_at


class Builder:
    def __init__(self, run: Run, graph: Graph, progress: Progress, retry_limit: int) -> None:
        self._run = run
        self._graph = graph
        self._progress = progress
        self._retries = Retries(retry_limit, progress.warn)
        self._keeper = Keeper(run)
        self._rounds: list[Round] = []
        self._is_introduced = False

    def build(self) -> list[Round]:
        """Delivers the model, unless the run is a trial."""
        self._persist(self._prepare, self._introduce, self._train)
        return self._rounds

    def prepare(self) -> None:
        """Goes only as far as the schema."""
        self._persist(self._prepare, self._introduce)

    def _persist(self, *phases: Callable[[], None]) -> None:
        """It builds again whatever turns out damaged, and retries jobs."""
        while True:
            try:
                for phase in phases:
                    phase()
                return
            except MakeFailed as error:
                self._retries.allow_or_raise(error)
            except MissingFile:
                raise
            except DamagedFile as error:
                if not (self._run.discard(error.path) and self._retries.allows_rebuild(str(error))):
                    raise

    def _prepare(self) -> None:
        run, folders = self._run, self._run.plan.folders

        def next_task() -> Task | None:
            return tasks.next_preparation(run)

        with self._turn_at([folders.split, folders.data, folders.schema], lambda: bool(next_task())) as is_ours:
            if is_ours:
                self._do_all(next_task)
                self._keeper.remove_pieces()

    def _introduce(self) -> None:
        if self._is_introduced:
            return
        run, keys = self._run, key_count(self._run)
        self._is_introduced = True
        self._progress.introduce(keys)
        if not self._is_finished():
            if warning := check_run_fits(run, keys, self._graph.jobs_are_local):
                self._progress.warn(warning)
            self._graph.jobs_that_fit = jobs_that_fit(run, keys)

    def _train(self) -> None:
        run = self._run
        with self._turn_at([run.plan.folders.train], lambda: not self._is_finished()) as is_ours:
            if is_ours and not self._is_finished():
                self._do_all(self._next_training)
                best = self._rounds[-1].best.number
                if run.plan.test_files:
                    run.load(Job(stage=SCORE_TEST, round=best), Scores)  # which raises an error if they are damaged
                if not run.plan.trial:
                    deliver(run, best)
            if is_ours:
                self._keeper.remove_old_rounds(None)
        self._progress.update()

    def _is_finished(self) -> bool:
        run = self._run
        self._rounds = run.finished_rounds(self._rounds)
        if not run.ends_after(self._rounds) or not (run.plan.trial or is_delivered(run)):
            return False
        return not run.plan.test_files or bool(run.scores(Job(stage=SCORE_TEST, round=self._rounds[-1].best.number)))

    def _next_training(self) -> Task | None:
        run = self._run
        while True:
            self._rounds = run.finished_rounds(self._rounds)
            wanted = run.wanted_round(self._rounds)
            if wanted not in run.saved_rounds() or run.summary(wanted):
                break
            run.save_summary(wanted)
        task = tasks.next_training(run, self._rounds) or tasks.next_finishing(run, wanted)
        if task and task.goal != "finished" and wanted not in run.saved_rounds() and run.summary(wanted):
            self._progress.say_retraining(wanted)
        return task

    @contextmanager
    def _turn_at(self, folders: list[str], is_needed: Callable[[], bool]) -> Iterator[bool]:
        """Runs that need the same files take turns, by a lock in the first folder, so that no job is done twice.

        It yields False if another run has made the turn needless.
        """

        def is_still_needed() -> bool:
            self._progress.update()
            return is_needed()

        paths = list(map(self._run.folder_path, folders))
        with locks.awaited(os.path.join(paths[0], "lock"), is_still_needed) as is_held:
            if is_held and is_needed():
                for path in paths:
                    os.makedirs(logs_folder(path), exist_ok=True)  # before any other host looks for it
                    remove_unfinished(path)
                    supersede_open_events(path)
            yield is_held

    def _do_all(self, next_task: Callable[[], Task | None]) -> None:
        task = next_task()
        while task:
            self._graph.make(task, self._ticker(task), self._progress.say_aside)
            task = self._task_after(task, next_task)

    def _ticker(self, task: Task) -> Callable[[], None]:
        """What the driver does while make works."""
        rounds_cleared = -1

        def tick() -> None:
            nonlocal rounds_cleared
            self._progress.update()
            if not task.prepares and rounds_cleared < self._progress.round_count:
                rounds_cleared = self._progress.round_count
                self._keeper.remove_old_rounds(task)

        return tick

    def _task_after(self, done: Task, next_task: Callable[[], Task | None]) -> Task | None:
        """Make has ended well, but what other hosts wrote may take a while to show here."""
        run = self._run
        for _ in looks_at(*(logs_folder(run.folder_path(folder)) for folder in run.plan.folders.all())):
            if (task := next_task()) != done:
                return task
        if self._graph.jobs_are_local:
            raise UserError("make ended without doing its jobs; check MPIEXEC, and any SHELL that MAKEFILES sets")
        raise UserError(idle_launcher(f"RUN={self._graph.launcher}" if self._graph.launcher else "GXP"))
