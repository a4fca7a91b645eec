"""Why make stopped: from the logs of the jobs that failed or, if they left no word, from what else is known."""

import os
import re
import sys
from contextlib import suppress
from typing import NamedTuple

from perceptron.core.errors import UserError, listing
from perceptron.core.extras import HOME, RULES
from perceptron.core.records import replace
from perceptron.executors.make.launchers import STOPPED_PREFIX, hosts_without
from perceptron.executors.make.recipe import FAILURE_PREFIX
from perceptron.graph.rules import Backlog
from perceptron.workspace.logs import FAILED, Event, JobLog, logs_in
from perceptron.workspace.run import Run
from perceptron.workspace.visibility import names_in

_FAILURE_LINE = re.compile(FAILURE_PREFIX + r"(?P<job>\S+) on (?P<host>\S+): (?P<cause>.*)")
_STOPPED_LINE = re.compile(STOPPED_PREFIX + r"(?P<job>\S+) on (?P<host>\S+): (?P<status>\d+)")
_NOT_FOUND, _SIGNALLED = (126, 127), 128  # as a shell reports them
_FROM_MAKE = re.compile(r"\S*make(\[\d+\])?: ")


class Failure(NamedTuple):
    event: Event
    log_path: str

    def __str__(self) -> str:
        event = self.event
        return f"{event.message}\n  in {event.description}, on {event.host}; log: {os.path.relpath(self.log_path)}"


class MakeFailed(UserError):
    def __init__(self, message: str, failures: list[Failure]) -> None:
        super().__init__(message)
        self.args = (message,)  # unlike other messages, it keeps its line breaks
        self.failures = failures  # none if it was not a job that stopped it


def is_for_the_user(line: str) -> bool:
    """False for the lines of make's output that `failures_in` puts better."""
    return not _FROM_MAKE.match(line) and not tells_of_failure(line)


def tells_of_failure(line: str) -> bool:
    return bool(_FAILURE_LINE.search(line) or _STOPPED_LINE.search(line))


def idle_launcher(launcher: str) -> str:
    """The message for a job that make takes to be done, and that has left nothing."""
    return (
        f"{launcher} returned without running its job; a launcher must run the command after it and wait for that, "
        "as srun does and sbatch does not, on a host that shares WORK"
    )


def failures_in(run: Run, backlog: Backlog, make_output: list[str], launcher: str) -> list[Failure]:
    """Finds which jobs failed, once make has. `launcher` is the value of RUN."""
    undone = [JobLog(run.path(job)) for jobs in backlog.values() for job in run.missing(jobs)]
    logs = (log for folder in run.plan.folders.all() for log in logs_in(run.folder_path(folder)))
    starts_and_failures = [event for log in logs for event in log.open_events()] + _printed_failures(make_output)
    by_job: dict[str, Event] = {}
    for event in sorted(starts_and_failures, key=lambda each: each.event != FAILED):  # a failure tells more
        by_job.setdefault(event.job, event)
    ended = [(by_job[log.job_name], log) for log in undone if log.job_name in by_job]
    if undone and not ended:  # make starts jobs in the order of the backlog
        ended = [(_failure_to_start(run, undone[0], make_output, launcher), undone[0])]
    return [_noted_failure(event, log, launcher) for event, log in ended]


def _printed_failures(make_output: list[str]) -> list[Event]:
    """A job may be able to print its failure, but not to log it."""
    return [
        Event(job=told["job"], host=told["host"], event=FAILED, message=told["cause"])
        for told in filter(None, map(_FAILURE_LINE.search, make_output))
    ] + [_stopped_rank(told) for told in filter(None, map(_STOPPED_LINE.search, make_output))]


def _stopped_rank(told: re.Match[str]) -> Event:
    status = int(told["status"])
    cause = f"a rank ended with the status {status}"
    if status in _NOT_FOUND:
        cause = f"a rank could not start {sys.executable}; every host needs it at the same path"
    elif status > _SIGNALLED:
        cause = "a rank was stopped, perhaps for lack of memory"
    return Event(job=told["job"], host=told["host"], event=FAILED, message=cause, transient=status > _SIGNALLED or None)


def _noted_failure(event: Event, log: JobLog, launcher: str) -> Failure:
    if event.event != FAILED:
        cause = "a job was stopped, perhaps for lack of memory"
        event = Event(job=event.job, host=event.host, event=FAILED, message=cause, transient=True)
    if launcher and event.missing:
        folder, name = os.path.split(event.missing)
        if name not in names_in(folder):  # so it is not just that the job's host could not see it
            event = replace(event, message=f"{event.message}: {idle_launcher(f'RUN={launcher}')}", transient=None)
    with suppress(OSError):
        if event not in log.open_events():
            log.note(event)
    return Failure(event, log.path)


def _failure_to_start(run: Run, log: JobLog, make_output: list[str], launcher: str) -> Event:
    needed = {f"WORK ({run.work})": run.plan_path, HOME: RULES, sys.executable: sys.executable}
    for what, path in needed.items():
        if hosts := hosts_without(path, launcher):
            cause = f"a worker cannot see {what}; every host needs it at the same path"
            return Event(job=log.job_name, host=listing(hosts), event=FAILED, message=cause)
    complaint = next(filter(_FROM_MAKE.match, make_output), "make failed").rpartition("] ")[2]
    cause = f"a job could not start ({complaint}), or its launcher failed; check RUN, and that every host can see "
    cause += f"WORK and {HOME}"
    return Event(job=log.job_name, host="an unknown host", event=FAILED, message=cause, transient=True)
