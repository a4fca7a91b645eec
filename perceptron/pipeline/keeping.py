"""Removing from WORK what no run needs any more, so that it does not grow with the rounds."""

import os

from perceptron.core.files import UNFINISHED, remove
from perceptron.data.formats import reader_for
from perceptron.pipeline import locks
from perceptron.pipeline.jobs import DEAL, FINISH, MERGE, SPLIT, START, Job
from perceptron.pipeline.run import Round, Run
from perceptron.pipeline.tasks import Task
from perceptron.pipeline.visibility import names_in
from perceptron.pipeline.workfolder import open_if_readable, plan_paths


class Keeper:
    """Runs may share a folder, so it keeps what any of them needs. Use it only while holding that folder's lock."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._runs: dict[str, Run | None] = {run.plan_path: run}  # all in WORK, by the paths of their plans
        self._rounds: dict[str, list[Round]] = {}

    def _runs_sharing(self, folder: str) -> list[Run]:
        for path in plan_paths(self._run.work):
            if path not in self._runs:
                self._runs[path] = open_if_readable(path)
        return [run for run in self._runs.values() if run and folder in run.plan.folders.all()]

    def remove_pieces(self) -> None:
        """Once the shards are prepared. Their text stays if it may be parsed again, as with other templates."""
        run = self._run
        sharing = self._runs_sharing(run.plan.folders.split)
        is_wanted = any(other.plan.keeps_all for other in sharing)
        if not is_wanted and not reader_for(run.plan.input).options:
            folder = run.folder_path(run.plan.folders.split)
            for name in names_in(folder).intersection(map(run.file_name, run.jobs_of(SPLIT))):
                remove(os.path.join(folder, name))

    def remove_old_rounds(self, task: Task | None) -> None:
        """It is safe while make does this task. None is for a run that has delivered its model."""
        run = self._run
        names = names_in(run.train_path)
        jobs = {name: job for name in names if not name.startswith("round.") and (job := Job.from_file_name(name))}
        in_use = task.rounds_in_use if task else set()
        present = {job.round for job in jobs.values()}
        kept = in_use.union(*(self._kept_by(other, present) for other in self._runs_sharing(run.plan.folders.train)))
        for name, job in jobs.items():
            if job.makes_change:
                is_needed = task is not None and task.goal == "trained" and job.round == task.round
            elif job.stage is DEAL or job.stage is FINISH and job.number:
                is_needed = job.round in in_use
            else:
                is_needed = job.round in kept or job.stage not in (START, MERGE, FINISH)
            if not is_needed:
                remove(os.path.join(run.train_path, name))

    def _kept_by(self, run: Run, present: set[int]) -> set[int]:
        """The rounds whose states this run needs."""
        if run.plan.keeps_all:
            return present
        rounds = self._rounds[run.plan_path] = run.finished_rounds(self._rounds.get(run.plan_path))
        last = len(rounds)
        kept = {last, rounds[-1].best.number} if rounds else {0}
        if run.ends_after(rounds):
            return kept
        is_going = run is self._run or locks.is_held(run.lock_path)
        unscored = {round for round in present if round > last} if is_going else {last + 1, last + 2}
        # The round before the last serves if a power cut has damaged that.
        return kept | unscored | {last - 1}


def remove_unfinished(folder: str) -> None:
    """The half-written files of jobs that were killed."""
    for name in names_in(folder):
        if name.startswith(UNFINISHED):
            remove(os.path.join(folder, name))
