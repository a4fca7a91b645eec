"""Which rank does each job of a run in memory, and so holds its output."""

from collections.abc import Iterable
from typing import NamedTuple

from perceptron.core.ranks import FIRST
from perceptron.graph.jobs import SCHEMA, SOLVE, TRAIN, Job
from perceptron.graph.rules import Graph
from perceptron.workspace.plan import Plan


class Placement(NamedTuple):
    rank_count: int
    sections: list[int]  # the rank of each
    shards: dict[int, int]  # likewise, by their numbers. The first rank has any other, such as those held out

    @classmethod
    def of(cls, plan: Plan, rank_count: int = 1, readers: list[list[int]] | None = None) -> "Placement":
        """`readers` are the ranks that can read each of the plan's groups of files. By default, all can."""
        readers = readers or [list(range(rank_count))] * len(plan.groups)
        training = set(plan.training_shards)
        readers_by_shard = {
            shard: ranks
            for group, ranks in zip(plan.groups, readers, strict=True)
            for shard in group.shards
            if shard in training
        }
        sections = _spread((readers[section.group] for section in plan.sections), rank_count)
        shards = _spread(readers_by_shard.values(), rank_count)
        return cls(rank_count, sections, dict(zip(readers_by_shard, shards, strict=True)))

    def of_shard(self, number: int) -> int:
        return self.shards.get(number, FIRST)

    def of_range(self, number: int, range_count: int) -> int:
        """Each rank has consecutive ranges, so that its part of each of the model's arrays is in one piece."""
        return (max(number, 1) - 1) * self.rank_count // range_count

    def of_job(self, job: Job, graph: Graph) -> int:
        if self.rank_count == 1:
            return FIRST
        if job.stage.unit == "section":
            return self.sections[max(job.number, 1) - 1]
        if job.stage.unit == "shard":
            return self.of_shard(graph.training_shards[job.number - 1] if job.stage is TRAIN else job.number)
        if job.stage.unit == "range":
            return self.of_range(job.number, graph.schema_range_count if job.stage is SCHEMA else graph.range_count)
        return FIRST

    def does(self, rank: int, job: Job, graph: Graph) -> bool:
        return job.stage is SOLVE or self.of_job(job, graph) == rank


def _spread(choices: Iterable[list[int]], rank_count: int) -> list[int]:
    """Gives each piece of work to the rank among its choices that has least so far."""
    loads, chosen = [0] * rank_count, []
    for ranks in choices:
        chosen.append(min(ranks, key=loads.__getitem__))
        loads[chosen[-1]] += 1
    return chosen
