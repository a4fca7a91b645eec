"""One run in WORK: its plan, where its files are, and how far it has come."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, TypeVar

from perceptron.core import store
from perceptron.core.errors import DamagedFile
from perceptron.core.files import remove
from perceptron.learning.learner import learner_for
from perceptron.pipeline.jobs import FINISH, PREPARE, SCHEMA, SCORE_DEV, SCORE_TEST, Job, state_job
from perceptron.pipeline.plan import Plan

if TYPE_CHECKING:
    from perceptron.core.records import Record
    from perceptron.data.schema import Schema
    from perceptron.data.shard import Shard
    from perceptron.evaluation.scores import Scores
    from perceptron.learning.learner import State
    from perceptron.learning.model import Model

    Loaded = TypeVar("Loaded", bound=Record)

# The schema job's output is a folder, with this file and, named by its number, each training shard's index.
SCHEMA_FILE = "all"


class Round:
    """One that is finished. Its state is loaded without the arrays."""

    def __init__(self, number: int, state: State, dev: Scores | None, previous: Round | None) -> None:
        self.number = number
        self.state = state
        self.dev = dev
        # Of the rounds so far, the first with the best DEV score, or without DEV the last.
        self.best: Round = self
        if dev and previous and previous.best.dev and not dev.deciding.is_better_than(previous.best.dev.deciding):
            self.best = previous.best


class Run:
    """`folder` is the run's own, in WORK. It holds only the plan, lock and stop files; jobs write to `plan.folders`."""

    def __init__(self, folder: str, plan: Plan) -> None:
        self.plan = plan
        self.learner = learner_for(plan.learner)
        self.work = os.path.dirname(folder)
        self.plan_path = os.path.join(folder, "plan")
        self.lock_path = os.path.join(folder, "lock")
        # A job writes this file once no further round is wanted.
        self.stop_path = os.path.join(folder, "stop")

    @classmethod
    def open(cls, plan_path: str) -> Run:
        return cls(os.path.dirname(plan_path), store.load(plan_path, Plan))

    # Where things are.

    def target(self, job: Job) -> str:
        """The path of the job's output inside WORK, by which mk/graph.mk knows it."""
        folders, stage = self.plan.folders, job.stage
        folder = {"split": folders.split, "data": folders.data, "schema": folders.schema, "train": folders.train}
        # The names of scores and models start with a hash of their own.
        hashed = {SCORE_DEV.file: folders.dev, FINISH.file: folders.model, SCORE_TEST.file: folders.test}
        return f"{folder[stage.folder]}/{job.file_name(hashed.get(stage.file) or stage.file)}"

    def path(self, job: Job) -> str:
        return os.path.join(self.work, self.target(job))

    def folder_path(self, folder: str) -> str:
        return os.path.join(self.work, folder)

    def has_output(self, job: Job) -> bool:
        return os.path.exists(self.path(job))

    def is_done(self, job: Job) -> bool:
        return self.has_output(job) or (job.makes_change and self.has_output(state_job(job.round)))

    def discard(self, path: str) -> bool:
        """Removes a damaged file so that make builds it again. Returns False if it is not one that make can build."""
        folder, *inside = os.path.relpath(path, self.work).split(os.sep)
        if folder not in self.plan.folders.all():
            return False
        remove(os.path.join(self.work, folder, inside[0]))  # which for the pieces and the schema is a whole folder
        return True

    # Loading what jobs have written. A file that is missing counts as damaged.

    def load(self, job: Job, kind: type[Loaded], file_in_folder: str = "") -> Loaded:
        path = os.path.join(self.path(job), file_in_folder) if file_in_folder else self.path(job)
        try:
            return store.load(path, kind)
        except FileNotFoundError:
            raise DamagedFile(path, "missing") from None

    def load_if_whole(self, job: Job, kind: type[Loaded]) -> Loaded | None:
        """Without its arrays; None if it is missing or damaged."""
        try:
            return store.load_without_arrays(self.path(job), kind)
        except (FileNotFoundError, DamagedFile):
            return None

    def state(self, round: int) -> State:
        return self.load(state_job(round), self.learner.state_type)

    def model(self, round: int) -> Model:
        return self.load(Job(stage=FINISH, round=round), self.learner.model_type)

    def schema(self) -> Schema:
        from perceptron.data.schema import Schema

        return self.load(Job(stage=SCHEMA), Schema, SCHEMA_FILE)

    def shard(self, number: int) -> Shard:
        from perceptron.data.shard import Shard

        return self.load(Job(stage=PREPARE, shard=number), Shard)

    def scores(self, job: Job) -> Scores | None:
        """None if the run has no such data to score, or the job has not left them."""
        from perceptron.evaluation.scores import Scores

        is_planned = self.plan.folders.dev if job.stage is SCORE_DEV else self.plan.folders.test
        return self.load_if_whole(job, Scores) if is_planned else None

    # How far it has come.

    @property
    def may_end_early(self) -> bool:
        return bool(self.plan.patience or self.learner.may_finish_early)

    def last_jobs(self, best_round: int) -> list[Job]:
        """Those that follow the rounds."""
        stages = [FINISH, SCORE_TEST] if self.plan.test_files else [FINISH]
        return [Job(stage=stage, round=best_round) for stage in stages]

    def finished_rounds(self, known: list[Round] | None = None) -> list[Round]:
        """In order, and no further than the run goes. `known` is an earlier answer, which saves reading them again."""
        rounds = list(known or [])
        while not self.ends_after(rounds):
            number = len(rounds) + 1
            state = self.load_if_whole(state_job(number), self.learner.state_type)
            dev = self.scores(Job(stage=SCORE_DEV, round=number))
            if state is None or (self.plan.folders.dev and dev is None):
                break
            rounds.append(Round(number, state, dev, rounds[-1] if rounds else None))
        return rounds

    def ends_after(self, rounds: list[Round]) -> bool:
        if not rounds:
            return False
        return len(rounds) >= self.plan.round_limit or rounds[-1].state.finished or self.is_out_of_patience(rounds)

    def is_out_of_patience(self, rounds: list[Round]) -> bool:
        return self.plan.patience is not None and len(rounds) - rounds[-1].best.number >= self.plan.patience
