"""Each kind of model gives the same answers when exported."""

import json
from pathlib import Path

import numpy as np
import pytest

from perceptron import Predictor
from tests.cli.tools import call, predict, train
from tests.export.engines import by_all, by_onnx, by_sql, csv_text, session_of


def table(seed, rows=300):
    rng = np.random.default_rng(seed)
    x, level = (1000 + rng.normal(size=rows)).round(2), rng.integers(0, 40 + seed, rows)
    columns = {"x": x.tolist(), "z": rng.exponential(size=rows).round(2).tolist(), "c": [f"l{each}" for each in level]}
    columns = {name: [None if rng.random() < 0.1 else cell for cell in cells] for name, cells in columns.items()}
    return columns, x - 1000 + np.sin(level) + rng.normal(0, 0.3, rows)


def trained(label, formula, *flags):
    columns, signal = table(0)
    return train(csv_text({"y": [label(each) for each in signal]} | columns), "--formula", formula, *flags)


def scores_of(model, text, *flags):
    lines = predict(model, text, "--scores", *flags).splitlines()[1:]
    return pytest.approx(np.array([line.split("\t")[1:] for line in lines], float), rel=1e-5, abs=1e-5)


def three(signal):
    return "it's low" if signal < -0.5 else "mid" if signal < 0.5 else "high"


NEW = table(5, 60)[0]


@pytest.mark.parametrize(("learner", "label"), [("logistic", three), ("mp", three), ("mp", lambda signal: signal > 0)])
def test_labels(learner, label):
    model = trained(label, "y ~ s(x) + c*z", "--type", learner)
    answers, expected = by_all(model, NEW), predict(model, csv_text(NEW)).splitlines()
    assert answers["sqlite"] == answers["duckdb"] == expected and len(set(expected)) > 1
    if learner == "mp":
        assert answers["onnxruntime"] == expected
    else:
        assert by_onnx(model, NEW) == scores_of(model, csv_text(NEW))
        assert json.loads(session_of(model).get_modelmeta().custom_metadata_map["labels"]) == [
            "high",
            "it's low",
            "mid",
        ]


def test_several_labels():
    model = trained(
        lambda signal: "a " * int(signal > 0) + "b" * int(signal < 1), "labels(y) ~ .", "--type", "logistic"
    )
    query, expected = call("dump-mp", "--model", model, "--sql").stdout, scores_of(model, csv_text(NEW))
    assert by_onnx(model, NEW) == expected
    assert np.array(by_sql("sqlite", query, NEW)) == expected and np.array(by_sql("duckdb", query, NEW)) == expected


def test_a_machine_with_pairs_of_curves_and_a_large_mean():
    model = trained(
        lambda signal: 1e9 + signal**2, "y ~ s(x, 4) + z + c", "--type", "fm", "--loss", "squared", "--iter", 10
    )
    assert "(factor 8)" in call("dump-mp", "--model", model).stdout
    for engine, answers in by_all(model, NEW).items():
        assert answers == pytest.approx(
            Predictor(model).predict([dict(zip(NEW, row, strict=True)) for row in zip(*NEW.values(), strict=True)]),
            abs=1e-4,
            rel=0,
        ), engine


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("formula", ["y ~ .", "y ~ log1p(z) + cut(x, 6) + C(z)"])
def test_forests_of_tables(formula):
    model = trained(three, formula, "--type", "forest", "--trees", 20)
    assert by_onnx(model, NEW) == scores_of(model, csv_text(NEW))
    model = trained(float, formula, "--type", "forest", "--trees", 20, "--loss", "squared")
    assert by_onnx(model, NEW) == pytest.approx(np.array(predict(model, csv_text(NEW)).split(), float), abs=1e-5)


def test_a_forest_that_splits_few_levels_again_and_again():
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 12, (2, 3000))
    columns = {"a": [f"a{each}" for each in a], "b": [f"b{each}" for each in b]}
    labels = rng.random(3000) < (rng.random((12, 12)) ** 4)[a, b]
    model = train(csv_text({"y": labels.tolist()} | columns), "--type", "forest", "--trees", 50, "--formula", "y ~ .")
    assert by_onnx(model, columns) == scores_of(model, csv_text(columns))


def check_parts(model, feed, *input_flags):
    def said(part, *flags):
        return call("predict-mp", "--model", model, "--part", part, *input_flags, *flags).stdout.splitlines()

    assert by_onnx(model, feed, "--part", "kmeans").tolist() == list(map(int, said("kmeans")))
    memberships = np.array([line.split("\t")[1:] for line in said("fuzzy", "--scores")[1:]], float)
    assert by_onnx(model, feed, "--part", "fuzzy") == pytest.approx(memberships, abs=1e-5)
    coordinates = np.array([line.split() for line in said("pca") if not line.startswith("pc")], float)
    assert by_onnx(model, feed, "--part", "pca") == pytest.approx(coordinates, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("flags", [[], ["--scale"]])
def test_clusters_and_components(flags):
    learner = "--type", "kmeans+fuzzy+pca", "--k", 3, *flags
    Path("new.csv").write_text(csv_text(NEW))
    check_parts(trained(float, "~ . - y", *learner), NEW, "--input", "new.csv")

    array = 100 + np.random.default_rng(0).normal(size=(50, 2, 3))
    array[:, 0, 1] = array[::7, 1, 1] = np.nan
    np.save("array.npy", array)
    call("train-mp", "--input", "array.npy", "--output", "model", *learner)
    check_parts("model", {"input": array}, "--input", "array.npy")


@pytest.mark.parametrize("flags", [["logistic"], ["fm", "--iter", 10], ["forest", "--trees", 10]], ids=str)
def test_numeric_rows(flags):
    rng = np.random.default_rng(0)
    X = (1 + rng.normal(size=(300, 9))).round(2) * (rng.random((300, 9)) < [0, 1, 0.95, 0.5, 0.5, 0, 0.1, 1, 0.3])
    text = "".join(
        f"{int(x[1] * x[2] > x[3])} " + " ".join(f"{at}:{x[at]}" for at in np.flatnonzero(x)) + "\n" for x in X
    )
    model = train(text, "--type", *flags)
    assert by_onnx(model, {"input": X + np.eye(300, 9)[:, [0]] * np.eye(9)[0]}) == scores_of(model, text)
