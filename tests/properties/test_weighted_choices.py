"""What `make` chooses by a score follows the rows' weights and the class weights."""

import re

import numpy as np
import pytest

from tests.cli.tools import scores
from tests.make.runs import train
from tests.support import write


def clicks(seed, rows, kept=1.0, weights=(1, 1)):
    """Rows of a rare click. Only the share `kept` of the others is kept. `weights` are by label."""
    rates, rng = np.random.default_rng(99).uniform(0.1, 0.5, 8) ** 3, np.random.default_rng(seed)
    ads = rng.integers(8, size=rows)
    labels = (rng.random(rows) < rates[ads]).astype(int)
    is_kept = (labels == 1) | (rng.random(rows) < kept)
    return "".join(f"{y} {weights[y]} | ad{ad}\n" for y, ad in zip(labels[is_kept], ads[is_kept], strict=True))


def swept(text, **variables):
    """The sweep's table, with its headings."""
    variables = {"TYPE": "tron", "SHARD": 1, "DEV": "50%", "SWEEP": "c=0.00001,1", "OUTPUT": "model"} | variables
    lines = train(INPUT=write("train.vw", text), **variables).stdout.splitlines()
    return [re.split("  +", line) for line in lines[1:4]]


def test_sampled_negatives_with_weights_choose_a_model_that_beats_a_constant():
    swept(clicks(0, 20000, kept=0.1, weights=(10, 1)))
    found = scores(clicks(1, 8000), "--model", "model")
    assert found["log_loss"] < 0.97 * found["constant_log_loss"]


def test_a_class_weight_chooses_as_the_same_row_weights_do():
    by_rows = swept(clicks(0, 2000, weights=(1, 20)))
    by_class = swept(clicks(0, 2000), OPTS="--class-weight 1=20")
    assert (by_rows[0][1], by_class[0][1]) == ("log-loss", "class-weighted log-loss")
    assert np.array(by_class)[1:, :2].astype(float) == pytest.approx(np.array(by_rows)[1:, :2].astype(float), abs=2e-4)


def test_class_weights_that_are_swept_are_compared_without_them():
    """With its own weights, the run that ignores the clicks would have almost no loss."""
    headings, best, _ = swept(clicks(0, 2000), SWEEP="class-weight=1=0.001,1=1")
    assert (headings[1], best[0]) == ("log-loss", "1=1")
