"""Doing a run's jobs in memory. The first rank follows the same schedule as `make`, and tells the others each step."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from perceptron import jobs
from perceptron.core.kernels.buffers import return_freed_memory
from perceptron.core.threads import Map
from perceptron.data.schema import check_has_features
from perceptron.executors.memory.routes import Router
from perceptron.executors.memory.teaming import teams_of
from perceptron.graph.jobs import FINISH, MERGE, PREPARE, SCHEMA, SCORE_DEV, SELECT, SPLIT, TRAIN, Job
from perceptron.graph.rules import PREPARED_SHARDS, Rule
from perceptron.jobs import schedule
from perceptron.learning.memory_limit import check_fits
from perceptron.models.model import Model
from perceptron.workspace.memory import MemoryWorkspace
from perceptron.workspace.schema import load_schema


@contextmanager
def threads(count: int) -> Iterator[Map]:
    """Gives a `map` on so many threads."""
    pool = ThreadPoolExecutor(count)
    try:
        yield pool.map if count > 1 else map
    finally:
        pool.shutdown(cancel_futures=True)


class Training:
    """All ranks call each method together."""

    def __init__(self, space: MemoryWorkspace, parallel_map: Map) -> None:
        self.space, self._ranks = space, space.ranks
        self.parallel_map = parallel_map
        self._router = Router(space) if space.ranks.count > 1 else None

    def prepare_shards(self) -> None:
        space, ranks = self.space, self._ranks
        self._do(ranks.broadcast(ranks.is_first and list(space.plan.backlog(PREPARED_SHARDS, space.missing))))

    def prepare(self) -> None:
        """Goes as far as the schema."""
        space, ranks = self.space, self._ranks
        self.prepare_shards()
        space.totals = ranks.broadcast(ranks.is_first and space.totals)
        self._do([Rule(SCHEMA)])
        own_keys = sum(len(load_schema(space, job.number).keys) for job in space.own_jobs(Rule(SCHEMA)))
        space.key_count = sum(ranks.allgather(own_keys))
        if self._router:
            self._router.after_schema()
        if space.graph.range_count > 1:
            space.teams = teams_of(space, self.parallel_map)
        space.start_training()
        check_has_features(space.totals, space.key_count)

    def train(self) -> list[Model]:
        """Returns this rank's ranges of the model of the best round."""
        space, ranks = self.space, self._ranks
        self._check_fits()
        while True:
            rules, best, has_ended = ranks.broadcast(ranks.is_first and self._next_step())
            space.keep_rounds(best, has_ended)
            if not rules:
                finishing = [] if space.plan.trial else space.own_jobs(Rule(FINISH, best))
                return [space.load(job, Model) for job in finishing]
            self._do(rules)

    def _next_step(self) -> tuple[list[Rule], int, bool]:
        rules, rounds = list(schedule.next_training(self.space)), self.space.rounds()
        return rules, rounds.best.number, rounds.have_ended

    def _check_fits(self) -> None:
        space = self.space
        totals, keys = space.totals, space.key_count
        memory = space.learner.memory_per_feature(totals, keys)
        own_keys = keys // min(space.graph.range_count, self._ranks.count)
        more_ranks = "raise RANKS" if space.plan.is_in_memory and space.graph.range_count > 1 else None
        check_fits(memory.training * max(own_keys, *totals.shard_widths), totals, keys, memory.remedy, more_ranks)

    def _do(self, rules: list[Rule]) -> None:
        """The jobs that score a round run beside the next round's steps."""
        wave: list[Rule] = []
        for rule, following in zip(rules, [*rules[1:], None], strict=False):
            wave.append(rule)
            if not (rule.stage is SCORE_DEV and following and following.stage is TRAIN):
                self._do_wave(wave)
                wave = []

    def _do_wave(self, rules: list[Rule]) -> None:
        space = self.space
        if self._router:
            for rule in rules:
                self._router.before(rule)
        own = [job for rule in rules for job in space.own_jobs(rule)]
        spread: Map = self.parallel_map if len(own) > 1 else map
        list(spread(self._do_job, own))
        space.done.update(dict.fromkeys(rules))
        if used_up := {PREPARE: SPLIT, TRAIN: SELECT, MERGE: TRAIN}.get(rules[-1].stage):
            space.forget(lambda stage, _: stage is used_up)

    def _do_job(self, job: Job) -> None:
        jobs.do(self.space, job)
        if job.stage is PREPARE:  # so that the input is never all there as both text and shards
            for partitions in filter(None, map(self.space.outputs.get, self.space.plan.jobs(SPLIT))):
                partitions.pop(job.number, None)
            return_freed_memory()
