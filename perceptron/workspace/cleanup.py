"""Removing from WORK what no run needs any more, so that it does not grow with the rounds."""

import os

from perceptron.core.files import UNFINISHED, remove
from perceptron.data.formats.readers import reader_for
from perceptron.graph.jobs import ADD, ADD_SUMS, FINISH, MERGE, SELECT, SPLIT, START, TRAIN, Job
from perceptron.graph.rules import Backlog
from perceptron.workspace import locks
from perceptron.workspace.run import Run
from perceptron.workspace.visibility import names_in
from perceptron.workspace.workfolder import open_if_readable, plan_paths


class Cleaner:
    """Runs may share a folder, so it keeps what any of them needs. Use it only while holding that folder's lock."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._runs: dict[str, Run | None] = {run.plan_path: run}  # all in WORK, by the paths of their plans

    def _runs_sharing(self, folder: str) -> list[Run]:
        for path in plan_paths(self._run.work):
            if path not in self._runs:
                self._runs[path] = open_if_readable(path)
        return [run for run in self._runs.values() if run and folder in run.plan.folders.all()]

    def remove_partitions(self) -> None:
        """Once the shards are prepared. Their text stays if it may be parsed again, as with other templates."""
        run = self._run
        sharing = self._runs_sharing(run.plan.folders.split)
        is_wanted = any(other.plan.keeps_all for other in sharing)
        if not is_wanted and not reader_for(run.plan.input).options:
            for job in run.plan.jobs(SPLIT):
                remove(run.path(job))

    def remove_old_rounds(self, backlog: Backlog) -> None:
        """It is safe while make does this backlog, which is empty for a run that has delivered its model."""
        run = self._run
        jobs = {name: job for name in names_in(run.train_path) if (job := Job.from_file_name(name))}
        merging = {rule.round for rule in backlog if rule.stage is MERGE}
        in_use = {rule.round for rule in backlog} | {round - 1 for round in merging}
        present = {job.round for job in jobs.values()}
        kept = in_use.union(*(self._kept_by(other, present) for other in self._runs_sharing(run.plan.folders.train)))
        for name, job in jobs.items():
            if job.stage in (TRAIN, ADD, ADD_SUMS):
                is_needed = job.round in merging
            elif job.stage is SELECT or job.stage is FINISH and job.number:
                is_needed = job.round in in_use
            else:
                is_needed = job.round in kept or job.stage not in (START, MERGE, FINISH)
            if not is_needed:
                remove(os.path.join(run.train_path, name))

    def _kept_by(self, run: Run, present: set[int]) -> set[int]:
        """Returns the rounds whose states this run needs."""
        if run.plan.keeps_all:
            return present
        rounds = run.rounds()
        last = len(rounds)
        if rounds.have_ended:
            return {last, rounds.best.number}
        is_going = run is self._run or locks.is_held(run.lock_path)
        unscored = {round for round in present if round > last} if is_going else {last + 1, last + 2}
        latest_saved = last and run.latest_saved(last) or 0  # ranks do not save every round
        # The round before the last serves if a power cut has damaged that.
        return {last - 1, last, rounds.best.number, latest_saved} | unscored


def remove_unfinished(folder: str) -> None:
    """Removes the half-written files of jobs that were killed."""
    for name in names_in(folder):
        if name.startswith(UNFINISHED):
            remove(os.path.join(folder, name))
