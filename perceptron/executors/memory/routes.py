"""What travels between ranks. Before the jobs of a rule run, each rank sends whatever it holds that they will read."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from perceptron.core.kernels.buffers import zeros
from perceptron.core.messages import HeldMessages
from perceptron.core.ranks import FIRST
from perceptron.core.records import Record, replace
from perceptron.data.key_ranges import key_ranges
from perceptron.data.shard import Shard
from perceptron.data.shard_features import ShardFeatures
from perceptron.graph import jobs as stages
from perceptron.graph.jobs import Job, Stage
from perceptron.graph.rules import Rule, state_rule
from perceptron.jobs.finish import named_features, starting_part
from perceptron.learning.ranges import RangeModel
from perceptron.models.model import Model
from perceptron.workspace.memory import WHOLE, MemoryWorkspace
from perceptron.workspace.schema import FEATURES_ADDRESS, load_schema


class _Delivery(NamedTuple):
    rank: int  # to which it goes
    job: Job
    address: int
    records: list[Record]


class Router:
    """All ranks call each method together."""

    def __init__(self, space: MemoryWorkspace) -> None:
        self._space = space
        self._ranks, self._placement = space.ranks, space.placement

    def before(self, rule: Rule) -> None:
        space, placement = self._space, self._placement
        match rule.stage:
            case stages.SPLIT:
                self._share_counts()
            case stages.SURVEY:
                self._hand_on(stages.SPLIT, placement.of_shard)
            case stages.TYPES:
                self._hand_on(stages.SURVEY, lambda _: FIRST)
            case stages.PREPARE:
                self._hand_on(stages.SPLIT, placement.of_shard)
                self._share(space.plan.jobs(stages.TYPES))
            case stages.TOTALS:
                self._deliver(self._shards_without_arrays())
            case stages.SCHEMA:
                self._deliver(self._features_by_range())
                self._share_starting_model()
            case stages.TRAIN if space.graph.range_count > 1:
                self._hand_on(stages.SELECT, lambda team: team)
            case stages.TRAIN:
                self._share(space.graph.jobs(*state_rule(rule.round - 1)))
            case stages.SOLVE:
                self._share(space.graph.jobs(*state_rule(rule.round)))
            case stages.ADD | stages.MERGE:
                self._hand_on(stages.TRAIN, lambda number: placement.of_range(number, space.graph.range_count))
            case stages.SCORE_DEV | stages.SCORE_TEST if space.graph.range_count > 1:
                self._deliver(self._states_for_first(rule.round))

    def after_schema(self) -> None:
        self._deliver(self._schema_for_its_users())
        self._keep_each_name_once()

    def _deliver(self, deliveries: Iterable[_Delivery]) -> None:
        outgoing = defaultdict(list)
        for rank, job, address, records in deliveries:
            if rank != self._ranks.number:
                outgoing[rank].append((job, address, records))
        for incoming in self._ranks.exchange(outgoing).values():
            for job, address, records in incoming:
                self._space.outputs.setdefault(job, HeldMessages())[address] = records

    def _hand_on(self, stage: Stage, rank_of: Callable[[int], int]) -> None:
        """Moves each message of this stage's jobs to the rank that its address stands for."""

        def deliveries() -> Iterator[_Delivery]:
            for job, messages in self._space.outputs.items():
                for address in list(messages) if job.stage is stage else []:
                    if (rank := rank_of(address)) != self._ranks.number:
                        yield _Delivery(rank, job, address, messages.pop(address))

        self._deliver(deliveries())

    def _share(self, jobs: list[Job]) -> None:
        """Gives every rank what the first has made."""
        space = self._space
        for job in jobs:
            kind = space.learner.state_type if job.stage.folder == "train" else Record
            record = self._ranks.broadcast(self._ranks.is_first and space.load(job, kind))
            if not self._ranks.is_first:
                space.save(job, record)

    def _share_counts(self) -> None:
        space = self._space
        for counts in self._ranks.allgather({job: space.outputs[job] for job in space.own_jobs(Rule(stages.COUNT))}):
            space.outputs.update(counts)

    def _shards_without_arrays(self) -> Iterator[_Delivery]:
        """The totals need only a few numbers of each shard."""
        for job in self._space.own_jobs(Rule(stages.PREPARE)):
            shard = self._space.load(job, Shard)
            fields = shard.field_values().items()
            emptied: dict[str, Any] = {name: each[:0] for name, each in fields if isinstance(each, memoryview)}
            yield _Delivery(FIRST, job, WHOLE, [replace(shard, **emptied)])

    def _features_by_range(self) -> Iterator[_Delivery]:
        count = self._space.graph.schema_range_count
        for number in self._space.own_shards():
            job, features = Job(stages.PREPARE, number=number), ShardFeatures.of(self._space.shard(number))
            for key_range in key_ranges(count):
                rank = self._placement.of_range(key_range.number, count)
                yield _Delivery(rank, job, key_range.number, [features.within(key_range)])

    def _share_starting_model(self) -> None:
        """Each rank gets just its ranges, if the model can be divided."""
        space = self._space
        outgoing: dict[int, Model] = {}
        if isinstance(model := space.init, RangeModel):
            parts, count = defaultdict(list), space.graph.schema_range_count
            for key_range in key_ranges(count):
                parts[self._placement.of_range(key_range.number, count)].append(key_range)
            del parts[FIRST]
            outgoing = {rank: model.joined([model.in_range(each) for each in own]) for rank, own in parts.items()}
        elif model:
            outgoing = dict.fromkeys(range(1, self._ranks.count), model)
        space.init = self._ranks.exchange(outgoing).get(FIRST, space.init)

    def _schema_for_its_users(self) -> Iterator[_Delivery]:
        """The first rank gets all the features if it is to see a whole state, and a shard's rank its rows there."""
        space = self._space
        needs_whole = space.graph.range_count == 1 or space.plan.folders.dev or space.plan.folders.test
        for job in space.own_jobs(Rule(stages.SCHEMA)):
            for address, records in space.outputs[job].items():
                if address == FEATURES_ADDRESS and needs_whole:
                    yield _Delivery(FIRST, job, address, records)
                elif address != FEATURES_ADDRESS and space.graph.range_count == 1:
                    yield _Delivery(self._placement.of_shard(address), job, address, records)

    def _states_for_first(self, round: int) -> Iterator[_Delivery]:
        for job in self._space.own_jobs(state_rule(round)):
            yield _Delivery(FIRST, job, WHOLE, [self._space.state(round, job.number)])

    def _keep_each_name_once(self) -> None:
        """A name is next needed by the rank that finishes its range, so the shards' own lists are dropped."""
        space, named = self._space, []
        for job in space.own_jobs(Rule(stages.SCHEMA)):
            keys = load_schema(space, job.number).keys
            named.append(named_features(space, keys, space.key_range(job), starting_part(space, job)))
        if space.graph.range_count == 1:
            named = [each for own in self._ranks.exchange({FIRST: named}).values() for each in own]
        space.names_by_range = named

        shards = {number: space.shard(number) for number in space.own_shards()}
        for number in space.plan.training_shards:
            space.outputs.pop(Job(stages.PREPARE, number=number), None)
        for number, shard in shards.items():
            space.save_shard(number, replace(shard, names=zeros("B", 0), name_ends=zeros("Q", 0)))
