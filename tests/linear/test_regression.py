"""Each loss and penalty, beside scikit-learn."""

from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model, metrics
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import perceptron
from tests.cli.tools import call, predict, refusal, scores, train
from tests.make.runs import divided, make
from tests.support import make_command, run, tagged_text, write

ROWS = 600
RNG = np.random.default_rng(0)
X = (RNG.normal(size=(ROWS, 30)) * (RNG.random((ROWS, 30)) < 0.3)).round(2)
SIGNAL = X[:, :8] @ RNG.normal(0, 0.4, 8)
Y = {
    "squared": (50 + 3 * SIGNAL + RNG.normal(size=ROWS)).round(2),
    "poisson": RNG.poisson(np.exp(SIGNAL - 1)),
    "logistic": (RNG.logistic(size=ROWS) < SIGNAL - 2).astype(int),
}
WEIGHTS = RNG.choice([0.5, 1, 3], ROWS)
PENALTIES = [(0, 5), (8, 0), (4, 20)]


def ours(loss, **settings):
    if loss == "logistic":
        return perceptron.LogisticRegression(**settings)
    return perceptron.LinearRegression(loss=loss, **settings)


def theirs(loss, l1, l2):
    alpha, share = (l1 + l2) / WEIGHTS.sum(), l1 / (l1 + l2)
    if loss == "poisson":
        return linear_model.PoissonRegressor(alpha=alpha, solver="newton-cholesky", tol=1e-12)
    if loss == "squared":
        return linear_model.ElasticNet(alpha, l1_ratio=share, tol=1e-12) if l1 else linear_model.Ridge(l2)
    return linear_model.LogisticRegression(C=1 / (l1 + l2), l1_ratio=share, solver="saga", tol=1e-10, max_iter=9999)


def objective(fitted, loss, l1, l2, X=X, y=None, weights=WEIGHTS):
    y, coefficients = Y[loss] if y is None else y, np.ravel(fitted.coef_)
    margins = X @ coefficients + np.ravel(fitted.intercept_)
    if loss == "poisson":
        losses = np.exp(margins) - y + y * (np.log(np.maximum(y, 1)) - margins)
    else:
        losses = (margins - y) ** 2 / 2 if loss == "squared" else np.logaddexp(0, margins) - y * margins
    return (weights * losses).sum() + l1 * abs(coefficients).sum() + l2 * coefficients @ coefficients / 2


def libsvm(loss):
    dump_svmlight_file(X, Y[loss], "rows.svm")
    return Path("rows.svm").read_text()


@pytest.mark.filterwarnings("ignore:l1_ratio parameter")
@pytest.mark.parametrize(("l1", "l2"), PENALTIES)
@pytest.mark.parametrize("loss", Y)
def test_the_exact_solvers_agree_with_scikit_learn(loss, l1, l2):
    if loss == "poisson" and l1:
        import statsmodels.api as sm

        peer = sm.GLM(Y[loss], sm.add_constant(X), sm.families.Poisson(), freq_weights=WEIGHTS)
        slopes = None
    else:
        peer = theirs(loss, l1, l2)
        if getattr(peer, "penalty", None) == "l2":  # as older versions of scikit-learn have it
            peer.penalty = "elasticnet"
        slopes = np.ravel(peer.fit(X, Y[loss], sample_weight=WEIGHTS).coef_)
    for solver, tol in [("lbfgs", 1e-13), ("tron", 1e-7)][: 1 if l1 else 2]:
        fitted = ours(loss, solver=solver, l1=l1, l2=l2, tol=tol, n_shards=3).fit(X, Y[loss], WEIGHTS)
        found = np.ravel(fitted.coef_)
        if slopes is None:  # the conditions of a minimum, with the peer's gradient
            pull = peer.score(np.append(fitted.intercept_, found)) - l2 * np.append(0, found)
            assert pull[0] == pytest.approx(0, abs=1e-3)
            assert pull[1:] == pytest.approx(np.where(found, l1 * np.sign(found), pull[1:].clip(-l1, l1)), abs=1e-3)
        else:
            assert found == pytest.approx(slopes, abs=2e-5)
            assert np.ravel(fitted.intercept_) == pytest.approx(np.ravel(peer.intercept_), abs=2e-5)
            assert list(found == 0) == list(slopes == 0)
        assert (found == 0).any() == bool(l1)


@pytest.mark.parametrize(("l1", "l2"), PENALTIES)
@pytest.mark.parametrize("loss", Y)
def test_mixing_comes_near_and_then_finds_the_same_zeros(loss, l1, l2):
    def fit(**settings):
        return ours(loss, l1=l1, l2=l2, **settings).fit(X, Y[loss], WEIGHTS)

    exact, long = fit(solver="lbfgs", tol=1e-13), fit(n_iter=150)
    assert objective(fit(), loss, l1, l2) < 1.02 * objective(exact, loss, l1, l2)
    assert long.coef_ == pytest.approx(exact.coef_, abs=1e-3)
    assert ((long.coef_ == 0) == (exact.coef_ == 0)).all()


