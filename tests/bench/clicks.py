"""Click prediction on generated rows."""

import numpy as np

from tests.bench.generated import click_rows, write_clicks
from tests.bench.harness import Contender, ours, peer, race, scores
from tests.support import make, run

# Of each file: how many rows, and their seed.
PARTS = {"train": (3_000_000, 1), "test": (300_000, 2), "dev": (300_000, 3)}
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


def best_on_dev(flag, choices, loss_with):
    losses = {choice: loss_with(choice) for choice in choices}
    print(f"dev log-loss by {flag}: " + ", ".join(f"{choice}: {loss:.4f}" for choice, loss in losses.items()))
    return min(losses, key=losses.get)


def clicks():
    """TYPE=logistic on 3 million rows of 20 fields, beside Vowpal Wabbit, both with default settings"""
    write_parts("train", "test")
    race(
        logistic("make TYPE=logistic SHARD=10"),
        # With its holdout on, it would train on nine rows in ten, and may stop before the tenth pass.
        vowpal_wabbit("Vowpal Wabbit, 10 cached passes", "ten", "--passes=10", "--holdout_off", "-c"),
        vowpal_wabbit("Vowpal Wabbit, 1 pass", "one"),
    )


def clicks_tuned():
    """the same rows, which both overfit, with one setting of each chosen on dev rows"""
    write_parts(*PARTS)

    def our_dev_loss(c):
        make(INPUT="train.vw", TYPE="logistic", OUTPUT="ours", OPTS=f"--c {c}")
        return our_loss("dev")

    def peer_dev_loss(rate):
        run(*peer("vw", *VW_TRAINING, "-l", rate, "-f", "one"))
        return peer_loss("one", "dev")

    c = best_on_dev("--c", [1, 0.3, 0.1, 0.03], our_dev_loss)
    rate = best_on_dev("-l", [1, 0.5, 0.25, 0.125], peer_dev_loss)
    race(
        logistic(f"make OPTS='--c {c}'", OPTS=f"--c {c}"),
        vowpal_wabbit(f"Vowpal Wabbit, 1 pass, -l {rate}", "one", f"--learning_rate={rate}"),
    )
