"""One run in WORK: its plan, where its files are, and how far it has come."""

from __future__ import annotations

import os

from perceptron.core import store
from perceptron.core.errors import DamagedFile
from perceptron.core.files import remove
from perceptron.evaluation.display import merit
from perceptron.pipeline.logs import unfinished_logs
from perceptron.registry import learner_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from perceptron.core.store import Meta


def signature(status: os.stat_result) -> list[int]:
    """What any host can check to see that a file is still the one that was planned for."""
    return [status.st_size, status.st_mtime_ns]


class Round:
    def __init__(self, number: int, state: Meta, dev: Meta | None, previous: Round | None) -> None:
        self.number = number
        self.state = state
        self.dev = dev
        # Of the rounds so far, the first with the best DEV score, or else the last.
        self.best: Round = self
        if dev and previous and previous.best.dev and merit(previous.best.dev) >= merit(dev):
            self.best = previous.best


class Run:
    """Files are known by their target: the path inside WORK that mk/graph.mk calls them by."""

    def __init__(self, folder: str, plan: Meta) -> None:
        self.folder = folder
        self.work = os.path.dirname(folder)
        self.plan = plan
        self.names: dict[str, str] = plan["names"]
        self.learner = learner_for(plan["learner"])
        self.plan_path = os.path.join(folder, "plan")
        self.lock_path = os.path.join(folder, "lock")
        self.stop = f"{os.path.basename(folder)}/stop"
        self.pieces = f"{self.names['split']}/pieces"
        self.types = f"{self.names['data']}/types"
        self.schema = f"{self.names['schema']}/schema"

    @property
    def may_end_early(self) -> bool:
        return bool(self.plan["patience"] or self.learner.converges)

    @classmethod
    def open(cls, plan_path: str) -> Run:
        return cls(os.path.dirname(plan_path), store.load(plan_path).meta)

    def shard(self, number: int, kind: str = "shard") -> str:
        """A shard, or its survey."""
        return f"{self.names['data']}/{kind}.{number}"

    def each_shard(self, kind: str = "shard") -> Iterator[store.Bundle]:
        return (self.load(self.shard(number, kind)) for number in range(1, self.plan["shard"] + 1))

    def of_round(self, kind: str, number: int) -> str:
        """A round's state, model, dev or test."""
        return f"{self.names['train']}/{self.names.get(kind, kind)}.{number}"

    def path(self, target: str) -> str:
        return os.path.join(self.work, target)

    def load(self, target: str) -> store.Bundle:
        try:
            return store.load(self.path(target))
        except FileNotFoundError:
            raise DamagedFile(self.path(target), "missing") from None

    def meta(self, target: str) -> Meta | None:
        """None if the file is missing or damaged."""
        try:
            return self.load(target).meta
        except DamagedFile:
            return None

    def unfinished_logs(self) -> list[str]:
        return [log for folder in self.names.values() for log in unfinished_logs(self.path(folder))]

    def discard(self, path: str) -> bool:
        """Removes a damaged file so that make builds it again; False if it is not one that make can build."""
        parts = os.path.relpath(path, self.work).split(os.sep)
        if parts[0] not in self.names.values():
            return False
        remove(os.path.join(self.work, *parts[:2]))  # the pieces and the schema are each a folder
        return True

    def finished_rounds(self, known: list[Round] | None = None) -> list[Round]:
        """The rounds that are done, in order and no further than the run goes. `known` saves reading some again."""
        rounds = list(known or [])
        while not self.ends_after(rounds):
            number = len(rounds) + 1
            state = self.meta(self.of_round("state", number))
            dev = self.meta(self.of_round("dev", number)) if "dev" in self.names else None
            if state is None or (dev is None and "dev" in self.names):
                break
            rounds.append(Round(number, state, dev, rounds[-1] if rounds else None))
        return rounds

    def ends_after(self, rounds: list[Round]) -> bool:
        if not rounds:
            return False
        patience = self.plan["patience"]
        out_of_patience = patience and len(rounds) - rounds[-1].best.number >= patience
        return bool(len(rounds) >= self.plan["rounds"] or rounds[-1].state.get("converged") or out_of_patience)


class Job:
    """Its kind and numbers are in the name of its target."""

    def __init__(self, target: str, init: str | None, changes: list[str]) -> None:
        self.target = target
        self.init = init or ""
        self.changes = changes
        kind, *self.numbers = os.path.basename(target).split(".")
        self.kind = "merge" if changes else kind.partition("-")[0]

    @property
    def number(self) -> int:
        return int(self.numbers[-1])

    def is_done(self, run: Run) -> bool:
        merged = self.kind in ("change", "merge") and os.path.exists(
            run.path(run.of_round("state", int(self.numbers[0])))
        )
        return merged or os.path.exists(run.path(self.target))
