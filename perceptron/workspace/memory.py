"""A run whose jobs' outputs are in memory. Each rank holds those that it has made, and those that it was sent."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from threading import Lock
from typing import Any

from perceptron.core import store
from perceptron.core.messages import HeldMessages, Messages
from perceptron.core.ranks import Ranks
from perceptron.core.records import Record
from perceptron.core.store import Loaded
from perceptron.data.key_ranges import KeyRange
from perceptron.data.shard import NamedFeatures, Shard
from perceptron.data.shard_features import ShardFeatures
from perceptron.evaluation.scores import Scores
from perceptron.graph.jobs import MERGE, PREPARE, START, Job, Stage
from perceptron.graph.rules import Rule
from perceptron.learning.learner import State
from perceptron.learning.stopping import Round, Rounds
from perceptron.models.model import Model
from perceptron.workspace.base import Value, Workspace
from perceptron.workspace.placement import Placement
from perceptron.workspace.plan import Plan

# The address at which an output is held if it is one record. A shard's other addresses have its features by range.
WHOLE = 0


class MemoryWorkspace(Workspace):
    """Only the first rank has the summaries and the scores, so only it can tell what is to be done next."""

    key_count = 0  # until there is a schema

    def __init__(self, plan: Plan, ranks: Ranks, placement: Placement, init: Model | None) -> None:
        """On a rank but the first, `init` is None until it is sent its part."""
        super().__init__(plan)
        self.ranks, self.placement, self.init = ranks, placement, init
        self.outputs: dict[Job, HeldMessages] = {}
        self.done: dict[Rule, None] = {}  # on whichever ranks, in the order of their ends
        self.names_by_range: list[NamedFeatures] = []  # among several ranks, they take the place of the shards' own
        self.on_state: Callable[[State], None] = lambda state: None  # is called with each round's, or its first range
        self.on_round: Callable[[Round], None] = lambda finished: None  # likewise, once the round is scored
        self._cached: dict[Job, Any] = {}
        self._making: dict[Job, Lock] = {}
        self._summaries: dict[int, State] = {}

    def save(self, job: Job, record: Record) -> None:
        self.send(job, [(WHOLE, record)])

    def load(self, job: Job, kind: type[Loaded]) -> Loaded:
        return self.outputs[job].one_for(WHOLE, kind)

    def send(self, job: Job, addressed: Iterable[tuple[int, Record]]) -> None:
        messages = HeldMessages()
        for address, record in addressed:
            messages.setdefault(address, []).append(record)
        self.outputs[job] = messages
        self.done[Rule(job.stage, job.round)] = None

    def messages_of(self, job: Job) -> AbstractContextManager[Messages]:
        return nullcontext(self.outputs.get(job) or HeldMessages())  # a job on another rank may have sent none here

    def missing(self, jobs: list[Job]) -> list[Job]:
        return [] if jobs and Rule(jobs[0].stage, jobs[0].round) in self.done else jobs

    def forget(self, is_needless: Callable[[Stage, int], bool]) -> None:
        """Drops outputs by their stage and round."""
        self.outputs = {job: each for job, each in self.outputs.items() if not is_needless(job.stage, job.round)}
        self._cached = {job: each for job, each in self._cached.items() if not is_needless(job.stage, job.round)}
        self.done = {rule: None for rule in self.done if not is_needless(*rule)}

    def save_shard(self, number: int, shard: Shard) -> None:
        self.save(Job(PREPARE, number=number), shard)

    def shard(self, number: int) -> Shard:
        return self.load(Job(PREPARE, number=number), Shard)

    def features(self, shard: int, key_range: KeyRange) -> ShardFeatures:
        if self.placement.of_shard(shard) == self.ranks.number:
            return ShardFeatures.of(self.shard(shard)).within(key_range)
        return self.outputs[Job(PREPARE, number=shard)].one_for(key_range.number, ShardFeatures)

    def sources_of_names(self, key_range: KeyRange) -> Iterable[NamedFeatures]:
        if not self.names_by_range:
            return super().sources_of_names(key_range)
        return [named for named in self.names_by_range if named.keys[key_range.within(named.keys)]]

    def own_shards(self) -> list[int]:
        return [shard for shard in self.plan.training_shards if self.placement.of_shard(shard) == self.ranks.number]

    def own_jobs(self, rule: Rule) -> list[Job]:
        graph = self.graph if rule.stage.folder == "train" or rule.stage.unit == "range" else self.plan
        return [job for job in graph.jobs(*rule) if self.placement.does(self.ranks.number, job, graph)]

    def cached(self, job: Job, make: Callable[[], Value]) -> Value:
        with self._making.setdefault(job, Lock()):
            if job not in self._cached:
                self._cached[job] = make()
        return self._cached[job]

    def starting_model(self) -> Model | None:
        return self.init

    def held_rounds(self) -> list[int]:
        """Lists the rounds whose states are in memory, with the one that was made last at the end."""
        return [rule.round for rule in self.done if rule.stage in (START, MERGE)]

    def saved_rounds(self) -> set[int]:
        return set(self.held_rounds())

    def keep_rounds(self, best: int, has_ended: bool = False) -> None:
        """Drops all that training has made but for the best round and the latest."""
        kept = {best, *self.held_rounds()[-1:]}
        self.forget(lambda stage, round: stage.folder == "train" and round not in kept)

    def start_training(self) -> None:
        """All ranks call this once there is a schema."""

    def first_range_of_state(self, round: int) -> State:
        return self.state(round, self.graph.jobs(START)[0].number)

    def save_summary(self, round: int) -> None:
        state = self.first_range_of_state(round)
        self.on_state(state)
        if self.plan.has_solver:  # whose one job does not return between rounds
            self.keep_rounds(self.rounds().best.number)
        self._summaries[round] = store.without_arrays(state)

    def summary(self, round: int) -> State | None:
        return self._summaries.get(round)

    def scores(self, job: Job) -> Scores | None:
        return self.load(job, Scores) if job in self.outputs else None

    def rounds(self) -> Rounds:
        known = len(self._rounds)
        for finished in super().rounds().finished[known:]:
            self.on_round(finished)
        return self._rounds
