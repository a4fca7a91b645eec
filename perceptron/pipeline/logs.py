"""Each job's log: lines of JSON beside its output. A merge takes over the logs of the jobs that it merged."""

from __future__ import annotations

import os
import time

from perceptron.core import store
from perceptron.core.files import remove
from perceptron.core.records import Record, replace
from perceptron.pipeline.jobs import Job

STARTED, FINISHED, FAILED = "started", "finished", "failed"
_SUFFIX = ".log"


class Event(Record):
    job: str  # the name of the file that the job makes
    host: str
    event: str  # STARTED, FINISHED or FAILED
    # Of a start.
    time: str | None = None
    pid: int | None = None
    # Of a finish.
    seconds: float | None = None
    # Of a failure.
    message: str | None = None
    rebuildable: bool | None = None  # whether it met a damaged file, and removed that so that make can build it again
    traceback: list[str] | None = None

    @property
    def description(self) -> str:
        """Of its job, in the user's terms."""
        return str(Job.from_file_name(self.job) or self.job)


class Log:
    def __init__(self, output_path: str) -> None:
        """`output_path` is that of the job's output."""
        folder, self.job_name = os.path.split(output_path)
        self.path = os.path.join(_logs_folder(folder), self.job_name + _SUFFIX)
        self._started = time.monotonic()

    def new_event(self, kind: str) -> Event:
        return Event(job=self.job_name, host=os.uname().nodename, event=kind)

    def note_start(self) -> None:
        self._started = time.monotonic()
        self.note(replace(self.new_event(STARTED), time=time.strftime("%Y-%m-%d %H:%M:%S"), pid=os.getpid()))

    def note_finish(self) -> None:
        self.note(replace(self.new_event(FINISHED), seconds=round(time.monotonic() - self._started, 4)))

    def note(self, event: Event) -> None:
        os.makedirs(os.path.dirname(self.path), exist_ok=True)
        self._append(store.to_json(event, sort_keys=False) + "\n")

    def take_over(self, other: Log) -> None:
        try:
            with open(other.path, errors="replace") as file:
                self._append(file.read().rstrip("\n") + "\n")
        except FileNotFoundError:
            return
        remove(other.path)

    def _append(self, text: str) -> None:
        with open(self.path, "a", errors="replace") as file:
            file.write(text)

    def events(self, from_byte: int = 0) -> list[Event]:
        """Any line that a kill or a full disk cut short is left out."""
        try:
            with open(self.path, "rb") as file:
                lines = file.read()[from_byte:].decode(errors="replace").splitlines()
        except FileNotFoundError:
            return []
        events = []
        for line in lines:
            try:
                events.append(store.from_json(line, Event))
            except ValueError:
                continue
        return events


def logs_in(folder: str) -> list[Log]:
    """Of the jobs whose outputs go to this folder."""
    try:
        names = sorted(os.listdir(_logs_folder(folder)))
    except FileNotFoundError:
        return []
    return [Log(os.path.join(folder, name.removesuffix(_SUFFIX))) for name in names if name.endswith(_SUFFIX)]


def unfinished_logs(folders: list[str]) -> list[Log]:
    """Of the jobs whose outputs are not there."""
    return [
        log for folder in folders for log in logs_in(folder) if not os.path.exists(os.path.join(folder, log.job_name))
    ]


def _logs_folder(folder: str) -> str:
    return os.path.join(folder, "logs")
