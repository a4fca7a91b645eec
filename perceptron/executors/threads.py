"""Running the graph on threads, with every job's output in memory. `train-mp` and the estimators train this way."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from math import inf
from typing import Any

from perceptron import jobs
from perceptron.core import store
from perceptron.core.errors import warn
from perceptron.core.messages import Messages
from perceptron.core.records import Record, replace
from perceptron.core.store import Loaded
from perceptron.core.threads import Map
from perceptron.data.schema import Totals, check_has_features
from perceptron.data.shard import Shard
from perceptron.data.specs import InputSpec
from perceptron.evaluation.scores import Scores
from perceptron.graph.jobs import SCORE_DEV, Job, state_job
from perceptron.graph.rules import PLAIN_FOLDERS, Backlog
from perceptron.jobs import schedule
from perceptron.jobs.finish import finished_model
from perceptron.learning.learner import NOTHING_TO_LEARN, AnyLearner, State
from perceptron.learning.memory_limit import check_fits
from perceptron.models.model import Model
from perceptron.workspace.base import Workspace
from perceptron.workspace.plan import Plan
from perceptron.workspace.schema import key_count
from perceptron.workspace.shards import save_shard

# A script that mixes by hand gives each shard the mixed model, for a pass or a few.
_MOST_ROUNDS_BETWEEN_MIXES = 5


class _HeldMessages(Messages):
    def __init__(self, addressed: Iterable[tuple[int, Record]]) -> None:
        self._records: dict[int, list[Any]] = defaultdict(list)
        for address, record in addressed:
            self._records[address].append(record)
        self.addresses = sorted(self._records)

    def all_for(self, address: int, kind: type[Loaded]) -> Iterator[Loaded]:
        return iter(self._records[address])


class InMemory(Workspace):
    """`rounds` is ITER, if that is given. `on_round` is called with the state after each."""

    def __init__(
        self,
        learner: AnyLearner,
        spec: InputSpec,
        shards: list[Shard],
        rounds: int | None = None,
        min_count: int = 1,
        init: Model | None = None,
        parallel_map: Map = map,
        judge: Callable[[Model, Totals], Scores] | None = None,
        on_round: Callable[[State], None] = lambda state: None,
    ) -> None:
        plan = Plan(
            folders=replace(PLAIN_FOLDERS, dev=SCORE_DEV.file if judge else None),
            shard_count=len(shards),
            step_count=learner.job_count(len(shards)),
            input=spec,
            learner=learner.settings,
            min_count=min_count,
            round_limit=learner.most_rounds(rounds) if any(shard.example_count for shard in shards) else 0,
            is_step_of_mixing=len(shards) == 1 and (rounds or inf) <= _MOST_ROUNDS_BETWEEN_MIXES,
            job_scale=inf,  # threads share one state, so it needs no ranges
        )
        super().__init__(plan)
        self.judge = judge
        self._init, self._parallel_map, self._on_round = init, parallel_map, on_round
        self._outputs: dict[Job, Any] = {}
        self._shards: dict[int, Shard] = {}
        self._summaries: dict[int, State] = {}
        for number, shard in enumerate(shards, 1):
            save_shard(self, number, shard)

    def prepare(self) -> None:
        self._do_all(schedule.next_preparation)
        check_has_features(self.totals, key_count(self))

    def train(self) -> Model:
        """Returns the model of the best round. Any warning of how training ended is in `rounds()`."""
        self.prepare()
        if self._init and self.learner.has_nothing_to_learn(self.totals):
            warn(NOTHING_TO_LEARN)
            return self._init
        for warning in self.learner.check_data(self.totals):
            warn(warning)
        keys = key_count(self)
        memory = self.learner.memory_per_feature(self.totals, keys)
        check_fits(memory.training * keys, self.totals, keys, memory.remedy)
        self._do_all(schedule.next_training)
        return finished_model(self, self.rounds().best.number)

    def _do_all(self, next_backlog: Callable[[Workspace], Backlog]) -> None:
        while backlog := next_backlog(self):
            for side_by_side in backlog.values():
                spread: Map = self._parallel_map if len(side_by_side) > 1 else map
                list(spread(partial(jobs.do, self), side_by_side))

    def save(self, job: Job, record: Record) -> None:
        self._outputs[job] = record

    def load(self, job: Job, kind: type[Loaded]) -> Loaded:
        return self._outputs[job]

    def send(self, job: Job, addressed: Iterable[tuple[int, Record]]) -> None:
        self._outputs[job] = _HeldMessages(addressed)

    def messages_of(self, job: Job) -> AbstractContextManager[Messages]:
        return nullcontext(self._outputs[job])

    def missing(self, jobs: list[Job]) -> list[Job]:
        return [job for job in jobs if job not in self._outputs]

    def outputs_in(self, folder: str) -> list[Job]:
        return [job for job in self._outputs if job.stage.folder == folder]

    def save_summary(self, round: int) -> None:
        """This ends a round, so all but the best of the earlier states are dropped."""
        self._on_round(self.state(round))
        kept = state_job(round), state_job(self.rounds().best.number), Job(SCORE_DEV, round)
        self._outputs = {job: each for job, each in self._outputs.items() if job.stage.folder != "train" or job in kept}
        self._summaries[round] = store.without_arrays(self.state(round))

    def summary(self, round: int) -> State | None:
        return self._summaries.get(round)

    def scores(self, job: Job) -> Scores | None:
        return self._outputs.get(job)

    def cached(self, load_shard: Callable[[int], Shard], number: int) -> Shard:
        if number not in self._shards:
            self._shards[number] = load_shard(number)
        return self._shards[number]

    def starting_model(self) -> Model | None:
        return self._init
