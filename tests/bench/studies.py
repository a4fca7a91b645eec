"""FOLDS with SWEEP beside separate runs."""

import shlex
from pathlib import Path

import numpy as np

from perceptron.data.formats.splitting import shards_of
from tests.bench.generated import write_clicks
from tests.bench.harness import Contender, ours, race
from tests.support import make_command, write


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
