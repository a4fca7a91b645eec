"""Hosts whose labels differ. A perceptron or a CRF that mixes their shards would learn little but which host is which.

Records otherwise stay on the ranks that read them. In this one case they go to the shards of all ranks, as under make.
"""

from collections import Counter
from math import log

from perceptron.core.records import replace
from perceptron.workspace.memory import MemoryWorkspace
from perceptron.workspace.placement import Placement
from perceptron.workspace.plan import Plan

# How much of the labels' entropy the hosts may explain. On a9a, dna and pendigits, accuracy fell from about twice this.
_MOST_EXPLAINED = 0.05


def is_too_skewed(space: MemoryWorkspace) -> bool:
    """All ranks call this together, once the shards are prepared."""
    if not space.learner.needs_alike_shards or len({group.first_shard for group in space.plan.groups}) == 1:
        return False
    return space.ranks.broadcast(space.ranks.is_first and _share_explained(space) > _MOST_EXPLAINED)


def _share_explained(space: MemoryWorkspace) -> float:
    by_group: list[Counter[str]] = [Counter() for _ in space.plan.groups]
    for counts, group in zip(by_group, space.plan.groups, strict=True):
        for shard in map(space.shard, group.shards):
            counts.update(dict(zip(shard.label_names, shard.label_counts, strict=True)))
    of_all = _entropy_in_all(sum(by_group, Counter()))
    return of_all and 1 - sum(map(_entropy_in_all, by_group)) / of_all


def _entropy_in_all(label_counts: Counter[str]) -> float:
    total = label_counts.total()
    return sum(count * log(total / count) for count in label_counts.values() if count)


def with_records_spread(plan: Plan, placement: Placement) -> tuple[Plan, Placement]:
    """Each group's files are still read where they are, but are split into all the shards."""
    groups = [replace(group, first_shard=1, shard_count=plan.shard_count) for group in plan.groups]
    plan = replace(plan, groups=groups)
    return plan, placement._replace(shards=Placement.of(plan, placement.rank_count).shards)
