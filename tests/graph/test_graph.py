"""The graph, its Makefile as GNU Make reads it, and the tree in which changes are added."""

import random
import re
from types import SimpleNamespace

import pytest

from perceptron.core.records import replace
from perceptron.graph.jobs import ADD, ADD_SUMS, FINISH, MERGE, SCORE_DEV, SCORE_TEST, TRAIN, Job
from perceptron.graph.makefile import makefile
from perceptron.graph.rules import FAN_IN, PLAIN_FOLDERS, Graph, Rule
from perceptron.jobs import train, train_in_ranges
from perceptron.learning.learner import RoundLearner
from tests.support import run, write


def random_graph(rng):
    shards, ranges = rng.choice([1, 2, 5, 33]), rng.choice([1, 1, 4])
    return Graph(
        folders=replace(PLAIN_FOLDERS, dev=rng.choice([None, "dev-01"]), test=rng.choice([None, "test-02"])),
        section_count=rng.randrange(4),
        needs_survey=rng.random() < 0.5,
        shard_count=shards + 1,
        held_out_shards=[1],
        step_count=shards,
        schema_range_count=ranges,
        range_count=rng.choice([1, ranges]),
    )


GOALS = [Rule(MERGE, 1), Rule(SCORE_DEV, 1), Rule(MERGE, 2), Rule(FINISH, 2), Rule(SCORE_TEST, 2)]


@pytest.mark.parametrize("seed", range(12))
def test_make_runs_each_job_once_and_after_all_that_it_needs(seed):
    graph = random_graph(random.Random(seed))
    backlog = graph.backlog(GOALS, missing=list)
    write("Makefile", makefile(graph, backlog, lambda stage, target: f"echo {target} '$HOME #%'"))
    printed = run("make", "-s", "-j4").stdout.splitlines()
    assert {line.partition(" ")[2] for line in printed} == {"$HOME #%"}
    order = [Job.from_file_name(line.split()[0].partition("/")[2]) for line in printed]
    assert sorted(map(str, order)) == sorted(str(job) for jobs in backlog.values() for job in jobs)
    for rule, jobs in backlog.items():
        needed = [job for each in graph.needs(rule) for job in backlog.get(each, [])]
        assert max(map(order.index, needed), default=-1) < min(map(order.index, jobs))


def test_a_job_that_is_done_needs_nothing():
    graph, done = Graph(folders=PLAIN_FOLDERS, shard_count=2, step_count=2), {Job(MERGE, 1), Job(TRAIN, 2, 1)}
    backlog = graph.backlog([Rule(MERGE, 2)], lambda jobs: [job for job in jobs if job not in done])
    assert backlog == {Rule(TRAIN, 2): [Job(TRAIN, 2, 2)], Rule(MERGE, 2): [Job(MERGE, 2)]}


def test_the_makefile_grows_with_shards_plus_ranges_and_not_their_product():
    graph = Graph(
        folders=PLAIN_FOLDERS, shard_count=100, step_count=100, section_count=100, schema_range_count=64, range_count=64
    )
    text = makefile(graph, graph.backlog([Rule(MERGE, 1)], missing=list), lambda stage, target: "true")
    assert 3 * 100 + 3 * 64 < len(re.findall(r"\w/\w+\.", text)) < 700


class Brackets(RoundLearner):
    """Its sums show the tree that made them."""

    change_type = start = job_count = take_step = export = predictor = None
    state_type = None

    def combine(self, changes):
        assert len(changes) <= FAN_IN
        return tuple(changes)

    def advance(self, state, total):
        return total


@pytest.mark.parametrize("shards", [1, 32, 33, 64, 65, 1024, 1025, 1057])
def test_whole_models_and_ranges_add_every_change_once_in_the_same_tree(shards):
    graph, learner = Graph(folders=PLAIN_FOLDERS, shard_count=shards, step_count=shards), Brackets(None)
    outputs = {job: job.number for job in graph.jobs(TRAIN, 1)}
    space = SimpleNamespace(
        graph=graph, learner=learner, save=outputs.__setitem__, load=lambda job, _: outputs[job], state=lambda _: None
    )
    for job in graph.jobs(ADD, 1) + graph.jobs(ADD_SUMS, 1):
        train.add(space, job)
    train.merge(space, Job(MERGE, 1))
    tree = outputs[Job(MERGE, 1)]
    assert re.findall(r"\d+", str(tree)) == [str(shard) for shard in range(1, shards + 1)]
    assert tree == train_in_ranges._sum_of(learner, iter(range(1, shards + 1)), shards)
