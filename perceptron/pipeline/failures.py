"""Saying what went wrong when make fails: which job, on which host, and why."""

import os
import re
import sys
from contextlib import suppress

from perceptron.core.errors import UserError, listing
from perceptron.core.extras import HOME, RULES
from perceptron.pipeline.engines import hosts_without
from perceptron.pipeline.executor import FAILURE_PREFIX
from perceptron.pipeline.logs import FAILED, Event, Log, unfinished_logs
from perceptron.pipeline.run import Run

# Such as `make[1]: *** [round.mk:20: train-01ab/change.1.2] Error 2`.
_FAILED_TARGET = re.compile(r"\*\*\* \[(?:.*: )?(?P<target>\S+/\S+)\] (?P<status>.*)")
_FROM_MAKE = re.compile(r"\S*make(\[\d+\])?: ")


class JobFailed(UserError):
    def __init__(self, message: str, rebuildable: bool) -> None:
        super().__init__(message)
        self.args = (message,)  # unlike other messages, it keeps its line breaks
        self.rebuildable = rebuildable  # whether running make again may mend it


def is_for_the_user(line: str) -> bool:
    """False for the lines of make's output that a `Diagnosis` puts better."""
    return not _FROM_MAKE.match(line) and FAILURE_PREFIX not in line


class Diagnosis:
    """It is made before make starts, so that a failure of an earlier run is not taken for this one's."""

    def __init__(self, run: Run, launcher: str) -> None:
        self._run = run
        self._launcher = launcher
        self._log_sizes = {}
        for log in unfinished_logs(list(map(run.folder_path, run.plan.folders.all()))):
            with suppress(FileNotFoundError):  # a job that outlived its make has just merged it
                self._log_sizes[log.path] = os.path.getsize(log.path)

    def of(self, make_output: list[str]) -> JobFailed:
        failed = next(filter(None, map(_FAILED_TARGET.search, make_output)), None)
        if not failed:
            lines = [*filter(_FROM_MAKE.match, make_output), "make stopped; run it again to resume"]
            return JobFailed("\n".join(lines), rebuildable=False)
        log = Log(os.path.join(self._run.work, failed["target"]))
        events = [event for event in log.events(self._log_sizes.get(log.path, 0)) if event.job == log.job_name]
        if events and events[-1].event == FAILED:
            failure = events[-1]
        else:
            host, cause = self._unlogged_cause(log, events, make_output, failed["status"])
            failure = Event(job=log.job_name, host=host, event=FAILED, message=cause)
            with suppress(OSError):
                log.note(failure)
        where = f"in {failure.description}, on {failure.host}; log: {os.path.relpath(log.path)}"
        return JobFailed(f"{failure.message}\n  {where}", bool(failure.rebuildable))

    def _unlogged_cause(self, log: Log, events: list[Event], make_output: list[str], status: str) -> tuple[str, str]:
        """The host and the cause, for a job that could not log its failure itself."""
        own_words = re.compile(re.escape(f"{FAILURE_PREFIX}{log.job_name} on ") + r"(?P<host>\S+): (?P<cause>.*)")
        if told := next(filter(None, map(own_words.search, make_output)), None):
            return told["host"], told["cause"]
        if events:
            cause = f"a job was stopped ({status}), perhaps for lack of memory; run make again to resume"
            return events[-1].host, cause
        needed = {f"WORK ({self._run.work})": self._run.plan_path, HOME: RULES, sys.executable: sys.executable}
        for what, path in needed.items():
            if hosts := hosts_without(path, self._launcher):
                return listing(hosts), f"a worker cannot see {what}; every host needs it at the same path"
        cause = f"a job could not start ({status}); check RUN, and that every host can see WORK and {HOME}"
        return "an unknown host", cause
