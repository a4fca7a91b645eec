"""`--c auto`, on data whose true weights are known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import softmax, xlogy
from sklearn.linear_model import BayesianRidge

import perceptron
from perceptron.models.files import open_model
from tests.cli.tools import call, refusal, scores, train, weights
from tests.make import runs
from tests.support import libsvm_text, tagged_text, write

SOLVERS = "mixing", "tron", "lbfgs"
DEVIATIONS = {"strong": 1.0, "weak": 0.25, "noise": 0.0}


def one_hot(rows, seed):
    levels = np.random.default_rng(seed).integers(100, size=(rows, 6)) + np.arange(0, 600, 100)
    return sparse.csr_array((np.ones(levels.size), levels.ravel(), np.arange(0, levels.size + 1, 6)), (rows, 600))


def targets(X, loss, seed):
    margins, rng = X @ np.random.default_rng(0).normal(0, 0.4, (600, 4)), np.random.default_rng(seed)
    if loss in ("two labels", "four labels"):
        return (margins + rng.gumbel(size=margins.shape))[:, : 2 if loss == "two labels" else 4].argmax(axis=1)
    return rng.poisson(np.exp(margins[:, 0] - 1)) if loss == "poisson" else 1e4 * rng.normal(margins[:, 0], 2)


def fitted(X, y, loss, **settings):
    if loss in ("squared", "poisson"):
        return perceptron.LinearRegression(loss=loss, n_jobs=1, **settings).fit(X, y)
    return perceptron.LogisticRegression(n_jobs=1, **settings).fit(X, y)


def held_out_loss(model, loss):
    X = one_hot(20_000, 2)
    y = targets(X, loss, 2)
    if loss == "squared":
        return np.square(model.predict(X) - y).mean()
    if loss == "poisson":
        means = model.predict(X)
        return np.mean(xlogy(y, y / means) - y + means)
    return -np.log(model.predict_proba(X)[np.arange(len(y)), y]).mean()


@pytest.mark.long
@pytest.mark.parametrize("loss", ["two labels", "four labels", "squared", "poisson"])
def test_it_is_as_good_as_the_best_of_a_grid(loss):
    X = one_hot(3000, 1)
    y = targets(X, loss, 1)
    grid = [held_out_loss(fitted(X, y, loss, C=c, solver="tron"), loss) for c in np.geomspace(0.01, 3, 9)]
    assert min(grid) < 0.99 * grid[-1]
    for settings in [
        *({"solver": solver} for solver in SOLVERS),
        {"n_shards": 1},
        {"n_shards": 100},
        {"l2": 20, "C": "auto"},
    ]:
        assert held_out_loss(fitted(X, y, loss, **settings), loss) < 1.01 * min(grid), settings


@pytest.mark.parametrize("solver", ["mixing", "lbfgs"])
def test_with_an_l1_penalty_it_is_as_good_as_a_grid_and_sparse(solver):
    X = one_hot(3000, 1)
    y, lasso = targets(X, "two labels", 1), {"l1": 1, "l2": 0}
    grid = [fitted(X, y, "two labels", C=c, solver="lbfgs", **lasso) for c in np.geomspace(0.1, 3, 7)]
    model = fitted(X, y, "two labels", C="auto", solver=solver, **lasso)
    assert held_out_loss(model, "two labels") < 1.02 * min(held_out_loss(each, "two labels") for each in grid)
    assert 50 < np.count_nonzero(model.coef_) < 500


@pytest.mark.parametrize("solver", SOLVERS)
def test_weights_that_add_up_to_1_are_as_good_as_none(solver):
    X = one_hot(3000, 1)
    y, model = targets(X, "two labels", 1), perceptron.LogisticRegression(solver=solver, n_jobs=1)
    plain = held_out_loss(model.fit(X, y), "two labels")
    assert held_out_loss(model.fit(X, y, np.full(3000, 1 / 3000)), "two labels") == pytest.approx(plain, rel=0.002)


@pytest.mark.parametrize("solver", SOLVERS)
def test_large_weights_that_are_not_whole_are_not_taken_for_counts(solver):
    X = one_hot(3000, 1)
    y, model = targets(X, "two labels", 1), perceptron.LogisticRegression(solver=solver, n_jobs=1)
    plain = held_out_loss(model.fit(X, y), "two labels")
    survey_weights = np.random.default_rng(0).uniform(400, 500, 3000)
    assert held_out_loss(model.fit(X, y, survey_weights), "two labels") == pytest.approx(plain, rel=0.005)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("size", [1e2, 1e5, 1e7])
def test_large_counts_that_vary_widely_do_not_make_noise_look_real(solver, size):
    X, rng = one_hot(1000, 1), np.random.default_rng(0)
    y = rng.poisson(size * rng.lognormal(0, 0.7, 1000))
    assert np.log(fitted(X, y, "poisson", solver=solver).predict(X)).std() < 0.15


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_few_rows_that_agree_do_not_make_it_sure(solver):
    X, y = np.eye(2)[[0, 1, 0, 1]], [0, 1, 0, 1]
    assert 0.6 < fitted(X, y, "two labels", solver=solver).predict_proba(X)[0, 0] < 0.95


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_ridge_regression_gets_the_strength_of_scikit_learns_bayesian_one(solver):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 100))
    y = X @ rng.normal(0, 0.1, 100) + rng.normal(0, 2, 1000)
    peer = BayesianRidge().fit(X, y)
    (strength,) = fitted(X, y, "squared", solver=solver).strengths_.values()
    assert strength == pytest.approx(peer.lambda_ / peer.alpha_, rel=0.15)


def three_fields(rows, seed=1):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({name: rng.integers(60, size=rows) for name in DEVIATIONS})
    margins = sum(
        np.random.default_rng(len(name)).normal(0, size, 60)[frame[name]] for name, size in DEVIATIONS.items()
    )
    return frame.assign(y=(margins > rng.logistic(size=rows)).astype(int))


def as_vw(frame):
    return "".join(
        f"{2 * row.y - 1} |strong {row.strong} |weak {row.weak} |noise {row.noise}\n" for row in frame.itertuples()
    )


def shown(model, *words):
    """{field: (effect, strength, effective weights)}, in the order of dump-mp."""
    _, *lines = call("dump-mp", "--model", model, "--strengths", *words).stdout.splitlines()
    return {field: tuple(map(float, figures)) for field, *figures in (line.split("\t") for line in lines)}


@pytest.mark.parametrize("kind", ["logistic", "tron", "lbfgs"])
@pytest.mark.parametrize("is_table", [False, True])
def test_each_field_learns_the_size_of_its_weights(kind, is_table):
    frame = three_fields(12_000)
    text, flags = (frame.to_csv(index=False), ["--formula", "y ~ C(.)"]) if is_table else (as_vw(frame), [])
    fields = shown(train(text, "--type", kind, *flags))
    assert list(fields) == list(DEVIATIONS) and list(shown("model", "--top", 1)) == ["strong"]
    for name in "strong", "weak":
        effect, strength, _ = fields[name]
        assert (effect, strength**-0.5) == pytest.approx([DEVIATIONS[name]] * 2, rel=0.35)
    assert fields["noise"][1] > 3 * fields["weak"][1]


def test_an_exact_model_is_the_minimum_under_the_strengths_that_it_shows():
    frame = three_fields(2000)
    model = train(frame.to_csv(index=False), "--type", "tron", "--formula", "y ~ C(.)")
    found, strengths = weights(model), open_model(model).strengths.by_field()
    X = pd.get_dummies(frame[list(DEVIATIONS)].astype(str), prefix_sep="=").astype(float)
    weight = np.array([found[name, "1"] for name in X])
    margins = X.to_numpy() @ weight + found["(bias)", "1"]
    pull = X.T.to_numpy() @ (frame.y - softmax(np.column_stack([0 * margins, margins]), axis=1)[:, 1])
    assert pull == pytest.approx(weight * [strengths[name.partition("=")[0]] for name in X], abs=1e-3)


def test_the_report_shows_the_strengths():
    variables = {"INPUT": write("rows.vw", as_vw(three_fields(3000))), "TYPE": "logistic", "ITER": None}
    runs.train(**variables)
    runs.target("report")
    page = next(Path().rglob("*.html")).read_text()
    for name, (_, strength, _) in shown("model").items():
        assert f"<td>{name}<" in page and f">{strength:.4g}<" in page


def test_a_fixed_penalty_has_no_strengths_to_show():
    model = train(libsvm_text(50), "--type", "logistic", "--c", 1)
    assert "--c auto" in refusal("dump-mp", "--model", model, "--strengths")


def test_whole_numbers_that_repeat_may_be_ids_or_quantities():
    def table(rows, seed):
        frame, rng = three_fields(rows, seed), np.random.default_rng(seed + 10)
        frame["age"] = rng.integers(18, 90, rows)
        frame["y"] = np.random.default_rng(0).normal(0, 1, 60)[frame.strong] + frame.age / 20 + rng.normal(size=rows)
        return frame[["y", "strong", "age"]].to_csv(index=False)

    def error(formula):
        return scores(table(5000, 2), "--model", train(table(2000, 1), "--type", "regression", "--formula", formula))[
            "rmse"
        ]

    assert error("y ~ C(strong) + age") * 1.2 < error("y ~ strong + age")
    assert set(shown("model")) == {"strong", "age"}  # a column that is named is what the formula says
    assert error("y ~ C(strong) + age") * 1.01 > error("y ~ .")
    fields = shown("model")
    assert list(fields)[:2] in (["age", "C(strong)"], ["C(strong)", "age"]) and len(fields) == 4
    assert fields["C(age)"][0] < 0.1


def test_the_id_of_a_row_gets_no_levels_although_rows_are_copied():
    frame = three_fields(1000).reset_index(names="row")
    fields = shown(train(pd.concat([frame, frame]).to_csv(index=False), "--type", "logistic", "--formula", "y ~ ."))
    assert "C(strong)" in fields and "row" in fields and "C(row)" not in fields


def test_a_new_id_far_from_the_others_gets_a_usual_prediction():
    frame = three_fields(2000)[["y", "strong"]]
    model = train(frame.to_csv(index=False), "--type", "regression", "--formula", "y ~ .")
    ids = [-59, -(10**9), 118, 10**9, 100]
    low, lowest, high, highest, within = perceptron.Predictor(model).predict([{"strong": each} for each in ids])
    assert (lowest, highest) == (low, high) and low != within != high and 0 < min(low, high) < max(low, high) < 1


@pytest.mark.parametrize("kind", ["logistic", "tron"])
def test_a_category_has_the_effect_of_how_its_levels_differ(kind):
    rng = np.random.default_rng(0)
    is_rare = rng.random(5000) < 0.04
    frame = pd.DataFrame({"kind": np.where(is_rare, "rare", "usual"), "y": 5 * is_rare + rng.normal(size=5000)})
    flags = "--type", kind.replace("logistic", "regression"), "--loss", "squared", "--formula", "y ~ kind"
    assert shown(train(frame.to_csv(index=False), *flags))["kind"][0] == pytest.approx(5 * is_rare.std(), rel=0.05)


@pytest.mark.parametrize(
    ("text", "flags", "c"),
    [
        (libsvm_text(50), "--type logistic", "auto"),
        (libsvm_text(50), "--type lbfgs", "auto"),
        (libsvm_text(50), "--type logistic --l1 1", 1),
        (libsvm_text(50), "--type tron --l2 3", 1),
        (libsvm_text(50), "--type tron --standard-errors", 1),
        (libsvm_text(50), "--type logistic --iter 9", 1),
        (libsvm_text(50), "--type logistic --iter 10", "auto"),
        (libsvm_text(50), "--type logistic --l1 1 --c auto", "auto"),
        (tagged_text(20), "--type crf", 1),
        (tagged_text(20), "--type lbfgs", 1),
        (tagged_text(20), "--type crf --c auto", "auto"),
    ],
    ids=lambda each: str(each)[:36].replace("\n", " "),
)
def test_when_the_penalty_is_learned(text, flags, c):
    model = open_model(train(text, *flags.split()))
    assert (model.options["c"], model.strengths is not None) == (c, c == "auto")
    assert open_model(train(text, "--init", "model", "--iter", 1, model="next")).options["c"] == c


@pytest.mark.parametrize("kind", ["logistic", "tron"])
def test_continuing_learns_about_what_all_the_data_would_teach(kind):
    days, test = [as_vw(three_fields(3000, seed)) for seed in range(4)], as_vw(three_fields(20_000, 9))
    train(days[0], "--type", kind)
    for day in days[1:]:
        train(day, "--init", "model")
    train("".join(days), "--type", kind, model="all")
    assert scores(test, "--model", "model")["log_loss"] < 1.003 * scores(test, "--model", "all")["log_loss"]
    assert list(shown("model")) == list(DEVIATIONS)
    before = shown("model")["strong"][1]
    train("1 |strong 1\n-1 |strong 1\n" * 5, "--init", "model")
    assert shown("model")["strong"][1] == pytest.approx(before, rel=0.05) and list(shown("model"))[1:] == [
        "weak",
        "noise",
    ]


@pytest.mark.parametrize("kind", ["crf", "lbfgs"])
def test_a_tagger_learns_which_template_is_noise(kind):
    rng = np.random.default_rng(0)
    words = rng.integers(40, size=(300, 6))
    tags = np.where(rng.random(words.shape) < 0.85, words % 3, rng.integers(3, size=words.shape))
    sentences = (
        "".join(f"w{w} n{rng.integers(200)} T{t}\n" for w, t in zip(*each, strict=True))
        for each in zip(words, tags, strict=True)
    )
    template = write("template", "U0:%x[0,0]\nU1:%x[0,1]\nB\n")
    fields = shown(train("\n".join(sentences), "--type", kind, "--c", "auto", "--template", template))
    (word,), (noise,) = (
        [figures for name, figures in fields.items() if name.startswith(each)] for each in ("U0", "U1")
    )
    assert noise[1] > 5 * word[1]


@pytest.mark.parametrize(
    "variables",
    [
        {"TYPE": "logistic", "INPUT": "rows.vw", "OPTS": "--c auto"},
        {"TYPE": "logistic", "INPUT": "rows.svm", "OPTS": "--c auto --pairs seen"},
        {"TYPE": "crf", "INPUT": "tagged.txt", "OPTS": "--c auto"},
    ],
    ids=lambda variables: variables["INPUT"],
)
def test_the_bytes_do_not_depend_on_ranges_or_on_stopping_between(variables):
    write("rows.vw", as_vw(three_fields(1500)))
    write("rows.svm", libsvm_text(300, classes=3))
    write("tagged.txt", tagged_text(40))
    runs.train(**variables, SHARD=3, ITER=8, OUTPUT="whole", WORK="own")
    for rounds in 3, 8:
        runs.train(**variables, SHARD=3, ITER=rounds, env=runs.divided(1e-5))
    assert runs.model() == runs.model("whole") and any(open_model("whole").strengths.effects)
