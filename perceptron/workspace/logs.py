"""The jobs' logs: lines of JSON beside their outputs. A job that recurs in every round has one log for all of them."""

import os
import time
from collections.abc import Iterable, Iterator
from itertools import takewhile

from perceptron.core import store
from perceptron.core.records import Record, replace
from perceptron.graph.jobs import Job
from perceptron.workspace.visibility import names_in

STARTED, FINISHED, FAILED = "started", "finished", "failed"
# The driver writes this before it starts jobs, after any start or failure that an earlier make has left.
SUPERSEDED = "superseded"
_SUFFIX = ".log"


class Event(Record):
    job: str  # the name of the file that the job makes
    host: str
    event: str  # one of the four above
    # Of a start.
    time: str | None = None
    pid: int | None = None
    # Of a finish.
    seconds: float | None = None
    # Of a failure.
    message: str | None = None
    rebuildable: bool | None = None  # whether it met a damaged file, and removed that so that make can build it again
    transient: bool | None = None  # whether another try may succeed, as when the job was killed
    missing: str | None = None  # the path of a file of another job, if it never appeared
    traceback: list[str] | None = None

    @property
    def description(self) -> str:
        """The job, in the user's terms."""
        return str(Job.from_file_name(self.job) or self.job)


class Log:
    def __init__(self, path: str) -> None:
        self.path = path

    def note(self, event: Event) -> None:
        with open(self.path, "a", errors="replace") as file:
            file.write(store.to_json(event, sort_keys=False) + "\n")

    def events(self) -> list[Event]:
        return list(_parsed(self._lines()))

    def open_events(self) -> list[Event]:
        """The starts and failures that it ends with, the latest first."""
        return list(takewhile(lambda event: event.event in (STARTED, FAILED), _parsed(reversed(self._lines()))))

    def _lines(self) -> list[str]:
        try:
            with open(self.path, errors="replace") as file:
                return file.readlines()
        except FileNotFoundError:
            return []


class JobLog(Log):
    """A log as one job writes it."""

    def __init__(self, output_path: str) -> None:
        folder, self.job_name = os.path.split(output_path)
        job = Job.from_file_name(self.job_name)
        name = job.file_name(self.job_name.partition(".")[0], with_round=False) if job else self.job_name
        super().__init__(os.path.join(logs_folder(folder), name + _SUFFIX))
        self._started = time.monotonic()

    def new_event(self, kind: str) -> Event:
        return Event(job=self.job_name, host=os.uname().nodename, event=kind)

    def note_start(self) -> None:
        self._started = time.monotonic()
        self.note(replace(self.new_event(STARTED), time=time.strftime("%Y-%m-%d %H:%M:%S%z"), pid=os.getpid()))

    def note_finish(self) -> None:
        self.note(replace(self.new_event(FINISHED), seconds=round(time.monotonic() - self._started, 4)))


def _parsed(lines: Iterable[str]) -> Iterator[Event]:
    """Any line that a kill or a full disk cut short is left out."""
    for line in lines:
        try:
            yield store.from_json(line, Event)
        except ValueError:
            continue


def logs_folder(folder: str) -> str:
    """Holds the logs of the jobs whose outputs go to this folder."""
    return os.path.join(folder, "logs")


def logs_in(folder: str) -> list[Log]:
    names = sorted(names_in(logs_folder(folder)))
    return [Log(os.path.join(logs_folder(folder), name)) for name in names if name.endswith(_SUFFIX)]


def supersede_open_events(folder: str) -> None:
    """After this, any start or failure at the end of a log there belongs to the make that is to come."""
    for log in logs_in(folder):
        if events := log.open_events():
            log.note(Event(job=events[0].job, host=os.uname().nodename, event=SUPERSEDED))
