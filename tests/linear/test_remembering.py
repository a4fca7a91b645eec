"""Continuing a model of rows, against training on all the days at once."""

from pathlib import Path

import numpy as np
import pytest

from perceptron.data.history import SAMPLE_SIZE
from perceptron.models.files import open_model
from tests.cli.tools import call, predict, refusal, scores, train, weights
from tests.linear.optima import text_of
from tests.make import runs
from tests.models.release import RELEASED
from tests.support import libsvm_text, write

TIGHT = {"tron": ["--tol", 1e-8], "lbfgs": ["--tol", 1e-13], "regression": ["--iter", 200]}


def day_by_day(days, *flags, later=()):
    train(days[0], *flags)
    for day in days[1:]:
        train(day, "--init", "model", *flags, *later)
    return "model"


def one_feature_a_row(seed, features, weight=1):
    """Then the Hessian is diagonal, and a squared loss is remembered exactly."""
    rng = np.random.default_rng(seed)
    rows = zip(rng.choice(features, 60), rng.normal(size=60), rng.normal(size=60), strict=True)
    return "".join(f"{name * value + noise:.3f} {weight} | f{name}:{value:.3f}\n" for name, value, noise in rows)


@pytest.fixture
def a9a(corpus):
    """Its training rows, and a function that scores a model on the test rows."""
    test = write("a9a.t", text_of(corpus("a9a/a9a.t.gz")))
    return text_of(corpus("a9a/a9a.gz")).splitlines(keepends=True), lambda model: scores(
        Path(test).read_text(), "--model", model
    )


@pytest.mark.parametrize("kind", TIGHT)
@pytest.mark.parametrize("share", [1, 0.5])
def test_it_is_exact_where_the_hessian_is_diagonal(kind, share):
    flags = "--type", kind, "--loss", "squared", "--bias", 0, "--l2", 3, "--c", 2, *TIGHT[kind]
    features = [[1, 2, 3], [1, 2, 3, 4], [1, 2, 3, 4, 5] if kind == "regression" else [2, 4, 5]]
    days = [one_feature_a_row(day, each) for day, each in enumerate(features)]
    faded = "".join(one_feature_a_row(day, each, share ** (2 - day)) for day, each in enumerate(features))
    expected = weights(train(faded, *flags, model="all"))
    assert weights(day_by_day(days, *flags, later=["--remember", share])) == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("flags", ["--type logistic", "--type tron", "--type lbfgs", "--type lbfgs --l1 10"])
def test_seven_days_of_a9a_come_within_a_percent(a9a, flags):
    lines, scored = a9a
    days = ["".join(part) for part in np.array_split(lines, 7)]
    days[-1] = "".join(days[-1].splitlines(keepends=True)[:500])  # a small day, which forgetting shows on
    together = scored(train("".join(days), *flags.split()))["log_loss"]
    assert scored(day_by_day(days, *flags.split()))["log_loss"] < 1.01 * together


@pytest.mark.parametrize("kind", ["logistic", "tron", "mp"])
def test_a_few_rows_of_a9a_do_no_harm_even_without_a_click(a9a, kind):
    lines, scored = a9a
    old, rest = lines[:30_000], lines[30_000:]
    before = scored(train("".join(old), "--type", kind, model="old"))
    for new in rest[:200], [line for line in rest if line.startswith("-1")][:500]:
        after = scored(train("".join(new), "--init", "old"))
        assert after["accuracy"] > before["accuracy"] - 0.002
        assert kind == "mp" or after["log_loss"] < 1.01 * before["log_loss"]
    assert scored(train("".join(new), "--init", "old", "--remember", 0))["accuracy"] < before["accuracy"] - 0.02


@pytest.mark.parametrize("kind", ["tron", "regression"])
def test_days_of_counts_come_near_them_all(kind):
    def counts(seed):
        rng = np.random.default_rng(seed)
        kinds, sizes = rng.integers(5, size=400), rng.uniform(0, 2, 400).round(2)
        rows = zip(rng.poisson(np.exp(1 + kinds / 3 + sizes / 2)), kinds, sizes, strict=True)
        return "".join(f"{count} | kind{each} size:{size}\n" for count, each, size in rows)

    def means(model):
        return np.array(predict(model, counts(9)).split(), float)

    days, flags = list(map(counts, range(4))), ["--type", kind, "--loss", "poisson"]
    assert means(day_by_day(days, *flags)) == pytest.approx(means(train("".join(days), *flags, model="all")), rel=0.04)


@pytest.mark.parametrize("kind", ["tron", "lbfgs"])
def test_the_same_update_twice_counts_its_rows_once(kind):
    days = [libsvm_text(200), libsvm_text(100, 1)]
    once = weights(day_by_day(days, "--type", kind, "--c", 1, *TIGHT[kind]))
    assert weights(train(days[1], "--init", "model")) == pytest.approx(once, abs=1e-4)