@pytest.mark.parametrize(("l1", "l2"), [(0, 1), (1, 0), (1, 1)])
@pytest.mark.parametrize("loss", Y)
@pytest.mark.parametrize("name", ["a9a/a9a.gz", "ipinyou/train.fm.txt.gz"])
def test_ten_rounds_on_ten_shards_end_within_two_percent(corpus, name, loss, l1, l2):
    rows, labels = load_svmlight_file(corpus(name))
    rows, labels = sparse.csr_array(rows[::2]), (labels[::2] > 0).astype(int)
    mixed, exact = (ours(loss, l1=l1, l2=l2, **more).fit(rows, labels) for more in ({}, {"solver": "lbfgs"}))
    assert objective(mixed, loss, l1, l2, rows, labels, 1) < 1.02 * objective(exact, loss, l1, l2, rows, labels, 1)


@pytest.mark.parametrize("solver", ["mixing", "tron", "lbfgs"])
def test_a_strong_penalty_leaves_the_rate_alone_unless_bias_is_given(solver):
    def mean_prediction(**settings):
        return ours("logistic", solver=solver, C=1e-4, **settings).fit(X, Y["logistic"]).predict_proba(X)[:, 1].mean()

    assert mean_prediction() == pytest.approx(Y["logistic"].mean(), rel=0.01)
    assert mean_prediction(bias=1) > 0.45


@pytest.mark.parametrize("solver", ["mixing", "tron", "lbfgs"])
@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e9, 0), (1, 1e5)])
def test_the_units_of_the_label_do_not_matter(solver, scale, shift):
    plain, moved = (ours("squared", solver=solver).fit(X, y) for y in (Y["squared"], Y["squared"] * scale + shift))
    assert moved.coef_ / scale == pytest.approx(plain.coef_, abs=0.02)


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_scores_agree_with_scikit_learn(loss):
    text, y = libsvm(loss), Y[loss]
    model = train(text, "--type", "regression", "--loss", loss)
    predicted, found = np.array(predict(model, text).split(), float), scores(text, "--model", model)
    assert predicted == pytest.approx(perceptron.load(model).predict(X), rel=1e-6)
    deviance = metrics.mean_poisson_deviance if loss == "poisson" else metrics.mean_squared_error
    deciding = "deviance", deviance
    if loss == "squared":
        deciding = "rmse", metrics.root_mean_squared_error
    expected = {
        "rmse": metrics.root_mean_squared_error(y, predicted),
        "mae": metrics.mean_absolute_error(y, predicted),
        "r_squared": metrics.r2_score(y, predicted),
        "deviance": deviance(y, predicted),
        f"constant_{deciding[0]}": deciding[1](y, np.full(ROWS, y.mean())),
        "mean_predicted": predicted.mean(),
        "mean_observed": y.mean(),
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=1e-5)
    tenths = np.argsort(predicted).reshape(10, -1)
    assert [each["observed"] for each in found["reliability"]] == pytest.approx(y[tenths].mean(axis=1), rel=1e-5)


@pytest.mark.parametrize("flags", ["--l1 3", "--loss poisson --l2 4"])
def test_make_gives_one_model_however_it_divides_and_so_does_python(flags):
    libsvm("poisson")
    variables = {"INPUT": "rows.svm", "TEST": "rows.svm", "TYPE": "regression", "SHARD": 4, "ITER": 4, "OPTS": flags}
    assert "a number with the mean" in make(**variables, OUTPUT="whole").stdout.replace("count", "number")
    run(*make_command(**variables, OUTPUT="divided"), env=divided(1e-5))
    perceptron.load("whole").set_params(n_shards=4, n_iter=4).fit(X, Y["poisson"]).save("python")
    assert Path("whole").read_bytes() == Path("divided").read_bytes() == Path("python").read_bytes()


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("1 1:1\n", "--type tron --l1 1", "use TYPE=lbfgs"),
        ("1 1:1\nlate 2:1\n", "--type regression", "rows:2: in this regression the label must be a number"),
        ("1e99 1:1\n", "--type regression", "within 1e+15 of 0"),
        ("1 1:1\n-2 2:1\n", "--type lbfgs --loss poisson", "rows:2: --loss poisson needs labels of 0 or more"),
        ("1 1:1\n", "--type tron --loss squared --class-weight balanced", "does not apply to a regression"),
        ("y,x\n1,2\n", "--type regression --formula y>1~x", "its label is a class"),
        ("y,x\n1,2\n", "--type logistic --formula log(y)~x", "needs TYPE=regression"),
        (tagged_text(3), "--type lbfgs --loss squared", "--loss is for rows"),
        ("1 1:1\n", "--type regression --init classes", "predicts classes"),
        ("1 1:1\n", "--type logistic --init numbers", "has the squared loss"),
        ("1 1:1\n", "--loss poisson --init numbers", "has the squared loss"),
    ],
)
def test_what_does_not_suit_is_refused(text, flags, message):
    train("1 1:1\n0 2:1\n", "--type", "tron", model="classes")
    train("1 1:1\n0 2:1\n", "--type", "regression", model="numbers")
    assert message in refusal("train-mp", "--input", write("rows", text), "--output", "new", *flags.split())


def test_a_label_may_have_a_decimal_comma_or_a_logarithm_or_be_missing():
    model = train("y;x\n2,5;a\n40;a\nNA;a\n", "--type", "tron", "--loss", "squared", "--formula", "log(y) ~ x")
    assert float(predict(model, "x\na\n")) == pytest.approx(np.log(10))
    assert "1 row with no label" in call("eval-mp", "--model", model, "--input", "model.txt").stderr
