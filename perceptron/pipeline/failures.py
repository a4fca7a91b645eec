"""Why make stopped: from the logs of the jobs that failed or, if they left no word, from what else is known."""

import os
import re
import sys
from contextlib import suppress
from typing import NamedTuple

from perceptron.core.errors import UserError, listing
from perceptron.core.extras import HOME, RULES
from perceptron.core.records import replace
from perceptron.pipeline.engines import hosts_without
from perceptron.pipeline.executor import FAILURE_PREFIX
from perceptron.pipeline.logs import FAILED, Event, JobLog
from perceptron.pipeline.run import Run
from perceptron.pipeline.visibility import names_in

# Such as `make[1]: *** [graph.mk:20: train-01ab/change.1.2] Error 2`.
_FAILED_TARGET = re.compile(r"\*\*\* \[(?:.*: )?(?P<target>\S+/\S+)\] (?P<status>.*)")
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
    """False for the lines of make's output that `diagnose` puts better."""
    return not _FROM_MAKE.match(line) and FAILURE_PREFIX not in line


def idle_launcher(launcher: str) -> str:
    """The message for a job that make takes to be done, and that has left nothing."""
    return (
        f"{launcher} returned without running its job; a launcher must run the command after it and wait for that, "
        "as srun does and sbatch does not, on a host that shares WORK"
    )


def diagnose(run: Run, make_output: list[str], launcher: str | None) -> MakeFailed:
    """`launcher` is the value of RUN."""
    failed = filter(None, map(_FAILED_TARGET.search, make_output))
    failures = [_failure_of(run, found["target"], found["status"], make_output, launcher) for found in failed]
    if not failures:
        return MakeFailed(
            "\n".join([*filter(_FROM_MAKE.match, make_output), "make stopped; run it again to resume"]), []
        )
    return MakeFailed(str(failures[0]), failures)


def _failure_of(run: Run, target: str, status: str, make_output: list[str], launcher: str | None) -> Failure:
    log = JobLog(os.path.join(run.work, target))
    events = [event for event in log.open_events() if event.job == log.job_name]
    logged = next((event for event in events if event.event == FAILED), None)
    failure = logged or _told_failure(log, make_output) or _silent_failure(run, log, events, status, launcher)
    if launcher and failure.missing:
        folder, name = os.path.split(failure.missing)
        if name not in names_in(folder):  # so it is not just that the job's host could not see it
            failure = replace(failure, message=f"{failure.message}: {idle_launcher(f'RUN={launcher}')}", transient=None)
    if failure is not logged:
        with suppress(OSError):
            log.note(failure)
    return Failure(failure, log.path)


def _told_failure(log: JobLog, make_output: list[str]) -> Event | None:
    """Of a job that could print its failure, but not log it."""
    own_words = re.compile(re.escape(f"{FAILURE_PREFIX}{log.job_name} on ") + r"(?P<host>\S+): (?P<cause>.*)")
    told = next(filter(None, map(own_words.search, make_output)), None)
    return Event(job=log.job_name, host=told["host"], event=FAILED, message=told["cause"]) if told else None


def _silent_failure(run: Run, log: JobLog, starts: list[Event], status: str, launcher: str | None) -> Event:
    failure = Event(job=log.job_name, host="an unknown host", event=FAILED, transient=True)
    if starts:
        return replace(
            failure, host=starts[0].host, message=f"a job was stopped ({status}), perhaps for lack of memory"
        )
    needed = {f"WORK ({run.work})": run.plan_path, HOME: RULES, sys.executable: sys.executable}
    for what, path in needed.items():
        if hosts := hosts_without(path, launcher or ""):
            cause = f"a worker cannot see {what}; every host needs it at the same path"
            return replace(failure, host=listing(hosts), message=cause, transient=None)
    cause = f"a job could not start ({status}); check RUN, and that every host can see WORK and {HOME}"
    return replace(failure, message=cause)
