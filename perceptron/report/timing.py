"""How long a run's jobs took, and where, from their logs."""

from collections import defaultdict
from collections.abc import Callable
from statistics import median
from typing import NamedTuple

from perceptron.graph.jobs import PREPARE, SURVEY, TRAIN, Job
from perceptron.workspace.logs import logs_in
from perceptron.workspace.run import Run

# A straggler takes this many times as long as the median of the jobs that it ran beside.
_SLOW = 1.5
_MOST_STRAGGLERS = 10


class TimedJob(NamedTuple):
    job: Job
    host: str
    seconds: float


class TimeSummary(NamedTuple):
    """The times of a group of jobs, in seconds."""

    name: str
    jobs: int
    median: float
    longest: float
    total: float


class Straggler(NamedTuple):
    timed: TimedJob
    median: float  # of the jobs that it ran beside


def finished_jobs(run: Run) -> list[TimedJob]:
    round_count, timed = len(run.rounds()), []
    for folder in run.plan.folders.all():
        for event in (event for log in logs_in(run.folder_path(folder)) for event in log.events()):
            job = Job.from_file_name(event.job)
            # A longer run may share the folder, and its later rounds are not this run's.
            if job and event.seconds is not None and job.round <= round_count:
                timed.append(TimedJob(job, event.host, event.seconds))
    return timed


def summarised(jobs: list[TimedJob], group_of: Callable[[TimedJob], str]) -> list[TimeSummary]:
    groups = defaultdict(list)
    for timed in jobs:
        groups[group_of(timed)].append(timed.seconds)
    return [TimeSummary(name, len(times), median(times), max(times), sum(times)) for name, times in groups.items()]


def stragglers(jobs: list[TimedJob]) -> list[Straggler]:
    """The jobs that held the run up longest come first."""
    side_by_side = defaultdict(list)
    for timed in jobs:
        if timed.job.stage in (SURVEY, PREPARE, TRAIN):
            side_by_side[timed.job.stage.name, timed.job.round].append(timed)
    found = []
    for group in side_by_side.values():
        usual = median(timed.seconds for timed in group)
        found += [Straggler(timed, usual) for timed in group if usual and timed.seconds > _SLOW * usual]
    found.sort(key=lambda straggler: straggler.timed.seconds - straggler.median, reverse=True)
    return found[:_MOST_STRAGGLERS]
