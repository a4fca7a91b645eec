"""One run in WORK: its plan, where its files are, and how far it has come."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from perceptron.core import store
from perceptron.core.errors import DamagedFile
from perceptron.core.files import remove
from perceptron.core.parcels import Parcels
from perceptron.data.key_ranges import ALL_KEYS, KeyRange
from perceptron.data.schema import Totals
from perceptron.learning.learner import learner_for
from perceptron.linear.ranges import RangeLearner
from perceptron.pipeline import division
from perceptron.pipeline.jobs import (
    FINISH,
    SCHEMA,
    SCORE_DEV,
    SCORE_TEST,
    TOTALS,
    Job,
    Stage,
    job_numbers,
    state_job,
)
from perceptron.pipeline.plan import Plan
from perceptron.pipeline.visibility import names_in, once_visible

if TYPE_CHECKING:
    from perceptron.core.records import Record
    from perceptron.evaluation.scores import Scores
    from perceptron.learning.learner import State

    Loaded = TypeVar("Loaded", bound=Record)

_CLEAR_GAP = 0.003  # between two scores, as a share of the better


class Round:
    """One that is finished. Its state has no arrays."""

    def __init__(self, number: int, state: State, dev: Scores | None, best_so_far: Round | None) -> None:
        self.number = number
        self.state = state
        self.dev = dev
        # The round that would give the model: the first with the best DEV score if that chooses, and else the last.
        self.best: Round = self
        if dev and best_so_far and best_so_far.dev and not dev.deciding.is_better_than(best_so_far.dev.deciding):
            self.best = best_so_far


class Run:
    """`folder` is the run's own, in WORK. It holds only the plan, lock and receipt; jobs write to `plan.folders`."""

    def __init__(self, folder: str, plan: Plan) -> None:
        self.folder = folder
        self.plan = plan
        self.learner = learner_for(plan.learner)
        self.work = os.path.dirname(folder)
        self.plan_path = os.path.join(folder, "plan")
        self.lock_path = os.path.join(folder, "lock")
        self.receipt_path = os.path.join(folder, "receipt")
        self.train_path = self.folder_path(plan.folders.train)

    @classmethod
    def open(cls, plan_path: str) -> Run:
        return cls(os.path.dirname(plan_path), store.load(plan_path, Plan))

    # How it divides into jobs. The ranges are known only once the totals are there.

    @cached_property
    def totals(self) -> Totals:
        totals = self.load(Job(stage=TOTALS), Totals)
        store.read_every_field(totals.history)  # so that no damage is cached, to be met after the file is mended
        return totals

    @cached_property
    def schema_range_count(self) -> int:
        features = sum(self.totals.shard_widths) + self.totals.starting_width
        per_feature = self.learner.weights_per_feature(self.totals) if isinstance(self.learner, RangeLearner) else 1
        return division.range_count(features * per_feature, self.plan.shard_count, self.plan.job_scale)

    @property
    def range_count(self) -> int:
        """Of its states and its model."""
        return self.schema_range_count if isinstance(self.learner, RangeLearner) else 1

    def key_range(self, job: Job) -> KeyRange:
        return KeyRange(number=job.number, count=self.schema_range_count) if job.number else ALL_KEYS

    def jobs_of(self, stage: Stage, round: int = 0) -> list[Job]:
        """For the stages whose jobs are one for each training shard, section or range."""
        numbers: Iterable[int]
        if stage.divided_by == "shard":
            numbers = self.plan.training_shards
        elif stage.divided_by == "section":
            numbers = job_numbers(len(self.plan.sections))
        else:
            numbers = job_numbers(self.schema_range_count if stage is SCHEMA else self.range_count)
        return [Job(stage=stage, round=round, number=number) for number in numbers]

    def state_jobs(self, round: int) -> list[Job]:
        return self.jobs_of(state_job(round).stage, round)

    # Where things are.

    def stem(self, stage: Stage) -> str:
        """How the names of its files start. Some depend on more than their folder's name tells."""
        folders = self.plan.folders
        if stage is SCHEMA and self.schema_range_count > 1:
            return f"{stage.file}-{self.schema_range_count}"
        hashed = {SCORE_DEV.file: folders.dev, FINISH.file: folders.model, SCORE_TEST.file: folders.test}
        return hashed.get(stage.file) or stage.file

    def file_name(self, job: Job) -> str:
        return job.file_name(self.stem(job.stage))

    def target(self, job: Job) -> str:
        """The path of the job's output inside WORK, by which mk/graph.mk knows it."""
        folders = self.plan.folders
        folder = {"split": folders.split, "data": folders.data, "schema": folders.schema, "train": folders.train}
        return f"{folder[job.stage.folder]}/{self.file_name(job)}"

    def path(self, job: Job) -> str:
        return f"{self.work}/{self.target(job)}"

    def folder_path(self, folder: str) -> str:
        return os.path.join(self.work, folder)

    def summary_path(self, round: int) -> str:
        """A round's summary is its state without the arrays. It stays when the state is removed."""
        return os.path.join(self.train_path, f"round.{round}")

    def has_outputs(self, jobs: list[Job]) -> bool:
        """For jobs that write to one folder."""
        return not jobs or names_in(os.path.dirname(self.path(jobs[0]))).issuperset(map(self.file_name, jobs))

    def discard(self, path: str) -> bool:
        """Removes a damaged file so that make builds it again. Returns False if it is not one that make can build."""
        if os.path.dirname(path) not in map(self.folder_path, self.plan.folders.all()):
            return False
        remove(path)
        return True

    # Loading what jobs have written.

    def load(self, job: Job, kind: type[Loaded]) -> Loaded:
        path = self.path(job)
        return once_visible(path, lambda: store.load(path, kind))

    @contextmanager
    def opened_parcels(self, job: Job) -> Iterator[Parcels]:
        path = self.path(job)
        with once_visible(path, lambda: open(path, "rb")) as file:
            yield Parcels(file, path)

    def state(self, round: int, range_number: int = 0) -> State:
        return self.load(state_job(round, range_number), self.learner.state_type)

    def save_summary(self, round: int) -> None:
        path = self.path(self.state_jobs(round)[0])
        once_visible(path, lambda: store.copy_without_arrays(path, self.summary_path(round)))

    def scores(self, job: Job, names: set[str] | None = None) -> Scores | None:
        """None if the run has no such data to score, or the job has not left them. `names` lists the train folder."""
        from perceptron.evaluation.scores import Scores

        is_planned = self.plan.folders.dev if job.stage is SCORE_DEV else self.plan.folders.test
        return _load_if_whole(self.path(job), Scores, names or names_in(self.train_path)) if is_planned else None

    def summary(self, round: int, names: set[str] | None = None) -> State | None:
        return _load_if_whole(self.summary_path(round), self.learner.state_type, names or names_in(self.train_path))

    # How far it has come.

    @property
    def dev_chooses(self) -> bool:
        """Whether DEV chooses the round. A learner that converges gives its minimum, unless PATIENCE says to stop."""
        return bool(self.plan.folders.dev) and (not self.learner.may_finish_early or self.plan.patience is not None)

    def saved_rounds(self) -> set[int]:
        """Those whose whole state is there."""
        stem, counts = self.stem(state_job(1).stage) + ".", dict[int, int]()
        for name in names_in(self.train_path):
            if name.startswith(stem) and (job := Job.from_file_name(name)):
                counts[job.round] = counts.get(job.round, 0) + 1
        return {round for round, count in counts.items() if count == self.range_count}

    def finished_rounds(self, known: list[Round] | None = None) -> list[Round]:
        """In order, and no further than the run goes. `known` is an earlier answer, which saves reading them again."""
        rounds, names = list(known or []), names_in(self.train_path)
        while not self.ends_after(rounds):
            number = len(rounds) + 1
            state = self.summary(number, names)
            dev = self.scores(Job(stage=SCORE_DEV, round=number), names)
            if state is None or (self.plan.folders.dev and dev is None):
                break
            rounds.append(Round(number, state, dev, rounds[-1].best if rounds and self.dev_chooses else None))
        return rounds

    def ends_after(self, rounds: list[Round]) -> bool:
        if not rounds:
            return False
        return len(rounds) >= self.plan.round_limit or rounds[-1].state.finished or self.is_out_of_patience(rounds)

    def is_out_of_patience(self, rounds: list[Round]) -> bool:
        last, best = rounds[-1], rounds[-1].best
        if self.plan.patience is None or last.number - best.number < self.plan.patience:
            return False
        if not (self.plan.learner.follows_c_path and last.dev and best.dev):
            return True
        # While C is far too small, the scores hardly change. That is not yet the end of the path.
        gap = abs(last.dev.deciding.value - best.dev.deciding.value)
        return gap > _CLEAR_GAP * abs(best.dev.deciding.value) and last.number % self.learner.rounds_a_value == 0

    def wanted_round(self, rounds: list[Round]) -> int:
        """The one whose state is needed next: to go on, or else to make the model of."""
        return rounds[-1].best.number if self.ends_after(rounds) else len(rounds) + 1

    def latest_saved(self, wanted_round: int) -> int | None:
        """The round from which training can reach that one soonest."""
        return max((round for round in self.saved_rounds() if round <= wanted_round), default=None)


def _load_if_whole(path: str, kind: type[Loaded], names: set[str]) -> Loaded | None:
    if os.path.basename(path) not in names:
        return None
    try:
        return store.load(path, kind)
    except (FileNotFoundError, DamagedFile):
        return None
