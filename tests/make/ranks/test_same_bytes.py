"""Rounds in memory give the model of the graph, on any number of ranks and threads."""

import os
import random
from unittest.mock import patch

import numpy as np
import pytest

from perceptron.core import store
from tests.make.ranks.pretend import on_pretend_ranks
from tests.make.runs import divided, in_work, model, train
from tests.make.workspace.test_division import table_rows, wide_rows
from tests.support import ENVIRONMENT, libsvm_text, tagged_text, write

SENTENCES, ROWS = {"INPUT": "train.txt"}, {"INPUT": "rows.vw"}
CASES = [
    SENTENCES | {"DEV": "dev.txt", "TEST": "test.txt", "ITER": 4},
    SENTENCES | {"TYPE": "crf", "DEV": "20%", "PATIENCE": 1, "ITER": 5},
    SENTENCES | {"TYPE": "crf", "OPTS": "--c auto", "ITER": 6},
    SENTENCES | {"MIN_COUNT": 3, "MIX": "uniform", "SHARD": 35},
    ROWS | {"TYPE": "logistic", "ITER": None},
    ROWS | {"TYPE": "logistic", "OPTS": "--pairs seen --l1 0.1", "MIN_COUNT": 2, "ITER": 4},
    {"INPUT": "table.csv", "TYPE": "regression", "FORMULA": "x ~ y + kind", "ITER": None},
    {"INPUT": "rows.npy", "TYPE": "kmeans+pca", "OPTS": "--k 3"},
]


@pytest.fixture(autouse=True)
def inputs(in_own_folder):
    write("rows.vw", wide_rows(200))
    write("table.csv", "y,x,kind\n" + "".join(table_rows(200)))
    np.save("rows.npy", np.random.default_rng(0).normal(size=(60, 10)))


def assert_same_as_graph(rank_count, env=ENVIRONMENT, threads=1, **variables):
    variables = {"SHARD": 5} | variables
    graph = train(**variables, WORK="of-graph", env=env)
    expected = model()
    os.remove("model")
    with on_pretend_ranks(threads):
        ranks = train(**variables, RANKS=rank_count, env=env, in_process=True)
    assert model() == expected
    assert (ranks.stdout, ranks.stderr) == (graph.stdout, graph.stderr)
    assert ranks.jobs == ["ranks.0"] and not in_work("*/shard.*")


@pytest.mark.parametrize("variables", CASES, ids=str)
@pytest.mark.parametrize(("rank_count", "threads", "env"), [(1, 2, divided()), (3, 1, ENVIRONMENT)], ids=["1", "3"])
def test_the_model_and_all_that_is_printed_are_the_graphs(rank_count, threads, env, variables):
    assert_same_as_graph(rank_count, env, threads, **variables)


@pytest.mark.parametrize("variables", [SENTENCES, SENTENCES | {"TYPE": "crf"}, ROWS | {"TYPE": "logistic"}], ids=str)
def test_continuing_from_a_model(variables):
    older = write("older", tagged_text(30, seed=5) if variables["INPUT"] == "train.txt" else wide_rows(100, seed=5))
    train(**variables | {"INPUT": older}, OUTPUT="old", WORK="of-old")
    assert_same_as_graph(4, **variables, INIT="old")


def test_a_model_that_has_nothing_to_learn_is_handed_back():
    train(TYPE="logistic", INPUT="rows.vw", OUTPUT="old", WORK="of-old")
    train(INPUT=write("more.vw", wide_rows(100, seed=5)), INIT="old", OUTPUT="old", WORK="of-old")
    assert_same_as_graph(2, **ROWS, INIT="old")
    assert model() == model("old")


def test_a_forest_trains_on_one_rank():
    assert_same_as_graph(1, threads=2, **ROWS, TYPE="forest", OPTS="--trees 5")


@pytest.mark.parametrize("seed", range(6))
def test_any_sizes(seed):
    rng = random.Random(seed)
    shard_count = rng.choice([2, 3, 7])
    rows = write("rows.svm", libsvm_text(rng.choice([4, 30, 300]), seed, classes=rng.choice([2, 4])))
    variables = {"INPUT": rows, "SHARD": shard_count, "TYPE": rng.choice(["mp", "logistic"]), "SEED": seed}
    env = rng.choice([ENVIRONMENT, divided(1e-5)])
    assert_same_as_graph(rng.randint(2, shard_count), env, rng.randint(1, 3), **variables)


def test_no_rank_is_sent_a_whole_model_or_joins_one():
    rng = random.Random(0)
    write("wide.vw", "".join(f"{row % 2} | {' '.join(f'f{rng.random()}' for _ in range(40))}\n" for row in range(400)))
    with on_pretend_ranks() as ranks, patch.object(store, "write", wraps=store.write) as written:
        train(INPUT="wide.vw", TYPE="logistic", SHARD=8, RANKS=8, in_process=True)
    assert max(len(content) for rank in ranks for content in rank.received) < len(model()) / 5
    sizes = [sum(each.nbytes for each in store.layout(call.args[1])[1].values()) for call in written.call_args_list]
    assert 0 < max(sizes) < len(model()) / 5
