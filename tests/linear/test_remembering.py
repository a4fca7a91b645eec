"""--remember, against training on all the days at once."""

from pathlib import Path

import numpy as np
import pytest

from tests.cli.tools import call, refusal, scores, train, weights
from tests.linear.optima import text_of
from tests.models.release import RELEASED
from tests.pipeline.runs import divided
from tests.support import libsvm_text, make, make_command, run, write

TIGHT = {"tron": ["--tol", 1e-8], "lbfgs": ["--tol", 1e-13], "regression": ["--iter", 200]}


def day_by_day(days, *flags):
    train(days[0], *flags)
    for day in days[1:]:
        train(day, "--init", "model", *flags)
    return "model"


def one_feature_a_row(seed, features, weight=1):
    """Then the Hessian is diagonal, and a squared loss is remembered exactly."""
    rng = np.random.default_rng(seed)
    rows = zip(rng.choice(features, 60), rng.normal(size=60), rng.normal(size=60), strict=True)
    return "".join(f"{name * value + noise:.3f} {weight} | f{name}:{value:.3f}\n" for name, value, noise in rows)


@pytest.mark.parametrize("kind", TIGHT)
@pytest.mark.parametrize("share", [1, 0.5])
def test_it_is_exact_where_the_hessian_is_diagonal(kind, share):
    flags = "--type", kind, "--loss", "squared", "--bias", 0, "--l2", 3, "--c", 2, *TIGHT[kind]
    features = [[1, 2, 3], [1, 2, 3, 4], [1, 2, 3, 4, 5] if kind == "regression" else [2, 4, 5]]
    days = [one_feature_a_row(day, each) for day, each in enumerate(features)]
    faded = "".join(one_feature_a_row(day, each, share ** (2 - day)) for day, each in enumerate(features))
    expected = weights(train(faded, *flags, model="all"))
    assert weights(day_by_day(days, *flags, "--remember", share)) == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("kind", ["logistic", "tron", "lbfgs"])
def test_seven_days_of_a9a_come_within_a_percent(corpus, kind):
    lines, test = text_of(corpus("a9a/a9a.gz")).splitlines(keepends=True), text_of(corpus("a9a/a9a.t.gz"))
    days = ["".join(part) for part in np.array_split(lines, 7)]
    days[-1] = "".join(days[-1].splitlines(keepends=True)[:500])  # a small day, which forgetting shows on

    def loss(model):
        return scores(test, "--model", model)["log_loss"]

    together = loss(train("".join(days), "--type", kind))
    assert loss(day_by_day(days, "--type", kind, "--remember", 1)) < 1.01 * together
    assert loss(day_by_day(days, "--type", kind)) > 1.05 * together


@pytest.mark.parametrize("flags", ["", "--pairs seen", "--l1 0.5"])
def test_ranges_of_keys_change_no_byte(flags):
    train(libsvm_text(200, classes=4), "--type", "logistic", *flags.split(), model="old")
    variables = {"INPUT": write("new", libsvm_text(80, 1, 4, 50)), "INIT": "old", "TYPE": "logistic", "SHARD": 4}
    make(**variables, ITER=4, OPTS="--remember 1", OUTPUT="whole")
    run(*make_command(**variables, ITER=4, OPTS="--remember 1", OUTPUT="divided"), env=divided(1e-5))
    assert Path("whole").read_bytes() == Path("divided").read_bytes()


def test_make_says_what_will_become_of_the_old_data():
    train(libsvm_text(50), "--type", "tron", model="old")

    def warnings(data, flags=""):
        return make(INPUT=data, INIT="old", TYPE="tron", SHARD=2, OPTS=flags).stderr

    assert "will mostly forget" in warnings(write("new", libsvm_text(50, 1)))
    assert warnings("new", "--remember 0") == warnings("new", "--remember 1") == warnings("old.txt") == ""
    assert "counts its rows twice" in warnings("old.txt", "--remember 1")


def test_a_model_of_the_first_release_gains_curvatures_by_training_once_more():
    data = "--input", RELEASED / "1" / "input.csv", "--output", "new"
    assert "lacks" in refusal("train-mp", *data, "--init", RELEASED / "1" / "tron.csv.model", "--remember", 1)
    call("train-mp", *data, "--init", RELEASED / "1" / "tron.csv.model")
    call("train-mp", *data, "--init", "new", "--remember", 1)
