"""The factorisation machine."""

from itertools import combinations
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from perceptron import Predictor
from perceptron.core.records import replace
from perceptron.data.keys import position_of
from perceptron.data.schema import index_in
from perceptron.learners.logistic.factors.kernels.epoch import FactorRound, ScoredRows
from perceptron.models.files import open_trained_model
from tests.cli.tools import call, refusal, scores, train, weights
from tests.make.runs import divided
from tests.support import examples_of, libsvm_text, make, make_command, read_shard, run, write

FORMULA = "y ~ user + item"


def ratings(seed, rows=6000, pairs=1.0, unit=1.0, as_labels=False, users=60):
    """Users and items that each have a weight and two factors. The noise has a deviation of half a unit."""
    hidden, rng = np.random.default_rng(0).normal(size=(2, 200, 3)), np.random.default_rng(seed)
    user, item = rng.integers(0, users, rows), rng.integers(0, 40, rows)
    own, other = hidden[0, user], hidden[1, item]
    y = own[:, 0] + other[:, 0] + pairs * (own[:, 1:] * other[:, 1:]).sum(axis=1) + rng.normal(0, 0.5, rows)
    return pd.DataFrame({"y": y > 0 if as_labels else unit * y, "user": user, "item": item}).to_csv(index=False)


def machine(text, *flags, **named):
    return train(text, "--type", "fm", "--shard", 10, "--formula", FORMULA, *flags, **named)


@pytest.mark.parametrize(("unit", "factors"), [(1e-6, 8), (1, 3), (1e6, 11)])
def test_it_comes_near_the_noise_at_any_scale(unit, factors):
    model = machine(ratings(0, unit=unit), "--loss", "squared", "--factors", factors)
    assert scores(ratings(1, unit=unit), "--model", model)["rmse"] < 0.55 * unit


@pytest.mark.parametrize(("pairs", "most_ratio"), [(0, 1.005), (1, 0.6)])
def test_it_is_far_better_than_a_linear_model_or_else_the_same(pairs, most_ratio):
    text, test = (ratings(seed, pairs=pairs, as_labels=True) for seed in (0, 1))
    linear = scores(test, "--model", train(text, "--type", "logistic", "--shard", 10, "--formula", "y ~ C(.)"))
    assert scores(test, "--model", machine(text))["log_loss"] < most_ratio * linear["log_loss"]


@pytest.mark.parametrize("shift", [0, 1, 50])
def test_dense_features_need_not_be_centred(shift):
    rows = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
    text = "".join(f"{x * z} 1:{x + shift} 2:{z + shift}\n" for x, z in rows)
    assert scores(text, "--model", train(text, "--type", "fm", "--loss", "squared"))["r_squared"] > 0.99


@pytest.mark.parametrize(("width", "share"), [(2, 0.5), (12, 0.5), (4, 0.8)])
def test_it_learns_the_exclusive_or_of_frequent_sparse_features(width, share):
    rows = np.random.default_rng(0).random((4000, width)) < share
    text = "".join(f"{int(x[0] != x[1])} {' '.join(f'{i + 1}:1' for i in np.flatnonzero(x))}\n" for x in rows)
    assert scores(text, "--model", train(text, "--type", "fm", "--shard", 10))["log_loss"] < 0.02


def test_heavy_rows_are_no_more_evidence_of_pairs():
    header, *rows = ratings(0, rows=1500, pairs=0).splitlines()
    model = machine("\n".join([f"{header},w", *(f"{row},1000" for row in rows)]), "--loss", "squared", "--weight", "w")
    assert scores(ratings(1, pairs=0), "--model", model)["rmse"] < 0.53


def test_scores_and_shares_agree_with_a_sum_over_pairs():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 4)).round(2)
    lines = [f"{int(x[0] * x[1] > x[2])} " + " ".join(f"{i + 1}:{value}" for i, value in enumerate(x)) for x in X]
    dumped = weights(model := train("\n".join(lines), "--type", "fm", "--factors", 9))
    factors = np.array([[dumped[name, f"(factor {k})"] for k in range(1, 10)] for name in [*"1234", "(bias)"]])
    centred = np.c_[X - X.sum(axis=0) / (X != 0).sum(axis=0) * (X != 0), np.ones(len(X))]
    pairs = sum(centred[:, i] * centred[:, j] * (factors[i] @ factors[j]) for i, j in combinations(range(5), 2))
    expected = (
        dumped["(bias)", "1"] + dumped["(bias)", "(pairs)"] + X @ [dumped[str(i), "1"] for i in range(1, 5)] + pairs
    )
    assert pairs.std() > 1
    assert Predictor(model).predict_proba(lines)[:, 1] == pytest.approx(1 / (1 + np.exp(-expected)), abs=1e-5)
    assert [each["score"] for each in Predictor(model).explain(lines)] == pytest.approx(abs(expected), abs=1e-4)


