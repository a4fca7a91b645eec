"""A loaded estimator that is fitted again makes the features that its model did."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import perceptron
from tests.cli.tools import train, weights
from tests.support import write


def table(rows=200):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=rows), "b": rng.normal(size=rows), "code": rng.integers(3, size=rows)})
    signal = frame.a * frame.b + (frame.code == 1) + rng.normal(0, 0.3, rows)
    return frame.assign(price=np.exp(signal), good=(signal > 0.3).astype(int), w=rng.integers(1, 5, rows)).round(4)


TABLE = table()


def loaded(formula, flags):
    return perceptron.load(train(TABLE.to_csv(index=False), "--format", "csv", "--formula", formula, *flags.split()))


@pytest.mark.parametrize(
    ("formula", "label", "flags"),
    [
        ("good ~ a:b + C(code)", "good", "--type tron --tol 1e-8"),
        ("good ~ . - price + a:b", "good", "--type tron --tol 1e-8 --weight w --class-weight 1=3"),
        ("price > 1.5 ~ a*b + cut(code, 3)", "price", "--type tron --tol 1e-8 --class-weight balanced"),
        ("log(price) ~ a:b + C(code) + offset(a)", "price", "--type tron --tol 1e-8 --loss squared"),
        ("good ~ a + C(code)", "good", "--type forest --trees 5"),
    ],
)
def test_the_formula_is_kept(formula, label, flags):
    estimator = loaded(formula, flags)
    answer = "predict_proba" if hasattr(estimator, "predict_proba") else "predict"
    expected = getattr(estimator, answer)(TABLE)
    for copy, X in (clone(estimator), TABLE), (estimator, TABLE.drop(columns=label)):
        assert getattr(copy.fit(X, TABLE[label]), answer)(X) == pytest.approx(expected, abs=1e-4)
    estimator.save("again")
    assert perceptron.load("again")._model.input.formula == formula


def test_a_formula_needs_named_columns():
    with pytest.raises(ValueError, match="needs X to be a data frame"):
        loaded("good ~ a:b", "").fit(TABLE[["a", "b"]].to_numpy(), TABLE.good)


def test_components_keep_their_columns_weights_and_scales():
    pca = loaded("good ~ a + price + code", "--type pca --components 2 --scale --weight w")
    assert clone(pca).fit(TABLE).transform(TABLE) == pytest.approx(pca.transform(TABLE), abs=1e-6)


@pytest.mark.parametrize("learner", ["mp", "lbfgs"])
def test_the_templates_are_kept(learner):
    train("a X\nb Y\n\n", "--format", "conll", "--template", write("own", "Uown:%x[0,0]\n"), "--type", learner)
    perceptron.load("model").fit([["c", "d"]], [["X", "Y"]]).save("again")
    assert {feature for feature, _ in weights("again")} == {"Uown:c", "Uown:d"}


def test_a_warm_start_learns_a_correction_and_remembers_the_rest():
    rng = np.random.default_rng(0)
    X = [[f"w{word}" for word in rng.integers(60, size=6)] for _ in range(300)]
    y = [["ABC"[int(word[1:]) % 3] for word in sentence] for sentence in X]
    tagger = perceptron.SequenceTagger(warm_start=True).fit(X, y)
    corrected = [["w1", "new", "w2"], ["new", "w0"]], [["B", "D", "C"], ["D", "A"]]
    assert tagger.fit(*corrected).predict(corrected[0]) == corrected[1]
    assert tagger.score(X, y) > 0.997
