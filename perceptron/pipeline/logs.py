"""Each job's log: lines of JSON beside its target. A merge takes over the logs of the jobs that it merged."""

from __future__ import annotations

import os
import time

from perceptron.core.files import remove
from perceptron.core.store import from_json, to_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from perceptron.core.store import Meta


def log_path(target_path: str) -> str:
    folder, name = os.path.split(target_path)
    return os.path.join(folder, "logs", name + ".log")


def unfinished_logs(folder: str) -> list[str]:
    """The logs of those jobs in this folder whose output is not there."""
    try:
        made, logs = set(os.listdir(folder)), os.listdir(os.path.join(folder, "logs"))
    except FileNotFoundError:
        return []
    return [os.path.join(folder, "logs", log) for log in sorted(logs) if log.removesuffix(".log") not in made]


def describe(target: str) -> str:
    """The job that makes this target, in the user's terms."""
    kind, *numbers = os.path.basename(target).split(".")
    kind = kind.partition("-")[0]
    if kind == "change":
        jobs = numbers[1]
        return f"round {numbers[0]}, " + (f"the merge of shards {jobs}" if "-" in jobs else f"shard {jobs}")
    if kind == "state" and numbers == ["0"]:
        return "the start of training"
    return {
        "pieces": "splitting the input",
        "survey": "surveying shard {}",
        "types": "deciding the columns' types",
        "shard": "preparing shard {}",
        "schema": "gathering the schema",
        "state": "round {}, the merge",
        "solve": "the solver",
        "dev": "round {}, scoring DEV",
        "model": "writing the model of round {}",
        "test": "scoring TEST",
    }.get(kind, target).format(*numbers)


class Log:
    def __init__(self, target_path: str) -> None:
        self.path = log_path(target_path)
        self.job = {"job": os.path.basename(target_path), "host": os.uname().nodename}
        self.started = time.monotonic()

    def note(self, event: str, **details: object) -> None:
        self._append(to_json(self.job | {"event": event} | details, sort_keys=False) + "\n")

    def start(self) -> None:
        os.makedirs(os.path.dirname(self.path), exist_ok=True)
        self.note("started", time=time.strftime("%Y-%m-%d %H:%M:%S"), pid=os.getpid())

    def finish(self) -> None:
        self.note("finished", seconds=round(time.monotonic() - self.started, 4))

    def take_over(self, target_path: str) -> None:
        try:
            with open(log_path(target_path), errors="replace") as file:
                self._append(file.read().rstrip("\n") + "\n")
        except FileNotFoundError:
            return
        remove(log_path(target_path))

    def _append(self, text: str) -> None:
        with open(self.path, "a", errors="replace") as file:
            file.write(text)


def read_log(path: str, start: int = 0) -> list[Meta]:
    """Its events from this byte on, less any line that a kill or a full disk cut short."""
    try:
        with open(path, "rb") as file:
            lines = file.read()[start:].decode(errors="replace").splitlines()
    except FileNotFoundError:
        return []
    events = []
    for line in lines:
        try:
            events.append(from_json(line))
        except (ValueError, StopIteration, SystemError):
            continue
    return [event for event in events if isinstance(event, dict) and {"job", "host", "event"} <= event.keys()]