@pytest.mark.parametrize("width", [1, 8, 11])
def test_an_epoch_agrees_with_its_twin_in_numpy(width):
    _, shard = read_shard(libsvm_text(40, classes=2))
    assert len(shard.label_names) == 2
    shard = replace(shard, index=index_in(SimpleNamespace(keys=shard.keys, labels=sorted(shard.label_names)), shard))
    rng, count = np.random.default_rng(width), shard.feature_count
    factors, previous, curvature = (rng.uniform(0.1, 0.5, (count, width)).astype("f") for _ in range(3))
    linear, counts, ones = rng.normal(size=count).astype("f"), np.array(shard.counts), np.ones(count, "f")
    counts[position_of("(bias)", shard.keys)] = 40
    state = SimpleNamespace(
        factors=factors.ravel(), previous_factors=previous.ravel(), factor_curvature=curvature.ravel(), counts=counts,
        factor_centre=None, earlier_factor_curvature=None, means=0 * ones, mean_squares=ones,
        factor_fields=np.zeros(count, "I"), factor_count=width, shard_count=1,
    )  # fmt: skip
    scored = ScoredRows(shard, linear, 0, np.ones(2), 0)
    kernel = FactorRound(state, np.full(width, 0.5), 1, 0.7, 0.5)
    rows, values, loss, _, intercept = kernel.epoch(scored, np.arange(40, dtype="I"), -0.3, 0.1)

    start = factors + 0.5 * (factors - previous.astype(float))
    current, variance, summed, expected_loss = start.copy(), 1 / (2 + curvature), np.zeros_like(start), 0
    intercepts = np.full(2, -0.3)
    for (label, _), first, end in zip(examples_of(shard), shard.offsets, shard.offsets[1:], strict=False):
        own = np.argsort(shard.ids)[[0, *shard.features[first:end]]]
        x, y = np.array([1, *shard.values[first:end]])[:, None], label == max(shard.label_names)
        slopes = [x * ((x * each[own]).sum(axis=0) - x * each[own]) for each in (current, start)]
        margins = [
            linear[own[1:]] @ x[1:, 0] + (s * v[own]).sum() / 2 for s, v in zip(slopes, (current, start), strict=True)
        ]
        p = 1 / (1 + np.exp(-(margins := margins + intercepts)))
        bends, step = (p * (1 - p) + (p - y) ** 2) / 2, 0.7 * variance[own]
        doubt = bends[1] * x**2 * ((x**2 * variance[own]).sum(axis=0) - x**2 * variance[own])
        descent = (p[0] - y) / (1 + 2 * bends[0] * (0.1 + (step * slopes[0] ** 2).sum()))
        intercepts[0] -= 0.1 * descent
        current[own] = (current[own] - descent * step * slopes[0]) / (1 + step * (doubt + 2 / counts[own, None]))
        summed[own] += bends[1] * slopes[1] ** 2 + doubt
        expected_loss += np.logaddexp(0, margins[1]) - y * margins[1]
    expected = np.stack([current - start, summed], axis=2)[np.asarray(rows)]
    assert np.reshape(values, expected.shape) == pytest.approx(expected, rel=1e-3, abs=1e-5)
    assert (loss, intercept) == pytest.approx((expected_loss, intercepts[0]), 1e-5)


def test_the_bytes_do_not_depend_on_how_the_work_is_divided():
    write("rows.csv", ratings(0, rows=600))
    job = {"INPUT": "rows.csv", "FORMULA": FORMULA, "TYPE": "fm", "OPTS": "--loss squared", "SHARD": 3, "ITER": 17}
    make(**job, DEV="rows.csv", OUTPUT="plain")
    make("report", **job, DEV="rows.csv", OUTPUT="plain")
    run(*make_command(**job, DEV="rows.csv", OUTPUT="divided", WORK="other"), env=divided())
    make(**job, DEV="rows.csv", OUTPUT="threads", WORK="third", RANKS=1)
    assert Path("plain").read_bytes() == Path("divided").read_bytes() == Path("threads").read_bytes()


def test_going_on_learns_new_users_and_keeps_the_old():
    first = machine(ratings(0, users=30), "--loss", "squared", model="first")
    header, *rows = ratings(1).splitlines(keepends=True)
    later = train(header + "".join(row for row in rows if int(row.split(",")[1]) >= 30), "--init", first, "--shard", 10)
    assert scores(ratings(2), "--model", later)["rmse"] < 0.6 < 1 < scores(ratings(2), "--model", first)["rmse"]


def test_what_needs_a_linear_model_refuses_it():
    model = train("1 1:1 2:1\n0 1:1 3:1\n", "--type", "fm")
    for flags in ["--summary"], ["--liblinear"], ["--compact", "--top", 1, "--output", "small"]:
        assert refusal("dump-mp", "--model", model, *flags)
    assert "cannot be mixed" in refusal("merge-mp", "--output", "mixed", model, model)
    call("dump-mp", "--model", model, "--compact", "--output", "small")
    assert weights("small") == weights(model)
    whole, small = (open_trained_model(each, None) for each in (model, "small"))
    assert whole.history and not (small.history or small.evidence)
    assert "give --loss squared" in refusal(
        "train-mp", "--type", "fm", "--input", write("r", "1 1:1\n2 1:1\n3 1:1\n"), "--output", "m"
    )
