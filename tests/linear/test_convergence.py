"""Mixing on data that is hard for it, with a fixed C."""

import numpy as np
import pytest
from scipy import sparse

import perceptron
from perceptron.core.records import replace
from perceptron.executors.memory.prepared import InMemory
from perceptron.learners.logistic import pace
from perceptron.learning.learner import new_learner
from tests.linear.test_logistic import Objective, dealt, wide_text
from tests.support import libsvm_text


def crossed_log_normal(rng):
    columns = np.exp(0.9 * rng.normal(size=(3000, 1)) + 0.4 * rng.normal(size=(3000, 12)))
    X = np.column_stack([columns, *(columns[:, i] * columns[:, j] for i in range(12) for j in range(i))])
    return (X - X.mean(axis=0)) / X.std(axis=0), columns @ rng.normal(size=12) + rng.normal(size=3000), "squared", 1


def large_counts(rng):
    X = rng.normal(size=(3000, 1)) + 0.3 * rng.normal(size=(3000, 8))
    return X, rng.poisson(np.exp(7 + X @ rng.normal(0, 0.4, 8))).astype(float), "poisson", 1


def unscaled_and_sorted(rng):
    X = (100 + rng.normal(size=(3000, 1)) + rng.normal(size=(3000, 10))) * 10.0 ** rng.integers(-2, 4, 10)
    y = ((X / X.std(axis=0) - (X / X.std(axis=0)).mean(axis=0)) @ rng.normal(size=10) > rng.logistic(size=3000)) * 1.0
    return X[np.argsort(y)], np.sort(y), "logistic", 1


def ids_and_a_large_c(rng):
    levels = rng.zipf(1.3, (6000, 5)) % 300 + np.arange(0, 1500, 300)
    X = sparse.csr_array((np.ones(levels.size), levels.ravel(), np.arange(0, levels.size + 1, 5)), (6000, 1500))
    return X, (X @ rng.normal(0, 0.5, 1500) > rng.logistic(size=6000)) * 1.0, "logistic", 100


def objective(X, y, loss, c, **settings):
    if loss == "logistic":
        fitted = perceptron.LogisticRegression(C=c, n_jobs=1, **settings).fit(X, y)
    else:
        fitted = perceptron.LinearRegression(loss=loss, C=c, n_jobs=1, **settings).fit(X, y)
    weights = np.ravel(fitted.coef_).astype(float)
    scores = X @ weights + np.ravel(fitted.intercept_)
    if loss == "poisson":
        losses = np.exp(scores) - y + y * (np.log(y.clip(1)) - scores)
    else:
        losses = np.logaddexp(0, scores) - y * scores if loss == "logistic" else (scores - y) ** 2 / 2
    return weights @ weights / 2 + c * losses.sum()


@pytest.mark.parametrize(("shards", "most_gap"), [(1, 0.01), (10, 0.01), (100, 0.03)])
@pytest.mark.parametrize("data", [crossed_log_normal, large_counts, unscaled_and_sorted, ids_and_a_large_c])
def test_ten_rounds_come_near_the_minimum(data, shards, most_gap):
    problem = data(np.random.default_rng(0))
    least = objective(*problem, solver="tron", tol=1e-9)
    assert -1e-4 < objective(*problem, n_shards=shards) / least - 1 < most_gap


@pytest.mark.parametrize("options", [{}, {"l1": 0.5}, {"pairs": "seen"}], ids=str)
@pytest.mark.parametrize("text", [wide_text(300), libsvm_text(300, classes=3)], ids=["wide", "three labels"])
def test_a_round_that_raises_the_objective_is_undone(monkeypatch, text, options):
    monkeypatch.setattr(pace, "_OVERSHOOT", 9)
    monkeypatch.setattr(pace, "_LATER_WITH_BLOCK", replace(pace._LATER_WITH_BLOCK, overshoot=9, fresh_share=9))
    monkeypatch.setattr(pace, "_MOST_STRETCH", 99)
    learner, states = new_learner("logistic", {"c": 1.0} | options, 0, "adaptive"), []
    model = InMemory(learner, *dealt(text, 4), 20, on_round=states.append).train()
    objectives = [state.training.objective for state in states if state.round]
    assert any(state.training.rose for state in states)
    assert objectives == sorted(objectives, reverse=True) and objectives[-1] < 0.9 * objectives[0]
    if "l1" not in options:
        assert Objective(text).of(model) == pytest.approx(objectives[-1], rel=1e-5)
