"""A run whose jobs' outputs are files in WORK."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from perceptron.core import messages, store
from perceptron.core.errors import DamagedFile
from perceptron.core.files import remove
from perceptron.core.messages import MessageFile
from perceptron.core.records import Record
from perceptron.core.store import Loaded
from perceptron.data.key_ranges import KeyRange
from perceptron.data.shard import Shard
from perceptron.data.shard_features import ShardFeatures
from perceptron.graph.jobs import MERGE, PREPARE, SCHEMA, START, Job
from perceptron.graph.rules import state_rule
from perceptron.learning.learner import State
from perceptron.models.files import load_unchecked
from perceptron.models.model import Model
from perceptron.workspace import shards
from perceptron.workspace.base import Workspace
from perceptron.workspace.inputs import check_unchanged
from perceptron.workspace.plan import Plan
from perceptron.workspace.schema import KeyCount, rows_by_range
from perceptron.workspace.visibility import names_in, once_visible

if TYPE_CHECKING:
    from perceptron.evaluation.scores import Scores

# Such a file, in the split's folder, says how many bytes of a section have been split.
_PROGRESS = "progress."
_KEY_COUNT = "key-count"  # in the schema's folder
_SUMMARY = "round."


def count_summaries(train_path: str) -> int:
    """Counts the rounds that have been trained in a folder."""
    return sum(name.startswith(_SUMMARY) for name in names_in(train_path))


class Run(Workspace):
    """`folder` is the run's own, in WORK. It holds only the four files below; jobs write to `plan.folders`."""

    def __init__(self, folder: str, plan: Plan) -> None:
        super().__init__(plan)
        self.folder = folder
        self.work = os.path.dirname(folder)
        self.plan_path = os.path.join(folder, "plan")
        self.makefile_path = os.path.join(folder, "Makefile")
        self.lock_path = os.path.join(folder, "lock")
        self.receipt_path = os.path.join(folder, "receipt")
        self.train_path = self.folder_path(plan.folders.train)
        self._key_count_path = os.path.join(self.folder_path(plan.folders.schema), _KEY_COUNT)
        self._names_seen: set[str] = set()  # in the train folder

    @classmethod
    def open(cls, plan_path: str) -> Run:
        return cls(os.path.dirname(plan_path), store.load(plan_path, Plan))

    def folder_path(self, folder: str) -> str:
        return os.path.join(self.work, folder)

    def path(self, job: Job) -> str:
        graph = self.graph if job.stage is SCHEMA else self.plan  # no other name waits for the totals
        return self.folder_path(graph.target(job))

    def discard(self, path: str) -> bool:
        """Removes a damaged file so that make builds it again. Returns False if it is not one that make can build."""
        if os.path.dirname(path) not in map(self.folder_path, self.plan.folders.all()):
            return False
        remove(path)
        return True

    def save(self, job: Job, record: Record) -> None:
        store.save(self.path(job), record)

    def load(self, job: Job, kind: type[Loaded]) -> Loaded:
        path = self.path(job)
        return once_visible(path, lambda: store.load(path, kind))

    def send(self, job: Job, addressed: Iterable[tuple[int, Record]]) -> None:
        messages.save(self.path(job), addressed)

    @contextmanager
    def messages_of(self, job: Job) -> Iterator[MessageFile]:
        path = self.path(job)
        with once_visible(path, lambda: open(path, "rb")) as file:
            yield MessageFile(file, path)

    def missing(self, jobs: list[Job]) -> list[Job]:
        names = names_in(os.path.dirname(self.path(jobs[0]))) if jobs else set()
        return [job for job in jobs if os.path.basename(self.path(job)) not in names]

    def outputs_in(self, folder: str) -> list[Job]:
        """Lists the jobs that have left their outputs in one of the plan's folders."""
        return [job for job in map(Job.from_file_name, names_in(self.folder_path(folder))) if job]

    def save_shard(self, number: int, shard: Shard) -> None:
        self.send(Job(PREPARE, number=number), enumerate(shards.as_messages(shard, self.plan)))

    def shard(self, number: int) -> Shard:
        return shards.read_shard(partial(self.messages_of, Job(PREPARE, number=number)))

    def features(self, shard: int, key_range: KeyRange) -> ShardFeatures:
        return shards.read_features(partial(self.messages_of, Job(PREPARE, number=shard)), key_range)

    @property
    def key_count(self) -> int:
        if self.has_key_count():
            return once_visible(self._key_count_path, lambda: store.load(self._key_count_path, KeyCount)).count
        return sum(part.range_size for part in rows_by_range(self, self.plan.training_shards[0]))

    def has_key_count(self) -> bool:
        return _KEY_COUNT in names_in(os.path.dirname(self._key_count_path))

    def save_key_count(self, count: int) -> None:
        store.save(self._key_count_path, KeyCount(count=count))

    def saved_rounds(self) -> set[int]:
        outputs = self.outputs_in(self.plan.folders.train)
        counts = Counter(job.round for job in outputs if job.stage in (START, MERGE))
        return {round for round, count in counts.items() if count == self.graph.range_count}

    def summary_path(self, round: int) -> str:
        return os.path.join(self.train_path, f"{_SUMMARY}{round}")

    def save_summary(self, round: int) -> None:
        path = self.path(self.graph.jobs(*state_rule(round))[0])
        once_visible(path, lambda: store.copy_without_arrays(path, self.summary_path(round)))

    def summary(self, round: int) -> State | None:
        return self._load_if_whole(self.summary_path(round), self.learner.state_type)

    def scores(self, job: Job) -> Scores | None:
        from perceptron.evaluation.scores import Scores

        return self._load_if_whole(self.path(job), Scores) if self.plan.jobs(job.stage) else None

    def _load_if_whole(self, path: str, kind: type[Loaded]) -> Loaded | None:
        if os.path.basename(path) not in self._names_seen:
            self._names_seen = names_in(self.train_path)
        with suppress(FileNotFoundError, DamagedFile):
            return store.load(path, kind) if os.path.basename(path) in self._names_seen else None
        return None

    def starting_model(self) -> Model | None:
        init, prior = self.plan.init_file, self.plan.prior_file
        check_unchanged(self.plan.starting_files)
        if prior:
            from perceptron.models.files import open_start

            return open_start(init.path if init else None, prior.path, quietly=True)
        # The driver has validated this very file, so a job reads only the fields that it needs.
        return load_unchecked(init.path) if init else None

    def note_bytes_split(self, job: Job, count: int) -> None:
        with open(os.path.join(os.path.dirname(self.path(job)), f"{_PROGRESS}{job.number}"), "a") as note:
            print(count, file=note)

    def bytes_split(self) -> int:
        folder, total = self.folder_path(self.plan.folders.split), 0
        for name in names_in(folder):
            if name.startswith(_PROGRESS):
                with suppress(OSError, ValueError, IndexError), open(os.path.join(folder, name)) as note:
                    total += int(note.read().split()[-1])
        return total
