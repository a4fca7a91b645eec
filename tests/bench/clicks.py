"""Click prediction on generated rows."""

import numpy as np

from perceptron.models.files import open_model
from tests.bench.generated import click_rows, write_clicks
from tests.bench.harness import Contender, ours, peer, race, scores
from tests.support import make, run

# Of each file: how many rows, and their seed.
PARTS = {"train": (3_000_000, 1), "test": (300_000, 2)}
# 22 bits hold every feature.
VW_TRAINING = ["-d", "train.vw", "--loss_function=logistic", "-b22"]


def write_parts(*parts):
    for part in parts:
        write_clicks(part, *PARTS[part])


def our_loss(part):
    return scores("--model", "ours", "--input", f"{part}.vw")["log_loss"]


def peer_loss(model, part):
    run(*peer("vw", "-t", "-i", model, "-d", f"{part}.vw", "-p", "margins"))
    signs = np.concatenate([np.where(clicked, 1, -1) for clicked, _ in click_rows(*PARTS[part])])
    return np.logaddexp(0, -signs * np.loadtxt("margins")).mean()


def logistic(name, **variables):
    variables |= {"INPUT": "train.vw", "TYPE": "logistic", "OUTPUT": "ours"}
    return ours(name, lambda: f"log-loss {our_loss('test'):.4f}", **variables)


def vowpal_wabbit(name, model, *flags):
    command = peer("vw", *VW_TRAINING, *flags, "-f", model)
    return Contender(name, command, lambda: f"log-loss {peer_loss(model, 'test'):.4f}", ("train.vw.cache", model))


def clicks():
    """TYPE=logistic on 3 million rows of 20 fields, beside Vowpal Wabbit, both with default settings"""
    write_parts("train", "test")
    make(INPUT="train.vw", TYPE="logistic", OUTPUT="ours")
    learned = open_model("ours")
    c, rounds = 1 / learned.strengths.strengths[0], learned.training.round
    race(
        logistic("make TYPE=logistic SHARD=10"),
        logistic(f"the same, with --c {c:.2g} ITER={rounds}", OPTS=f"--c {c:.2g}", ITER=rounds),
        logistic(f"the same, with --c {c:.2g}", OPTS=f"--c {c:.2g}"),
        # With its holdout on, it would train on nine rows in ten, and may stop before the tenth pass.
        vowpal_wabbit("Vowpal Wabbit, 10 cached passes", "ten", "--passes=10", "--holdout_off", "-c"),
        vowpal_wabbit("Vowpal Wabbit, 1 pass", "one"),
    )
