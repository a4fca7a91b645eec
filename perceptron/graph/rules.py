"""The graph of a run. The Makefile that runs, `make -n` and training in memory all follow this one definition.

split -> survey and prepare each shard -> schema -> [ train on each shard -> merge ] x ITER -> model
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from math import ceil
from typing import NamedTuple

from perceptron.core.records import Record
from perceptron.graph.jobs import (
    ADD,
    ADD_SUMS,
    COUNT,
    FINISH,
    IN_MEMORY,
    MERGE,
    PREPARE,
    SCHEMA,
    SCORE_DEV,
    SCORE_TEST,
    SELECT,
    SOLVE,
    SPLIT,
    START,
    SURVEY,
    TOTALS,
    TRAIN,
    TYPES,
    Job,
    Stage,
    state_job,
)

# How many changes one job adds up. The sums of a round always form the same tree, so that they are rounded alike.
FAN_IN = 32


class Rule(NamedTuple):
    """The jobs of one stage in one round, which can all run at once."""

    stage: Stage
    round: int = 0

    @property
    def name(self) -> str:
        return Job(*self).file_name(self.stage.name)


# The jobs that are still to do, by rule. Each rule comes after those that it needs.
Backlog = dict[Rule, list[Job]]

PREPARED_SHARDS = [Rule(PREPARE), Rule(TOTALS)]


def state_rule(round: int) -> Rule:
    return Rule(state_job(round).stage, round)


class Folders(Record):
    """Names in WORK. Each ends in a hash of all that decides what it holds, so a file that exists is right."""

    split: str
    data: str
    schema: str
    train: str
    # These start the names of files in the train folder, which also depend on something that its rounds do not.
    model: str
    dev: str | None  # None if no rounds are scored
    test: str | None

    def all(self) -> list[str]:
        return [self.split, self.data, self.schema, self.train]


# For a graph that has no WORK.
PLAIN_FOLDERS = Folders(split="split", data="data", schema="schema", train="train", model="model", dev=None, test=None)


class Graph(Record):
    folders: Folders
    section_count: int = 1  # of the input, which are split side by side; 0 for a format that needs no split
    needs_survey: bool = False
    shard_count: int
    # These take the place of DEV: they are scored after each round, and never reach the survey, the schema or a round.
    held_out_shards: list[int] = []
    step_count: int  # how many training jobs a round has; 0 for a solver, whose one job runs all the rounds
    # Into how many ranges of keys the schema, and the state and the model, divide. Only the totals can tell.
    schema_range_count: int = 1
    range_count: int = 1

    def _definition(self, rule: Rule) -> tuple[Sequence[int], list[Rule]]:
        """Returns the numbers of the rule's jobs, and the rules that those need. A rule may have no jobs."""
        now, before = rule.round, rule.round - 1
        one_job, ranges = [0], _numbers(self.range_count)
        has_ranges = self.range_count > 1
        # The merge of a range takes a little of every change. A merge of all the keys takes them through a tree.
        sums = _groups(0 if has_ranges else self.step_count)
        graph: dict[Stage, tuple[Sequence[int], list[Rule]]] = {
            # A record's shard follows from its number, so the sections before it are counted first.
            COUNT: (range(1, self.section_count), []),
            SPLIT: (_numbers(self.section_count), [Rule(COUNT)]),
            # A table's column types and scales need all its rows.
            SURVEY: (self.training_shards if self.needs_survey else [], [Rule(SPLIT)]),
            TYPES: (one_job if self.needs_survey else [], [Rule(SURVEY)]),
            PREPARE: (range(1, self.shard_count + 1), [Rule(SPLIT), Rule(TYPES)]),
            TOTALS: (one_job, [Rule(PREPARE), Rule(TYPES)]),
            SCHEMA: (_numbers(self.schema_range_count), [Rule(TOTALS)]),
            START: (ranges, [Rule(SCHEMA)]),
            # One round of parameter mixing.
            SELECT: (ranges if has_ranges else [], [state_rule(now)]),
            TRAIN: (range(1, self.step_count + 1), [state_rule(before), Rule(SELECT, before)]),
            ADD: (sums, [Rule(TRAIN, now)]),
            ADD_SUMS: (_groups(len(sums)), [Rule(ADD, now)]),
            MERGE: (ranges, [Rule(TRAIN, now), Rule(ADD, now), Rule(ADD_SUMS, now)]),
            # A solver writes the states and scores of all the later rounds, and nothing under its own name.
            SOLVE: (one_job, [state_rule(now)]),
            SCORE_DEV: (one_job if self.folders.dev else [], [state_rule(now)]),
            FINISH: (ranges, [state_rule(now)]),
            SCORE_TEST: (one_job if self.folders.test else [], [state_rule(now)]),
            # It writes the rounds and the whole model, and nothing under its own name.
            IN_MEMORY: (one_job, []),
        }
        return graph[rule.stage]

    @cached_property
    def _remembered(self) -> Callable[[Rule], tuple[Sequence[int], list[Rule]]]:
        return cache(self._definition)

    def jobs(self, stage: Stage, round: int = 0) -> list[Job]:
        numbers, _ = self._remembered(Rule(stage, round))
        return [Job(stage, round, number) for number in numbers]

    def needs(self, rule: Rule) -> list[Rule]:
        _, needed = self._remembered(rule)
        return needed

    def backlog(self, goals: Iterable[Rule], missing: Callable[[list[Job]], list[Job]]) -> Backlog:
        """Returns what these goals still take. `missing` picks, of a rule's jobs, those that have no output yet."""
        backlog: Backlog = {}

        def visit(rule: Rule) -> None:
            # The job that makes a state selects its weights too. SELECT is for a run that goes on later.
            is_listed = rule in backlog or (rule.stage is SELECT and state_rule(rule.round) in backlog)
            if not is_listed and (jobs := missing(self.jobs(*rule))):
                for needed in self.needs(rule):
                    visit(needed)
                backlog[rule] = jobs

        for goal in goals:
            visit(goal)
        return backlog

    @cached_property
    def training_shards(self) -> list[int]:
        held_out = set(self.held_out_shards)
        return [shard for shard in range(1, self.shard_count + 1) if shard not in held_out]

    @property
    def has_solver(self) -> bool:
        return not self.step_count

    def folder_of(self, stage: Stage) -> str:
        return getattr(self.folders, stage.folder)

    def file_name(self, job: Job) -> str:
        stems = {SCORE_DEV: self.folders.dev, FINISH: self.folders.model, SCORE_TEST: self.folders.test}
        if self.schema_range_count > 1:  # runs with other learners may share the folder
            stems[SCHEMA] = f"{SCHEMA.file}-{self.schema_range_count}"
        return job.file_name(stems.get(job.stage) or job.stage.file)

    def target(self, job: Job) -> str:
        """Returns the path of the job's output inside WORK."""
        return f"{self.folder_of(job.stage)}/{self.file_name(job)}"


def _numbers(count: int) -> Sequence[int]:
    return [0] if count == 1 else range(1, count + 1)


def _groups(count: int) -> range:
    """Numbers the groups in which so many changes are added up. A few need none."""
    return range(1, ceil(count / FAN_IN) + 1) if count > FAN_IN else range(0)
