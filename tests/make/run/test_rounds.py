"""Which round gives the model, and what ITER, MIX and PATIENCE mean to each learner."""

import numpy as np
import pytest

from perceptron.core import store
from perceptron.core.errors import UserError
from perceptron.evaluation.metrics import Metric
from perceptron.evaluation.scores import Scores
from perceptron.executors.memory.prepared import InMemory
from perceptron.learning.learner import new_learner
from perceptron.models.files import open_model
from tests.cli.tools import call, refusal
from tests.make.runs import model, planned, train
from tests.support import libsvm_text, read_shard, write

OVERFITTING = {"INPUT": "rows.svm", "OPTS": "--c 1000"}


@pytest.fixture(autouse=True)
def rows(in_own_folder):
    write("rows.svm", libsvm_text(200))
    write("dev.svm", libsvm_text(200, seed=1, width=12))


def test_with_dev_the_estimates_are_still_those_of_statsmodels():
    import statsmodels.api as sm

    x = np.random.default_rng(0).normal(size=200).round(3)
    y = (3 * x > np.random.default_rng(1).logistic(size=200)).astype(int)
    for name, labels in ("rows.csv", y), ("dev.csv", 1 - y):  # on which the first round is the best
        write(name, "y,x\n" + "".join(f"{label},{value}\n" for label, value in zip(labels, x, strict=True)))
    done = train(INPUT="rows.csv", DEV="dev.csv", FORMULA="y ~ x", TYPE="tron", OPTS="--l2 0 --standard-errors")
    assert "best on DEV" not in done.stdout
    lines = [line.split("\t") for line in call("dump-mp", "--model", "model", "--summary").stdout.splitlines()]
    ((estimate, error),) = [line[1:3] for line in lines if line[0] == "x"]
    fitted = sm.Logit(y, sm.add_constant(x)).fit(disp=False)
    assert (float(estimate), float(error)) == pytest.approx((fitted.params[1], fitted.bse[1]), rel=1e-3)


@pytest.mark.parametrize("variables", [{"TYPE": "lbfgs"}, {"TYPE": "kmeans", "OPTS": "--k 4", "ITER": 8}], ids=str)
def test_dev_does_not_change_the_model_of_a_learner_that_converges(variables):
    train(**OVERFITTING | variables, OUTPUT="plain")
    train(**OVERFITTING | variables, DEV="dev.svm")
    assert model() == model("plain")


def test_a_sweep_compares_minima():
    train(INPUT="rows.svm", TYPE="tron", DEV="dev.svm", SWEEP="c=1,1000")
    train(INPUT="rows.svm", TYPE="tron", OPTS="--c 1", OUTPUT="plain")
    assert model() == model("plain")


def test_a_judge_does_not_choose_among_a_solvers_rounds():
    reader, shard = read_shard(libsvm_text(200))
    worse_and_worse = map(Metric(name="loss", title="loss", higher_is_better=False).of, range(1000))
    arguments = new_learner("tron", {}, 0, "adaptive"), reader.spec, [shard]
    judged = InMemory(*arguments, judge=lambda *_: Scores(example_count=1, figures=[next(worse_and_worse)])).train()
    assert judged.training.round > 1 and store.to_bytes(judged) == store.to_bytes(InMemory(*arguments).train())


def test_patience_with_folds_chooses_a_solvers_number_of_rounds():
    done = train(**OVERFITTING, TYPE="tron", FOLDS=2, PATIENCE=1)
    assert f"all the data for {open_model('model').training.round} round" in done.stdout
    assert "short of the optimum" not in done.stderr


@pytest.mark.parametrize("kind", ["tron", "lbfgs"])
def test_iter_limits_a_solver_only_if_it_is_given(kind):
    for limit in [], ["--iter", 2]:
        said = call("train-mp", "--input", "rows.svm", "--type", kind, "--c", 1000, "--output", "tool", *limit).stderr
        assert (open_model("tool").training.round == 2) == ("stopped at ITER (--iter) 2" in said) == bool(limit)
    assert "stopped at ITER (--iter) 2" in train(**OVERFITTING, TYPE=kind, ITER=2, SHARD=1).stderr
    assert model() == model("tool")


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [("forest", "iter", 2), ("pca", "iter", 10), *((kind, "mix", "uniform") for kind in ("tron", "lbfgs", "forest"))],
)
def test_a_setting_with_no_effect_is_refused(kind, name, value):
    words = "--input", "rows.svm", "--output", "model", "--type", kind, f"--{name}={value}"
    assert f"(--{name})" in refusal("train-mp", *words)
    with pytest.raises(UserError, match=name.upper()):
        planned(INPUT="rows.svm", TYPE=kind, **{name.upper(): value})


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"TYPE": "forest", "PATIENCE": 2}, "just one round"),
        ({"TYPE": "tron", "PATIENCE": 2, "OPTS": "--standard-errors"}, "stops short"),
        ({"MPIEXEC": "mpiexec"}, "has none unless RANKS is given"),
    ],
)
def test_a_variable_that_does_not_suit_the_learner_is_refused(variables, message):
    with pytest.raises(UserError, match=message):
        planned(INPUT="rows.svm", DEV="dev.svm", **variables)


def test_init_gives_the_type_and_so_the_flags_and_the_default_output():
    call("train-mp", "--input", "dev.svm", "--type", "logistic", "--output", "old")
    train(INPUT="rows.svm", INIT="old", OPTS="--l2 2", OUTPUT=None)
    assert open_model("output.logistic").type == "logistic"
