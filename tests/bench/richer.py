"""Factorisation machines, splines, amounts, several labels and regression forests, with default settings."""

import os
import random
import re
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import pandas as pd
from sklearn.metrics import f1_score

from perceptron import Predictor
from perceptron.data.description import Description
from perceptron.data.formats.training_input import read_as_one_shard, training_spec
from perceptron.data.io.sources import Source
from perceptron.learners.forest.learner import Forest
from tests.bench.forest import has_ranger, peer_fit
from tests.bench.generated import write_libsvm_clicks
from tests.bench.harness import HERE, Absent, Contender, corpus, ours, peer, race, scores
from tests.bench.row_sets import SETS, RowSet
from tests.support import ROOT, examples_of, tool, write


def movielens():
    """A random fifth is the test data."""
    rows = Path(corpus("movielens/u.data")).read_text().replace("\t", ",").splitlines(keepends=True)
    random.Random(0).shuffle(rows)
    header, cut = "user,item,rating,time\n", len(rows) * 4 // 5
    train, test = write("train.csv", "".join([header, *rows[:cut]])), write("test.csv", "".join([header, *rows[cut:]]))
    return RowSet(train, test, "rating ~ user + item", "squared")


def score_of(rows, kind, formula, *flags):
    given = ["--formula", formula] if formula else []
    tool("train-mp", "--type", kind, "--shard", 10, "--input", rows.train, "--output", "model", *given, *flags)
    found = scores("--model", "model", "--input", rows.test)
    return found.get("log_loss") or found["rmse"]


def pairs():
    """test log-loss or RMSE of the linear model, and of the factorisation machine"""
    for name, read in (
        {name: SETS[name] for name in ("amazon", "a9a", "criteo", "bank")} | {"movielens": movielens}
    ).items():
        rows = read()
        kind, formula = "regression" if rows.loss == "squared" else "logistic", rows.formula
        linear = score_of(rows, kind, "rating ~ C(user + item)" if name == "movielens" else formula)
        machine = score_of(rows, "fm", formula, "--loss", rows.loss)
        print(f"{name:10} {linear:8.4f} {machine:8.4f} {machine / linear - 1:+8.2%}", flush=True)


def pairs_speed():
    """ten passes of eight factors over 3 million click rows. XLEARN names a Python that has xLearn"""
    write_libsvm_clicks("clicks", 3_000_000, 0)
    job = {"INPUT": "clicks.svm", "TYPE": "fm", "ITER": 10, "OUTPUT": "model"}
    contenders = [ours("perceptron, RANKS=1", **job, RANKS=1), ours("perceptron, make", **job)]
    if python := os.environ.get("XLEARN"):
        contenders.append(
            Contender("xLearn", [python, *peer("xlearn_fm", "clicks.svm", 10)[1:]], leaves=("clicks.svm.bin",))
        )
    race(*contenders)


def splines():
    """test log-loss on bank"""
    for formula in "y ~ .", "y ~ cut(., 20)", "y ~ s(.)", "y ~ s(.) + month:s(day)":
        print(f"{formula:24} {score_of(SETS['bank'](), 'logistic', formula):.4f}")


def last_line(contender):
    contender.score = lambda: contender.outputs[-1].splitlines()[-1]
    return contender


def amounts():
    """exact fits without a penalty on motor, from the CSV to the model"""
    if not find_spec("glum"):
        raise Absent("it needs glum")
    path, terms = (
        corpus("motor/train.csv.gz"),
        "coverage + ageph + sex + bm + power + agec + fuel + use + fleet + long + lat",
    )
    for label, exposure, power, loss in ("amount", "expo", 1.5, "tweedie"), ("average", "-", 2, "gamma"):
        formula = f"{label} ~ {terms}" + (f" + offset(log({exposure}))" if exposure != "-" else "")
        flags = "--type", "tron", "--loss", loss, "--l2", 0, "--input", path, "--formula", formula, "--output", "model"
        race(
            Contender(
                f"perceptron, {loss}",
                [ROOT / "bin" / "train-mp", *flags],
                lambda: f"deviance {scores('--model', 'model', '--input', path)['deviance']:.6g}",
            ),
            last_line(Contender("glum", peer("glum_fit", path, f"{label} ~ {terms}", exposure, power))),
        )


def as_libsvm(paths, formula):
    """Our own features, for the peer."""
    sources, numbers = [Source(paths[0], "utf-8")], {}
    spec = training_spec(sources, Description(formula=formula), Forest.needs)
    for path, name in zip(paths, ["train.svm", "test.svm"], strict=True):
        shard = read_as_one_shard(spec, [Source(path, "utf-8")])[1]
        lines = []
        for cell, (_, features) in zip(pd.read_csv(path).labels, examples_of(shard), strict=True):
            labels = [numbers.setdefault(("label", each), len(numbers) + 1) for each in re.split("[ ,]+", cell)]
            entries = sorted((numbers.setdefault(each, len(numbers) + 1), value) for each, value in features.items())
            lines.append(f"{','.join(map(str, labels))} {' '.join(f'{at}:{value:g}' for at, value in entries)}\n")
        yield write(name, "".join(lines))


def several_labels():
    """goemotions, beside LIBLINEAR for each label on the same features, on two threads"""
    paths, formula = [corpus(f"goemotions/{part}.csv.gz") for part in ("train", "test")], "labels(labels) ~ text(text)"

    test = pd.read_csv(paths[1])

    def f1():
        model = Predictor("model")
        gold = [[label in re.split("[ ,]+", cell) for label in model.classes_] for cell in test.labels]
        found = model.predict_proba(test)
        return "; ".join(
            f"micro F1 {100 * f1_score(gold, found >= at, average='micro'):.2f} at {at}" for at in (0.5, 0.3)
        )

    job, files = {"INPUT": paths[0], "FORMULA": formula, "OUTPUT": "model"}, list(as_libsvm(paths, formula))
    race(
        ours("perceptron, logistic", f1, TYPE="logistic", **job),
        ours("perceptron, logistic, RANKS=1", f1, TYPE="logistic", RANKS=1, **job),
        ours("perceptron, tron", f1, TYPE="tron", **job),
        last_line(Contender("LIBLINEAR, C=1", peer("one_against_rest", *files, 1))),
    )


def forest_numbers():
    """500 trees on houses, on two cores. Ours is the whole job, and ranger's the fit alone"""
    if not has_ranger():
        raise Absent("it needs R and its package ranger")
    for part in "train", "test":
        pd.read_csv(corpus(f"houses/{part}.csv.gz")).drop(columns=["id", "date"]).to_csv(f"{part}.csv", index=False)

    def rmse():
        return f"RMSE {scores('--model', 'model', '--input', 'test.csv')['rmse']:.0f}"

    job = {"INPUT": "train.csv", "FORMULA": "price ~ .", "TYPE": "forest", "OUTPUT": "model"}
    race(*(ours(f"perceptron, SHARD={count}", rmse, OPTS="--loss squared", SHARD=count, **job) for count in (10, 2)))
    for name, mtry in ("its default mtry", 0), ("our mtry", 6):
        runs = [
            peer_fit("Rscript", HERE / "peers" / "ranger_numbers.R", "train.csv", "test.csv", mtry) for _ in range(3)
        ]
        print(f"ranger, {name}: {median(seconds for seconds, _ in runs):.2f} s, RMSE {runs[0][1]:.0f}")
