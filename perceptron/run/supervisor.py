"""Seeing a run through: make is given one backlog of jobs after another, until the model can be delivered."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from perceptron.core.errors import DamagedFile, MissingFile, UserError
from perceptron.evaluation.scores import Scores
from perceptron.executors.make.executor import MakeExecutor
from perceptron.executors.make.failures import MakeFailed, idle_launcher
from perceptron.executors.make.retries import Retries
from perceptron.graph.jobs import SCORE_TEST, TRAINING_STAGES, Job
from perceptron.graph.rules import Backlog
from perceptron.jobs import schedule
from perceptron.run.delivery import deliver, is_delivered
from perceptron.run.memory_needs import check_run_fits, jobs_that_fit
from perceptron.run.progress import Progress
from perceptron.workspace import locks
from perceptron.workspace.cleanup import Cleaner, remove_unfinished
from perceptron.workspace.logs import logs_folder, supersede_open_events
from perceptron.workspace.run import Run
from perceptron.workspace.visibility import looks_at


def is_finished(run: Run) -> bool:
    rounds = run.rounds()
    if not rounds.have_ended or not (run.plan.trial or is_delivered(run)):
        return False
    return not run.plan.test_files or bool(run.scores(Job(SCORE_TEST, rounds.best.number)))


def has_nothing_to_learn(run: Run) -> bool:
    return not run.plan.trial and run.learner.has_nothing_to_learn(run.totals)


class Supervisor:
    def __init__(self, run: Run, executor: MakeExecutor, progress: Progress, retry_limit: int) -> None:
        self._run = run
        self._executor = executor
        self._progress = progress
        self._retries = Retries(retry_limit, progress.warn)
        self._cleaner = Cleaner(run)

    def prepare(self) -> None:
        """Goes as far as the schema."""
        self._persist(self._prepare, self._introduce)

    def see_through(self) -> None:
        """Trains and delivers the model, unless the run is a trial or has nothing to learn."""
        self.prepare()
        if not has_nothing_to_learn(self._run):
            self._persist(self._prepare, self._train)

    def _persist(self, *phases: Callable[[], None]) -> None:
        """Builds again whatever turns out damaged, and retries jobs."""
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
        shared = [folders.split, folders.data, folders.schema]
        with self._turn_at(shared, lambda: bool(schedule.next_preparation(run))) as is_ours:
            if is_ours:
                self._do_all(schedule.next_preparation)
                self._cleaner.remove_partitions()

    def _introduce(self) -> None:
        run, keys = self._run, self._run.key_count
        self._progress.introduce(keys)
        if not is_finished(run):
            if warning := check_run_fits(run, keys, self._executor.launchers.are_local):
                self._progress.warn(warning)
            self._executor.jobs_that_fit = jobs_that_fit(run, keys)

    def _train(self) -> None:
        run = self._run
        with self._turn_at([run.plan.folders.train], lambda: not is_finished(run)) as is_ours:
            if is_ours and not is_finished(run):
                self._do_all(self._next_training)
                best = run.rounds().best.number
                for scoring in run.plan.jobs(SCORE_TEST, best):
                    run.load(scoring, Scores)  # which raises an error if they are damaged
                if not run.plan.trial:
                    deliver(run, best)
            if is_ours:
                self._cleaner.remove_old_rounds({})
        self._progress.update()

    def _next_training(self, run: Run) -> Backlog:
        backlog, wanted = schedule.next_training(run), run.rounds().wanted
        if run.summary(wanted) and wanted not in run.saved_rounds():
            self._progress.say_retraining(wanted)
        return backlog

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
                    remove_unfinished(path)
                    supersede_open_events(path)
            yield is_held

    def _do_all(self, next_backlog: Callable[[Run], Backlog]) -> None:
        backlog = next_backlog(self._run)
        while backlog:
            self._executor.execute(self._run, backlog, self._ticker(backlog), self._progress.say_aside)
            backlog = self._backlog_after(backlog, next_backlog)

    def _ticker(self, backlog: Backlog) -> Callable[[], None]:
        """Returns what the driver does while make works."""
        rounds_cleared, trains = -1, any(rule.stage in TRAINING_STAGES for rule in backlog)

        def tick() -> None:
            nonlocal rounds_cleared
            self._progress.update()
            if trains and rounds_cleared < self._progress.rounds_shown:
                rounds_cleared = self._progress.rounds_shown
                self._cleaner.remove_old_rounds(backlog)

        return tick

    def _backlog_after(self, done: Backlog, next_backlog: Callable[[Run], Backlog]) -> Backlog:
        """Make has ended well, but what other hosts wrote may take a while to show here."""
        run = self._run
        for _ in looks_at(*(logs_folder(run.folder_path(folder)) for folder in run.plan.folders.all())):
            if done.keys().isdisjoint(backlog := next_backlog(run)):
                return backlog
        raise self._jobs_left_undone()

    def _jobs_left_undone(self) -> UserError:
        launchers = self._executor.launchers
        if launchers.are_local:
            return UserError("make ended without doing its jobs; check MPIEXEC, and any SHELL that MAKEFILES sets")
        return UserError(idle_launcher(f"RUN={launchers.given}" if launchers.given else "GXP"))
