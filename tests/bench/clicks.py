"""Click prediction on generated rows."""

import numpy as np

from tests.bench.generated import click_rows, write_clicks
from tests.bench.harness import Contender, ours, peer, race, scores
from tests.support import run

ROWS, TEST_ROWS = 3_000_000, 300_000


def clicks():
    """TYPE=logistic on 3 million rows of 20 fields, beside Vowpal Wabbit's 10 cached passes"""
    write_clicks("train", ROWS, 1, ["vw"])
    write_clicks("test", TEST_ROWS, 2, ["vw"])
    signs = np.concatenate([np.where(clicked, 1, -1) for clicked, _ in click_rows(TEST_ROWS, 2)])

    def our_score():
        return f"log-loss {scores('--model', 'ours', '--input', 'test.vw')['log_loss']:.4f}"

    def peer_score():
        run(*peer("vw", "-t", "-i", "theirs", "-d", "test.vw", "-p", "margins"))
        return f"log-loss {np.logaddexp(0, -signs * np.loadtxt('margins')).mean():.4f}"

    # 22 bits hold every feature. With its holdout on, it would stop before the tenth pass.
    passes = [
        "-d",
        "train.vw",
        "--loss_function=logistic",
        "-b22",
        "--passes=10",
        "--holdout_off",
        "-c",
        "-f",
        "theirs",
    ]
    race(
        ours("make TYPE=logistic SHARD=10", our_score, INPUT="train.vw", TYPE="logistic", OUTPUT="ours"),
        Contender("Vowpal Wabbit", peer("vw", *passes), peer_score, ("train.vw.cache", "theirs")),
    )
