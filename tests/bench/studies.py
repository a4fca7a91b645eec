"""--c auto beside a fine grid, and FOLDS with SWEEP beside separate runs."""

import shlex
from pathlib import Path

import numpy as np

from perceptron.data.formats.splitting import shards_of
from perceptron.models.files import open_model
from tests.bench.clicks import vowpal_wabbit, write_parts
from tests.bench.generated import write_clicks
from tests.bench.harness import Contender, corpus, ours, race, scores
from tests.support import make, make_command, write


def against_grid(name, test, grid, *peers, **variables):
    def loss(model):
        return scores("--model", model, "--input", test)["log_loss"]

    def outcome(model):
        return lambda: f"log-loss {loss(model):.5f}, --c {open_model(model).options['c']}"

    losses = {}
    for c in grid:
        make(**variables, TYPE="logistic", OPTS=f"--c {c:.2g}", OUTPUT="grid")
        losses[f"{c:.2g}"] = loss("grid")
    best = min(losses, key=losses.get)
    print(f"{name}: of {len(grid)} values, the best on the test data is {best}, with {losses[best]:.5f}")
    race(
        ours("one run", outcome("plain"), **variables, TYPE="logistic", OUTPUT="plain"),
        ours("--c auto", outcome("auto"), **variables, TYPE="logistic", OPTS="--c auto", OUTPUT="auto"),
        *peers,
    )


def auto():
    """--c auto on three public sets; of Criteo's sample, the last fifth is the test data"""
    header, *rows = Path(corpus("criteo/train.tiny.csv")).read_text().splitlines(keepends=True)
    cut, grid = len(rows) * 4 // 5, np.geomspace(0.001, 10, 25)
    train, test = write("train.csv", "".join([header, *rows[:cut]])), write("test.csv", "".join([header, *rows[cut:]]))
    against_grid("Criteo", test, grid, INPUT=train, FORMULA="Label ~ . - Id")
    against_grid("iPinYou", corpus("ipinyou/test.fm.txt.gz"), grid, INPUT=corpus("ipinyou/train.fm.txt.gz"))
    against_grid("a9a", corpus("a9a/a9a.t.gz"), grid, INPUT=corpus("a9a/a9a.gz"))


def auto_clicks():
    """--c auto on 3 million generated click rows, beside Vowpal Wabbit's best setting from clicks_tuned"""
    write_parts("train", "test")
    peer = vowpal_wabbit("Vowpal Wabbit, 1 pass, -l 0.5", "one")
    against_grid("clicks", "test.vw", np.geomspace(0.04, 0.25, 5), peer, INPUT="train.vw")


def folds():
    """five folds of five values of --c on 300,000 click rows, beside those 25 runs one after another"""
    write_clicks("train", 300_000, 1)
    lines, values = (
        np.array(Path("train.vw").read_text().splitlines(keepends=True)),
        ["0.01", "0.03", "0.1", "0.3", "1"],
    )
    fold_of = np.asarray(shards_of(len(lines), 0, 10, 0)) % 5
    commands = []
    for fold in range(5):
        files = {"INPUT": write(f"{fold}.vw", "".join(lines[fold_of != fold]))}
        files["DEV"] = write(f"{fold}.dev.vw", "".join(lines[fold_of == fold]))
        for c in values:
            commands += shlex.join(make_command(**files, TYPE="logistic", SHARD=8, OPTS=f"--c {c}")), "rm -r work"
    race(
        ours(
            "FOLDS=5 SWEEP, and the last run",
            INPUT="train.vw",
            OUTPUT="ours",
            TYPE="logistic",
            FOLDS=5,
            SWEEP="c=" + ",".join(values),
        ),
        Contender("25 runs", ["sh", "-ec", "\n".join(commands)]),
    )
