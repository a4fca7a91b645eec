"""The learned penalty on dense columns that say much the same, as those of an embedding do."""

import numpy as np
import pytest

import perceptron
from perceptron.linear.kernels.sketch import eigenvalues, trace
from perceptron.linear.overlap import SketchPlan
from perceptron.models.files import open_model

SOLVERS = "mixing", "tron", "lbfgs"


def embedding(rows, columns, mean, seed=0):
    """The rows, whose k-th direction has the variance 1 / k, and a score for each that has a variance of 1."""
    rng = np.random.default_rng(seed)
    turn, sizes = np.linalg.qr(rng.normal(size=(columns, columns)))[0], np.arange(1, columns + 1) ** -0.5
    hidden, weights = rng.normal(size=(rows, columns)), rng.normal(size=columns) * sizes
    return hidden * sizes @ turn + mean * turn[5], hidden @ weights / np.linalg.norm(weights)


def true_count(X, strength):
    squares = np.linalg.svd(X - X.mean(axis=0), compute_uv=False) ** 2
    return (squares / (squares + strength)).sum()


@pytest.mark.parametrize("rank", [1, 10, 100])
def test_the_eigenvalues_are_those_of_the_centred_rows(rank):
    rng = np.random.default_rng(rank)
    slots = rng.normal(size=(200, rank)) @ rng.normal(size=(rank, 32)) + rng.normal(size=32)
    rows = np.column_stack([slots, np.ones(200)])
    sketch = (rows.T @ rows)[np.tril_indices(33)]
    expected = np.linalg.eigvalsh(np.cov(slots.T) * 199)
    np.testing.assert_allclose(sorted(eigenvalues(sketch)), expected, atol=1e-9 * expected[-1])
    assert trace(sketch) == pytest.approx(np.square(slots).sum())


@pytest.mark.parametrize("strength", [1e4, 300, 30, 3])
def test_a_sketch_tells_the_count_of_effective_weights(strength):
    X, _ = embedding(500, 200, 0)
    slots = (X - X.mean(axis=0)) @ np.random.default_rng(1).normal(0, 32**-0.5, (200, 32))
    plan = SketchPlan(row_count=500, column=0, own_slots=[])
    found = plan.effective_weights(list(np.linalg.eigvalsh(slots.T @ slots) / strength), 200)
    assert found == pytest.approx(true_count(X, strength), rel=0.25)


def test_with_few_columns_the_model_has_the_true_count_of_effective_weights():
    X, scores = embedding(100, 20, 10)
    y = scores + np.random.default_rng(1).normal(0, 2, 100)
    perceptron.LinearRegression(solver="tron").fit(X, y).save("model")
    strengths = open_model("model").strengths
    assert strengths.effective_weights[0] == pytest.approx(true_count(X, strengths.strengths[0]), rel=0.1)


@pytest.mark.long
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("rows", "columns", "mean"), [(150, 40, 20), (100, 300, 5), (300, 200, 0)])
def test_it_is_about_as_good_as_the_best_ridge_regression(solver, rows, columns, mean):
    X, scores = embedding(rows + 2000, columns, mean)
    y = scores + np.random.default_rng(1).normal(0, 0.7, len(X))

    def error(**settings):
        model = perceptron.LinearRegression(n_jobs=1, **settings).fit(X[:rows], y[:rows])
        return np.square(model.predict(X[rows:]) - y[rows:]).mean()

    best = min(error(solver="tron", C=c) for c in np.geomspace(0.01, 10, 7))
    assert error(solver=solver) < 1.05 * best < 0.8 * y.var()


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("labels", [2, 4])
def test_a_constant_added_to_the_columns_changes_little(solver, labels):
    def log_loss(mean):
        X, scores = embedding(2200, 60, mean)
        y = np.digitize(scores + np.random.default_rng(1).normal(0, 0.5, len(X)), [0, 0.7, 1.3][: labels - 1])
        model = perceptron.LogisticRegression(solver=solver, n_jobs=1).fit(X[:200], y[:200])
        return -np.log(model.predict_proba(X[200:])[np.arange(2000), y[200:]]).mean()

    assert log_loss(20) == pytest.approx(log_loss(0), rel=0.04)
