"""Logistic regression with weights only for the pairs of a feature and a label that are seen together."""

import resource

import numpy as np
import pytest
from scipy.optimize import minimize

from perceptron.core import store
from tests.linear.test_logistic import Objective, fit, predicted, weights_of
from tests.support import ROOT, make_command, run, write


def topics(rows, labels, words_a_label=8, seed=0):
    """Most of a row's words belong to its label, and a few are common to all."""
    rng, lines = np.random.default_rng(seed), []
    for label in rng.integers(labels, size=rows):
        owners = np.where(rng.random(6) < 0.8, label, (label + 1) % labels)
        words = {*(10 + owners * words_a_label + rng.integers(words_a_label, size=6)), *rng.integers(1, 10, size=2)}
        lines.append(f"{label} " + " ".join(f"{word}:{rng.choice([1, 2])}" for word in sorted(words)) + "\n")
    return "".join(lines)


def seen_in(objective):
    """[features, labels]"""
    return (objective.matrix != 0).T @ objective.truth


@pytest.mark.parametrize(("shards", "rounds", "most_gap"), [(1, 10, 0.01), (10, 10, 0.03), (4, 120, 1e-4)])
def test_it_minimises_the_objective_over_the_seen_pairs(shards, rounds, most_gap):
    text = topics(600, 12)
    objective, model = Objective(text), fit(text, shards, rounds, pairs="seen")
    seen = seen_in(objective)
    assert seen.mean() < 0.3
    expected = {(objective.names[row], objective.labels[label]) for row, label in np.argwhere(seen)}
    assert set(weights_of(model)) == expected
    bounds = [(None, None) if is_seen else (0, 0) for is_seen in seen.ravel()]
    least = minimize(objective, np.zeros(seen.size), jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12).fun
    assert -1e-6 < objective.of(model) / least - 1 < most_gap


def test_where_every_pair_is_seen_it_is_the_dense_model():
    rng = np.random.default_rng(0)
    text = "".join(f"{row % 3} 1:{rng.normal(row % 3):.3f} 2:{rng.normal():.3f}\n" for row in range(200))
    seen, dense = (predicted(fit(text, 2, 80, pairs=pairs), text) for pairs in ("seen", "all"))
    assert seen == pytest.approx(dense, abs=1e-4)


def test_continuing_gives_the_bytes_of_an_unbroken_run():
    text = topics(200, 6)
    continued = fit(text, 3, 3, init=fit(text, 3, 2, pairs="seen"))
    assert store.to_bytes(continued) == store.to_bytes(fit(text, 3, 5, pairs="seen"))


def test_new_data_keeps_the_old_pairs_and_shards_may_be_empty():
    old = fit(topics(100, 4), pairs="seen")
    new = fit(topics(5, 4, words_a_label=20, seed=1), shards=8, init=old, bias=0)
    assert set(weights_of(old)) < set(weights_of(new))


def limited_memory():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))


@pytest.fixture
def many_labels(in_own_folder):
    """A weight for every pair would take 2 GB to train."""
    return write("rows.svm", topics(4000, 1500, words_a_label=40))


@pytest.mark.long
def test_very_many_pairs_are_sparse_by_default_and_say_so(many_labels):
    command = ROOT / "bin" / "train-mp", "--type", "logistic", "--input", many_labels, "--output", "model"
    assert "only the pairs that are seen together" in run(*command, preexec_fn=limited_memory).stderr


@pytest.mark.parametrize(
    ("variables", "remedy"),
    [({"TYPE": "logistic", "OPTS": "--pairs all"}, "give --pairs seen"), ({"TYPE": "tron"}, "use TYPE=logistic")],
)
def test_a_run_that_cannot_fit_is_refused_after_the_schema(many_labels, variables, remedy):
    done = run(*make_command(INPUT=many_labels, SHARD=1, **variables), preexec_fn=limited_memory, status=2)
    assert " GB of memory in one process, and there is 1.1 GB here" in done.stderr and remedy in done.stderr
    assert "4,000 rows" in done.stdout and "round" not in done.stdout
