"""What must not change a model: rows of weight 0, the units of a column, and a few more rows."""

import numpy as np
import pandas as pd
import pytest

from tests.cli.tools import predict, scores, train

TERMS = "x + z + a + a:x + cut(z, 3)"
PLAIN_TERMS = "x + z + a"
LEARNERS = {
    "mp": ("kind", []),
    "logistic": ("kind", []),
    "tron": ("kind", []),
    "lbfgs": ("kind", ["--l1", 0.5]),
    "forest": ("kind", ["--trees", 10]),
    "regression": ("size", []),
    "kmeans": ("", ["--k", 3]),
    "fuzzy": ("", ["--k", 3]),
    "pca": ("", ["--k", 2]),
}
each_seed = pytest.mark.parametrize("seed", range(3))


def generated_table(seed, rows=120):
    rng = np.random.default_rng(seed)
    x, z, a = *rng.normal(size=(2, rows)), rng.integers(3, size=rows)
    size = x - z + a * x + rng.normal(size=rows)
    columns = {"x": x + 4, "z": z, "a": np.array(["p", "q", "r"])[a], "w": rng.choice([0.5, 1, 3], rows)}
    return pd.DataFrame(columns | {"size": size, "kind": np.where(size > 0, "big", "small")}).round(3)


def trained(frame, kind, *flags, terms=None, model="model"):
    label, own_flags = LEARNERS[kind]
    takes_crosses = label and kind != "forest"
    formula = f"{label} ~ {terms or (TERMS if takes_crosses else PLAIN_TERMS)}"
    return train(frame.to_csv(index=False), "--type", kind, "--formula", formula, *own_flags, *flags, model=model)


def numbers_predicted(model, kind, frame):
    text = predict(model, frame.to_csv(index=False), *([] if kind == "regression" else ["--scores"]))
    return [float(line.split()[-1]) for line in text.splitlines()[-len(frame) :]]


@each_seed
@pytest.mark.parametrize("kind", LEARNERS)
def test_a_row_of_weight_0_is_no_row(kind, seed):
    frame, test = generated_table(seed), generated_table(seed + 100)
    outliers = generated_table(seed + 200, 30).assign(w=0, x=1e6, a="other", kind="third", size=-1e9)
    mixed = pd.concat([frame, outliers]).sort_index(kind="stable")
    without, with_them = (
        numbers_predicted(trained(each, kind, "--weight", "w"), kind, test) for each in (frame, mixed)
    )
    assert with_them == without


@each_seed
@pytest.mark.parametrize(
    ("kind", "flags", "tolerance"),
    [
        ("pca", [], 2e-3),
        ("tron", ["--c", 1], 2e-3),
        ("regression", ["--c", 1, "--iter", 200], 2e-3),
        # Learning the penalty ends when little is left to gain, which is not at just the same strengths.
        ("tron", [], 0.01),
        ("regression", [], 0.01),
    ],
)
def test_a_row_of_weight_2_is_two_rows(kind, flags, tolerance, seed):
    frame, test = generated_table(seed), generated_table(seed + 100)
    frame["w"] = np.where(frame.x > 4.5, 2, 1)
    weighted = numbers_predicted(trained(frame, kind, "--weight", "w", *flags), kind, test)
    repeated = numbers_predicted(trained(pd.concat([frame, frame[frame.w == 2]]), kind, *flags), kind, test)
    assert weighted == pytest.approx(repeated, abs=tolerance)


@each_seed
@pytest.mark.parametrize("terms", [TERMS, "x:z", "a:x - 1", "x + z - 1"])
@pytest.mark.parametrize("kind", ["mp", "logistic", "tron", "regression"])
def test_the_units_of_a_column_change_no_prediction(kind, terms, seed):
    frame, test = generated_table(seed), generated_table(seed + 100)
    factors = 10.0 ** np.random.default_rng(seed).integers(-6, 7, 2)

    def in_other_units(table):
        return table.assign(x=table.x * factors[0], z=table.z * factors[1])

    expected = numbers_predicted(trained(frame, kind, terms=terms), kind, test)
    found = numbers_predicted(trained(in_other_units(frame), kind, terms=terms), kind, in_other_units(test))
    assert found == pytest.approx(expected, rel=1e-3, abs=1e-3)


@each_seed
@pytest.mark.parametrize("kind", ["kmeans", "fuzzy", "pca"])
def test_nor_do_they_with_scaled_columns(kind, seed):
    frame = generated_table(seed)
    frame["x"] += 30 * (frame.a == "q")
    frame["z"] += 30 * (frame.a == "r")

    def transformed(table):
        text = predict(trained(table, kind, "--scale", terms="x + z"), table.to_csv(index=False), "--scores")
        return np.sort(
            [list(map(float, line.split()[-2 if kind == "pca" else -3 :])) for line in text.splitlines()[1:]]
        )

    assert transformed(frame.assign(x=frame.x * 1000 + 5000)) == pytest.approx(transformed(frame), abs=2e-3)


@each_seed
@pytest.mark.parametrize("kind", ["mp", "logistic", "tron", "lbfgs", "regression"])
def test_continuing_on_a_few_one_sided_rows_does_no_harm(kind, seed):
    test = generated_table(seed + 100, 2000).to_csv(index=False)
    few = generated_table(seed + 200).nlargest(5, "x")
    trained(generated_table(seed, 1500), kind, model="old")
    train(few.to_csv(index=False), "--init", "old")
    before, after = (scores(test, "--model", model) for model in ("old", "model"))
    if kind == "mp":
        assert after["accuracy"] > before["accuracy"] - 0.01
    else:
        loss = "rmse" if kind == "regression" else "log_loss"
        assert after[loss] < 1.01 * before[loss]
