"""s(), I(), and functions of the dot."""

import random

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import BSpline

from perceptron import Predictor, load
from perceptron.data.formats.tables.formula_tokens import has_intercept
from perceptron.data.formats.tables.splines import waves
from tests.cli.tools import refusal, train
from tests.support import examples_of, read_shard, write


def csv(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


@pytest.mark.parametrize("seed", range(6))
def test_a_spline_s_features_are_sums_of_scipy_s_b_splines(seed):
    rng = np.random.default_rng(seed)
    x = (rng.lognormal(size=300) * (rng.random(300) < 0.2 * seed + 0.1)).round(seed % 3)
    reader, shard = read_shard(csv(y=np.arange(300) % 2, x=x), "rows.csv", formula=f"y ~ s(x, {2 + 3 * seed})")
    knots = reader.spec.transforms[0].edges
    assert (knots[0], knots[-1]) == (x.min(), x.max()) and len(knots) <= 3 + 3 * seed
    basis = BSpline.design_matrix(x, [knots[0]] * 3 + knots + [knots[-1]] * 3, 3).toarray()
    coefficients = np.reshape(waves(len(knots)), (len(knots) + 2, -1))
    found = [list(features.values()) for _, features in examples_of(shard)]
    assert np.array(found) == pytest.approx(basis @ coefficients, abs=1e-6)
    # So the squared weights are in proportion to the squared differences of the B-splines' coefficients.
    penalty = np.diff(coefficients, axis=0).T @ np.diff(coefficients, axis=0)
    assert penalty / penalty[0, 0] == pytest.approx(np.eye(len(penalty)), abs=1e-7)


def test_a_very_common_number_leaves_the_others_their_knots():
    x = [0] * 900 + list(range(1, 101))
    reader, _ = read_shard(csv(y=np.arange(1000) % 2, x=x), "rows.csv", formula="y ~ s(x, 10)")
    assert len(reader.spec.transforms[0].edges) >= 9


def test_a_spline_learns_its_smoothness_and_is_level_beyond_its_range():
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(0, 10, (2, 3000))
    text = csv(y=np.sin(x) + rng.normal(0, 0.3, 3000), x=x, noise=noise)
    model = Predictor(train(text, "--type", "regression", "--formula", "y ~ s(.)", "--shard", 10))
    grid = np.linspace(0.2, 9.8, 50)
    assert model.predict([{"x": each, "noise": 5} for each in grid]) == pytest.approx(np.sin(grid), abs=0.1)
    assert np.ptp(model.predict([{"x": 5, "noise": each} for each in grid])) < 0.1
    strengths = load("model").strengths_
    assert strengths["s(noise)"] > 10 * strengths["s(x)"]
    edge, far, missing = model.predict([{"x": each, "noise": 5} for each in (x.max(), 1e12, None)])
    assert far == edge and abs(missing) < 1


def test_a_spline_for_each_level():
    rng = np.random.default_rng(0)
    x, sign = rng.uniform(0, 6, 2000), rng.choice([-1, 1], 2000)
    text = csv(y=sign * np.sin(x), x=x, g=np.where(sign > 0, "up", "down"))
    model = Predictor(train(text, "--type", "tron", "--loss", "squared", "--formula", "y ~ g + g:s(x)"))
    assert model.predict([{"x": 1.57, "g": "up"}, {"x": 1.57, "g": "down"}]) == pytest.approx([1, -1], abs=0.02)


@pytest.mark.parametrize(
    ("terms", "columns"),
    [
        ("s(.)", "s(a) s(b) w"),
        ("log(. - b) + b", "log(a) w b"),
        ("cut(., 2) - a - w", "cut(b,2)"),
        ("s(log(.), 5) + I(a*b)", "s(log(a),5) s(log(b),5) w I(a*b)"),
    ],
)
def test_functions_of_the_dot_leave_words_as_they_are(terms, columns):
    reader, _ = read_shard("y,a,b,w\n0,1,NA,p\n1,2,3.5,q\n0,3,1e2,p\n", "rows.csv", formula=f"y ~ {terms}")
    assert reader.spec.columns == columns.split()


def random_arithmetic(rng, depth):
    if not depth:
        return rng.choice(["a", "b", "c", "2", "1", "0.5", "1e-1"])
    left, right = (random_arithmetic(rng, rng.randrange(depth)) for _ in range(2))
    shapes = [f"{left} {sign} {right}" for sign in "+-*"] + [f"({left}) / c", f"(-a^2 + {left})", f"(b^-c^2 * {left})"]
    return rng.choice([*shapes, f"log(1 + ({left})^2)", f"a**0.5 * {left}"])


@pytest.mark.parametrize("seed", range(20))
def test_arithmetic_agrees_with_python_s(seed):
    text = "a + " + random_arithmetic(random.Random(seed), 4)
    columns = dict(zip("abc", np.random.default_rng(seed).uniform(0.5, 2, (3, 9)), strict=True))
    reader, shard = read_shard(csv(y=np.arange(9) % 2, **columns), "rows.csv", formula=f"y ~ I({text})")
    (offset, scale), values = reader.spec.scaling[0], [sum(each.values()) for _, each in examples_of(shard)]
    expected = eval(text.replace("^", "**"), {"log": np.log}, columns)
    assert offset + scale * np.array(values) == pytest.approx(expected, rel=1e-5, abs=1e-6 * scale)
    assert has_intercept(f"y ~ I({text} - 1)")


def test_arithmetic_on_a_missing_cell_is_missing():
    _, shard = read_shard("y,a,b\n0,1,\n1,2,3\n0,4,3\n", "rows.csv", formula="y ~ I(a / b)")
    assert examples_of(shard)[0][1] == {"I(a/b)=NA": 1}


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ("I(a / b)", "rows.csv:3: I(a/b) has no finite value here"),
        ("I(a + w)", "rows.csv:2: I(a+w) needs a number, and here it is 'p'"),
        ("s(w)", "rows.csv:2: s(w) needs a number"),
        ("I(a > 2)", "I() takes columns and numbers"),
        ("I(2)", "I() needs a column"),
        ("I(a +)", "expected a column"),
        ("log(a + b)", "arithmetic goes in I()"),
        ("s(a):s(b)", "nor can two of text() and s()"),
        ("s(a, 1)", "from 2 to 100"),
    ],
)
def test_faults_are_named(terms, cause):
    rows = write("rows.csv", "y,a,b,w\n0,1,2,p\n1,2,0,q\n")
    assert cause in refusal("train-mp", "--input", rows, "--formula", f"y ~ {terms}", "--output", "m")
