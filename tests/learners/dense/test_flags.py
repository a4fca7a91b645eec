"""A flag is refused by the types that do not use it."""

import pytest

from tests.cli.tools import refusal, train
from tests.support import write

ROWS = "0 1:1 2:5\n0 1:2 2:3\n0 1:9 2:4\n"


@pytest.mark.parametrize(
    "flags",
    [
        "kmeans --fuzzifier 3",
        "kmeans --components 1",
        "fuzzy --components 1",
        "pca --tol 0.1",
        "pca --k 2 --components 1",
    ],
)
def test_a_flag_without_effect_is_refused(flags):
    message = refusal("train-mp", "--input", write("rows.svm", ROWS), "--output", "model", "--type", *flags.split())
    assert flags.split()[1] in message


def test_a_combination_takes_the_flags_of_its_parts():
    train(ROWS, "--type", "fuzzy+pca", "--k", 2, "--components", 1, "--fuzzifier", 3, "--tol", 0.1)