def test_all_the_data_again_with_more_is_as_training_on_that():
    old, more = libsvm_text(300), libsvm_text(100, 1)
    expected = weights(train(old + more, "--type", "tron", "--c", 1, model="all"))
    assert weights(day_by_day([old, old + more], "--type", "tron", "--c", 1)) == pytest.approx(expected, abs=1e-4)


def test_an_earlier_day_again_leaves_the_model_as_it_is():
    before = Path(day_by_day([libsvm_text(200), libsvm_text(100, 1)], "--type", "tron")).read_bytes()
    done = runs.train(INPUT=write("day", libsvm_text(200)), INIT="model", ITER=None)
    assert "stays as it is" in done.stderr
    assert Path("model").read_bytes() == before
    runs.train(INPUT="day", INIT="model", OUTPUT="copy", ITER=None)
    assert (
        Path("copy").read_bytes()
        == Path(train(libsvm_text(200), "--init", "model", model="by-tool")).read_bytes()
        == before
    )


@pytest.mark.parametrize("kind", ["logistic", "tron", "mp"])
def test_a_new_label_is_learned_beside_rows_of_the_old_ones(kind):
    def without_label_3(text):
        return "".join(line for line in text.splitlines(keepends=True) if not line.startswith("3"))

    days, test = [without_label_3(libsvm_text(1500, 0, 4)), libsvm_text(1000, 1, 4)], libsvm_text(1000, 2, 4)
    together = scores(test, "--model", train("".join(days), "--type", kind, model="all"))["accuracy"]
    assert scores(test, "--model", day_by_day(days, "--type", kind))["accuracy"] > together - 0.03


@pytest.mark.parametrize("flags", ["", "--pairs seen", "--l1 0.5"])
def test_ranges_of_keys_change_no_byte(flags):
    train(libsvm_text(200, classes=4), "--type", "logistic", *flags.split(), model="old")
    variables = {"INPUT": write("new", libsvm_text(80, 1, 4, 50)), "INIT": "old", "SHARD": 4, "ITER": 4}
    runs.train(**variables, OUTPUT="whole")
    runs.train(**variables, OUTPUT="divided", env=runs.divided(1e-5))
    assert Path("whole").read_bytes() == Path("divided").read_bytes()


@pytest.mark.parametrize("holding_out", [{"FOLDS": 2, "OUTPUT": None}, {"DEV": "20%"}])
def test_rows_that_the_model_has_seen_are_not_held_out(holding_out):
    train(libsvm_text(200), "--type", "logistic", model="old")
    assert "has already learned" in runs.train(INPUT="old.txt", INIT="old", **holding_out, status=2).stderr
    runs.train(INPUT=write("new", libsvm_text(200, 1)), INIT="old", **holding_out)


def test_remembering_needs_a_model():
    assert "none is given" in refusal("train-mp", "--input", write("rows", "1 1:1\n"), "--output", "m", "--remember", 1)


def test_a_tolerance_does_not_carry_over_to_a_solver_that_means_another_thing_by_it():
    train(libsvm_text(50), "--type", "tron", "--tol", 0.1, "--c", 3, model="old")
    options = open_model(train(libsvm_text(50, 1), "--init", "old", "--type", "lbfgs")).options
    assert (options["tol"], options["c"]) == (1e-5, 3)


@pytest.mark.parametrize("name", ["1/tron.csv", "2/tron.csv", "1/mp.libsvm", "2/logistic.libsvm"])
def test_a_model_of_an_earlier_release_remembers_too(name):
    old, data = RELEASED / f"{name}.model", (RELEASED / name).with_stem("input")
    lines = data.read_text().splitlines(keepends=True)
    new = write(f"new{data.suffix}", "".join(lines[:4]))
    assert "earlier release" in call("train-mp", "--input", new, "--init", old, "--output", "model").stderr
    before, after = (scores("".join(lines), "--model", model)["accuracy"] for model in (old, "model"))
    assert after >= before - 0.07


def test_old_rows_of_one_label_do_not_bias_a_model_that_has_only_a_sample_of_its_records():
    rows = libsvm_text(2 * SAMPLE_SIZE)
    before = weights(train(rows, "--type", "tron", model="old"))
    assert weights(train("".join(row for row in rows.splitlines(True) if row[0] == "1"), "--init", "old")) == before


def test_a_continued_model_has_no_standard_errors_unless_it_sees_all_the_rows():
    old, new = libsvm_text(300), libsvm_text(10, 1)
    train(old, "--type", "tron", "--standard-errors", model="old")
    done = call("train-mp", "--input", write("new", new), "--init", "old", "--output", "model")
    assert "has none" in done.stderr and "std_error" not in call("dump-mp", "--model", "model", "--summary").stdout
    assert "std_error" in call("dump-mp", "--model", train(old + new, "--init", "old"), "--summary").stdout
