"""Only for .ci/arm, which runs these under an emulator, beside a checkout that is compiled for the host."""

import os
import platform
import re
from pathlib import Path

import numpy as np
import pytest

from tests.cli.tools import train
from tests.support import ROOT, libsvm_text, run, tagged_text
from tests.treebanks import treebank_text


def table_text():
    rows = np.random.default_rng(0).exponential(size=(300, 3))
    return "y,x,c\n" + "".join(f"{x * z:.3f},{x:.2f},é{c:.0f}\n" for x, z, c in rows)


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        *((tagged_text(100), [learner]) for learner in ("mp", "crf", "lbfgs")),
        *((libsvm_text(300, classes=2), [learner]) for learner in ("mp", "logistic", "fm", "tron", "forest")),
        (libsvm_text(300, classes=5), ["logistic"]),
        (treebank_text(50), ["parser"]),
        (treebank_text(50), ["joint", "--label", "upos,feats,lemma"]),
        (table_text(), ["regression", "--loss", "tweedie", "--formula", "y ~ c * s(x) + I(x^0.3)"]),
    ],
    ids=lambda each: each[0] if isinstance(each, list) else "",
)
def test_training_gives_the_same_bytes(text, flags):
    assert platform.machine() == "aarch64"
    train(text, "--shard", 3, "--type", *flags)
    native = Path(os.environ["NATIVE_CHECKOUT"], "bin", "train-mp")
    run(native, "--input", "model.txt", "--output", "native", "--shard", 3, "--type", *flags)
    assert Path("model").read_bytes() == Path("native").read_bytes()


@pytest.mark.parametrize(
    "kernel",
    [
        "sequence/kernels/chain",
        "sequence/kernels/crf_table",
        "sequence/kernels/lattice",
        "linear/kernels/table",
        "learners/logistic/factors/kernels/epoch",
        "learners/dense/kernels/rows",
        "data/formats/arrays/kernels/arrays",
    ],
)
def test_the_hot_loops_are_vectorised(kernel):
    code = run("aarch64-linux-gnu-objdump", "-d", ROOT / "perceptron" / f"{kernel}.so").stdout
    assert re.search(r"\sf(add|sub|mul|cmgt)\s+v\d+\.(4s|2d)", code)
