"""Runs killed at random moments. In the environment, KILLS=200 makes it a long test and KILL_SEED varies it."""

import os
import random
import shutil
import time

import numpy as np
import pytest

from perceptron.registry import ENTRIES
from perceptron.workspace.logs import FINISHED
from tests.make.runs import (
    Background,
    divided,
    in_work,
    launched,
    launcher,
    logged_events,
    model,
    skew_times,
    train_by_make,
)
from tests.support import libsvm_text, write
from tests.treebanks import treebank_text

KILLS = int(os.environ.get("KILLS", 8))
# A row for each learner: the variables of a small run. Its input is written by the test or by conftest.py.
LEARNERS = {
    "mp": {"TYPE": "mp", "INPUT": "train.txt", "DEV": "dev.txt", "TEST": "test.txt", "PATIENCE": 2},
    "crf": {"TYPE": "crf", "INPUT": "train.txt", "DEV": "dev.txt"},
    "lbfgs": {"TYPE": "lbfgs", "INPUT": "train.txt", "OPTS": "--l1 0.1 --max-iter 40 --tol 0.01"},
    "parser": {"TYPE": "parser", "INPUT": "trees.conllu", "DEV": "trees.conllu"},
    "joint": {"TYPE": "joint", "INPUT": "trees.conllu", "LABEL": "upos,lemma"},
    "logistic": {"TYPE": "logistic", "INPUT": "rows.svm"},
    "regression": {"TYPE": "regression", "INPUT": "rows.svm", "OPTS": "--l1 0.5"},
    "fm": {"TYPE": "fm", "INPUT": "rows.svm", "OPTS": "--loss squared"},
    "tron": {"TYPE": "tron", "INPUT": "rows.svm", "DEV": "rows.svm"},
    "forest": {"TYPE": "forest", "INPUT": "rows.svm", "OPTS": "--trees 20"},
    "dense": {"TYPE": "kmeans+fuzzy+pca", "INPUT": "rows.npy", "OPTS": "--k 3 --tol 0.5"},
}
RUNS = LEARNERS | {"divided": {"TYPE": "logistic", "INPUT": "rows.svm", "DEV": "rows.svm", "env": divided(1e-5)}}


def finished_jobs():
    return {path.name for path in in_work("*/*")} | {event.job for event in logged_events(FINISHED)}


def test_every_type_is_among_the_learners_to_kill():
    listed = {name for variables in LEARNERS.values() for name in variables["TYPE"].split("+")}
    assert listed == {entry.name for entry in ENTRIES}


@pytest.mark.parametrize("learner", RUNS)
@pytest.mark.long
def test_killed_runs_give_the_same_model_and_repeat_no_finished_job(learner):
    write("rows.svm", libsvm_text(90)), write("trees.conllu", treebank_text(30))
    np.save("rows.npy", np.random.default_rng(0).normal(size=(90, 4)))
    variables = {"SHARD": 3} | ({} if learner in ("tron", "lbfgs", "forest") else {"ITER": 3}) | RUNS[learner]
    rng = random.Random(f"{learner} {os.environ.get('KILL_SEED', 0)}")
    started = time.monotonic()
    train_by_make(**variables, WORK="undisturbed", OUTPUT="expected")
    duration, kills, models, finished = time.monotonic() - started, 0, 0, set()
    while kills < KILLS / len(RUNS) or os.path.exists("work") or not models:
        noting = launcher()
        with Background(**variables, RUN=rng.choice([noting, ""])) as running:  # without RUN, workers do the jobs
            wait = rng.uniform(0.1, 0.6) * duration if kills < KILLS / len(RUNS) else None
            if killed := not running.is_gone(wait):
                running.kill(rng.choice(["group", "make", "driver"]))
            status, output = running.finish()
        assert killed or status == 0, output
        assert "warning" not in output
        assert not finished & set(launched())
        assert (status and not os.path.exists("model")) or model() == model("expected")
        if status:
            kills += 1
            finished |= finished_jobs()
            skew_times(rng.random())
        else:
            assert not in_work("*/change.*")
            shutil.rmtree("work")
            os.remove("model")
            models, finished = models + 1, set()
    assert kills and models
    print(f"{learner}: {kills} kills in {models} runs")
