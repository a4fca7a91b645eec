"""Centring and scaling never change which functions a model can be, and an exact fit gives the minimum."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import perceptron
from tests.cli.tools import call, predict, refusal, train
from tests.linear.test_summary import summary
from tests.make import runs
from tests.support import write

EXACT = "--type", "tron", "--loss", "squared", "--l2", 0
X = np.arange(11.0, 21)


def fitted(formula, *flags, **columns):
    return train(pd.DataFrame(columns).to_csv(index=False), *EXACT, "--formula", formula, *flags)


def predicted(**columns):
    return list(map(float, predict("model", pd.DataFrame(columns).to_csv(index=False)).split()))


@pytest.mark.parametrize(("formula", "flags"), [("y ~ x", ["--bias", 0]), ("y ~ x - 1", []), ("y ~ 0 + x", [])])
def test_a_line_through_the_origin(formula, flags):
    fitted(formula, *flags, x=X, y=2 * X)
    assert predicted(x=[15, 0]) == pytest.approx([30, 0])


def test_make_drops_the_intercept_too():
    table = write("table.csv", pd.DataFrame({"x": X, "y": X + 5}).to_csv(index=False))
    runs.train(INPUT=table, FORMULA="y ~ x - 1", TYPE="regression")
    assert predicted(x=[0]) == [0]


def test_a_frame_and_an_array_give_that_line_too():
    for wrap in np.array, pd.DataFrame:
        line = perceptron.LinearRegression(solver="tron", l2=0, bias=0).fit(wrap(X[:, np.newaxis]), 2 * X)
        assert line.predict(wrap([[15.0]])) == pytest.approx([30])


def test_a_cross_without_its_columns():
    price, count = np.random.default_rng(0).integers(10, 20, (2, 30))
    fitted("cost ~ price:count", cost=price * count, price=price, count=count)
    assert predicted(price=[3], count=[7]) == pytest.approx([21], abs=1e-3)
    grade = np.array(["junior", "senior"] * 15)
    fitted("pay ~ grade:hours", pay=count * np.where(grade == "senior", 50, 20), grade=grade, hours=count)
    assert predicted(grade=["junior", "senior"], hours=[15, 15]) == pytest.approx([300, 750], abs=1e-2)


def test_numbers_that_differ_by_rounding_are_a_constant():
    model = fitted("y ~ x + same", x=X, same=[0.3, 0.1 + 0.2] * 5, y=2 * X + [0, 1] * 5)
    assert abs(summary(model).estimate.get("same", 0)) < 1e-6
    assert predicted(x=[15], same=[0.4]) == pytest.approx(predicted(x=[15], same=[0.3]))


@pytest.mark.parametrize("kind", ["tron", "lbfgs", "regression"])
def test_labels_far_from_0_keep_every_digit(kind):
    fitted("y ~ x", "--type", kind, *(["--iter", 100] if kind == "regression" else []), x=X, y=1_700_000_000 + 2 * X)
    assert predicted(x=[15, 16]) == pytest.approx([1_700_000_030, 1_700_000_032], abs=1e-2, rel=0)


def test_columns_that_grow_together():
    a, b, c = np.arange(100) * 10 + np.random.default_rng(0).normal(size=(3, 100))
    estimates = summary(fitted("y ~ a + b + c", a=a, b=b, c=c, y=3 * a - 2 * b + c)).estimate
    assert estimates[["a", "b", "c"]].tolist() == pytest.approx([3, -2, 1], abs=1e-3)


def test_longleys_data():
    data = sm.datasets.longley.load_pandas()
    expected = sm.OLS(data.endog, sm.add_constant(data.exog)).fit().params.rename({"const": "(Intercept)"})
    estimates = summary(fitted("TOTEMP ~ .", **data.data)).estimate
    assert estimates[expected.index].tolist() == pytest.approx(expected.tolist(), rel=1e-3)


def test_the_summary_gives_the_score_of_an_unseen_level():
    estimates = summary(fitted("y ~ a", "--l2", 1, a=["p", "q", "q"] * 4, y=[1, 5, 6] * 4)).estimate
    assert predicted(a=["p", "new"])[1] == pytest.approx(estimates["(Intercept)"] + estimates["a=(unseen)"], abs=1e-4)


def test_rows_of_weight_0_change_neither_a_slope_nor_its_error():
    rng = np.random.default_rng(0)
    x, weights = np.append(rng.normal(size=199), 1e9), np.arange(200) < 50
    y = np.append(2 * x[:199] + rng.normal(size=199), 0)
    found = summary(fitted("y ~ x", "--weight", "w", "--standard-errors", x=x, y=y, w=weights * 1)).loc["x"]
    peer = sm.OLS(y[:50], sm.add_constant(x[:50])).fit()
    assert [found.estimate, found.std_error] == pytest.approx([peer.params[1], peer.bse[1]], rel=1e-4)


@pytest.mark.parametrize("kind", ["tron", "lbfgs"])
def test_a_level_that_separates_the_labels_has_no_estimate(kind):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": ["p", "q", "r"] * 30, "x": rng.normal(size=90), "y": rng.integers(2, size=90)})
    table.loc[table.a == "r", "y"] = 1
    model = train(table.to_csv(index=False), "--type", kind, "--l2", 0, "--standard-errors", "--formula", "y ~ a + x")
    assert "no finite estimate exists for a=r:" in call("dump-mp", "--model", model, "--summary").stderr
    assert summary(model).p[["a=q", "a=r", "x"]].isna().tolist() == [False, True, False]


def test_a_learner_without_an_intercept_to_drop_refuses_that():
    fitted("y ~ x", x=X, y=X > 15)
    words = "--input", "model.txt", "--output", "forest", "--type", "forest", "--formula", "y ~ x - 1"
    assert "drops the intercept" in refusal("train-mp", *words)
