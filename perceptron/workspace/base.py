"""What a job sees of its run: the plan, and the outputs of other jobs, which may be in files or in memory."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from perceptron.core import store
from perceptron.core.messages import Messages
from perceptron.core.ranks import Ranks
from perceptron.core.records import Record, replace
from perceptron.core.store import Loaded
from perceptron.data.key_ranges import ALL_KEYS, KeyRange, range_count
from perceptron.data.schema import Totals
from perceptron.data.shard import NamedFeatures, Shard
from perceptron.data.shard_features import ShardFeatures
from perceptron.graph.jobs import SCORE_DEV, TOTALS, Job, state_job
from perceptron.graph.rules import Graph
from perceptron.learning.learner import State, learner_for
from perceptron.learning.ranges import RangeLearner
from perceptron.learning.stopping import Rounds
from perceptron.models.model import Model
from perceptron.workspace.plan import Plan
from perceptron.workspace.teams import Teams

if TYPE_CHECKING:
    from perceptron.evaluation.scores import Scores

Value = TypeVar("Value")


class Workspace(ABC):
    judge: Callable[[Model, Totals], Scores] | None = None  # scores each round, in place of the plan's DEV
    teams: Teams | None = None

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.ranks = Ranks()  # whoever runs a job on several puts them here
        self.learner = learner_for(plan.learner)
        self._rounds = Rounds(self.learner, plan.round_limit, plan.patience, is_scored=bool(plan.folders.dev))

    # A job's output is one record, or a message for each of several other jobs.

    @abstractmethod
    def save(self, job: Job, record: Record) -> None: ...

    @abstractmethod
    def load(self, job: Job, kind: type[Loaded]) -> Loaded: ...

    @abstractmethod
    def send(self, job: Job, addressed: Iterable[tuple[int, Record]]) -> None: ...

    @abstractmethod
    def messages_of(self, job: Job) -> AbstractContextManager[Messages]: ...

    @abstractmethod
    def missing(self, jobs: list[Job]) -> list[Job]:
        """Picks, of some jobs of one stage, those that have no output."""

    @abstractmethod
    def save_shard(self, number: int, shard: Shard) -> None: ...

    @abstractmethod
    def shard(self, number: int) -> Shard: ...

    @abstractmethod
    def features(self, shard: int, key_range: KeyRange) -> ShardFeatures: ...

    @abstractmethod
    def saved_rounds(self) -> set[int]:
        """Lists the rounds whose whole state is there."""

    @abstractmethod
    def save_summary(self, round: int) -> None:
        """A round's summary is its state without the arrays. It stays when the state is removed."""

    @abstractmethod
    def summary(self, round: int) -> State | None: ...

    @abstractmethod
    def scores(self, job: Job) -> Scores | None:
        """Returns None if the run has no such data to score, or the job has not left them whole."""

    @abstractmethod
    def starting_model(self) -> Model | None: ...

    def cached(self, job: Job, make: Callable[[], Value]) -> Value:
        """Makes something of a job's output. A workspace in memory does that once, for as long as it has the output."""
        return make()

    def own_shards(self) -> list[int]:
        """Lists the training shards of this rank."""
        return self.plan.training_shards[self.ranks.number :: self.ranks.count]

    def sources_of_names(self, key_range: KeyRange) -> Iterable[NamedFeatures]:
        """Together they name all the input's features in this range."""
        return (self.features(shard, key_range) for shard in self.plan.training_shards)

    def note_bytes_split(self, job: Job, count: int) -> None:  # noqa: B027
        """Tells whoever shows the progress."""

    # What follows from the outputs.

    @cached_property
    def totals(self) -> Totals:
        totals = self.load(Job(TOTALS), Totals)
        store.read_every_field(totals.history)  # so that no damage is cached, to be met after the file is mended
        return totals

    @property
    @abstractmethod
    def key_count(self) -> int:
        """How many keys the schema has, in all its ranges."""

    @cached_property
    def graph(self) -> Graph:
        """The plan's graph with its ranges, which needs the totals."""
        features = sum(self.totals.shard_widths) + self.totals.starting_width
        divides = isinstance(self.learner, RangeLearner)
        weights = features * (self.learner.weights_per_feature(self.totals) if divides else 1)
        count = range_count(weights, self.plan.shard_count, self.plan.job_scale)
        count += -count % self.plan.range_multiple
        return replace(self.plan, schema_range_count=count, range_count=count if divides else 1)

    def key_range(self, job: Job) -> KeyRange:
        return KeyRange(number=job.number, count=self.graph.schema_range_count) if job.number else ALL_KEYS

    def state(self, round: int, range_number: int = 0) -> State:
        return self.load(state_job(round, range_number), self.learner.state_type)

    def latest_saved(self, wanted_round: int) -> int | None:
        """Finds the round from which training can reach that one soonest."""
        return max((round for round in self.saved_rounds() if round <= wanted_round), default=None)

    def rounds(self) -> Rounds:
        """Brings the finished rounds up to date, and returns them."""
        rounds = self._rounds
        while not rounds.have_ended and (state := self.summary(len(rounds) + 1)):
            dev = self.scores(Job(SCORE_DEV, len(rounds) + 1))
            if self.plan.folders.dev and dev is None:
                break
            rounds.add(state, dev)
        return rounds
