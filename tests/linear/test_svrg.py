"""The epoch and the mix of logistic regression, each beside a twin in dense NumPy."""

import numpy as np
import pytest
from scipy.special import expit, logsumexp, softmax

from perceptron.core.kernels.sorted_keys import MISSING
from perceptron.core.records import replace
from perceptron.learners.logistic.kernels.svrg import Epoch, Round, row_order
from perceptron.learners.logistic.pace import Pace
from perceptron.linear.kernels.addresses import width_for
from perceptron.linear.kernels.losses import BinaryLogisticLoss, MultinomialLoss
from perceptron.linear.kernels.penalty import Penalty
from tests.kernel_shards import as_shard

COLUMNS = ("weight", "anchor", "gradient", "curvature")
SHARDS = 4
WITH_MOMENTUM = Pace(damping=1.5, base=2, momentum=0.8, overshoot=1.25, has_block=False, curvature_kept=0.3)
WITH_BLOCK = Pace(damping=3, base=0.9, overshoot=1.15, fresh_share=0.2, crowding=0.01)
MODEL_ROWS, FEATURES, EXAMPLES = 20, 12, 30


def random_state(rng, labels):
    shape = MODEL_ROWS, width_for(labels)
    state = {name: rng.normal(size=shape) for name in COLUMNS} | {"curvature": rng.exponential(size=shape)}
    state["counts"] = rng.choice([0, 2, 3, 40, 100], MODEL_ROWS)
    state["strengths"] = rng.uniform(0.5, 3, MODEL_ROWS)
    places = np.where(np.arange(MODEL_ROWS) % 4, MISSING, np.arange(MODEL_ROWS) // 4).astype("I")
    return {name: column.astype("f") for name, column in state.items()} | {"places": places}


def random_shard(rng, labels, valued, weighted):
    """The arrays for `as_shard`. Feature 0 is the bias, which no row lists, and one feature is not in the model."""
    features = [rng.choice(np.arange(1, FEATURES), rng.integers(6), replace=False) for _ in range(EXAMPLES)]
    shard = {"offsets": np.cumsum([0, *map(len, features)]), "features": np.concatenate(features)}
    shard |= {"labels": rng.integers(labels, size=EXAMPLES), "label_map": rng.permutation(labels)}
    shard |= {"ids": rng.permutation(FEATURES), "rows": np.sort(rng.choice(MODEL_ROWS, FEATURES, replace=False))}
    shard["rows"][rng.integers(FEATURES)] = MISSING
    shard = {name: array.astype("I") for name, array in shard.items()}
    shard["counts"] = np.maximum(np.bincount(shard["features"], minlength=FEATURES), 1)[shard["ids"]].astype("f")
    if valued:
        shard["values"] = rng.normal(size=len(shard["features"])).astype("f")
    if weighted:
        shard["weights"] = rng.choice([0, 0.5, 3], EXAMPLES).astype("f")
    return shard


def round_of(state, labels, pace=WITH_MOMENTUM):
    columns, penalty = (
        [state[name].ravel().data for name in COLUMNS],
        Penalty(0, 1, state["strengths"], width_for(labels)),
    )
    places = state["places"] if pace.has_block else None
    return Round(*columns, state["counts"], places, penalty, SHARDS, 1, pace.field_values())


def loss_for(costs):
    return BinaryLogisticLoss(costs) if len(costs) == 2 else MultinomialLoss(costs)


def probabilities(margins):
    return expit(margins) if len(margins) == 1 else softmax(margins)


def plain_residuals(margins, sensitivities, targets):
    """Newton's method with the whole Jacobian, from the kernel's first guess and with its stopping rule."""
    binary = len(margins) == 1
    side = np.sign(margins - sensitivities * (0.5 - targets))

    def on_right_side(guess):
        return side * np.maximum(side * guess, 0) if binary else guess

    guess = on_right_side(margins)
    while True:
        p = probabilities(guess)
        hessian = np.diag(p) - np.outer(p, p)
        residuals = np.linalg.solve(np.eye(len(p)) + hessian * sensitivities, p - targets + hessian @ (margins - guess))
        move = margins - sensitivities * residuals - guess
        size = abs(move[0]) if binary else np.ptp(move)
        if size < 0.3:
            return residuals
        guess = on_right_side(guess + move * (1 if binary else np.log1p(size) / size))


def plain_steps_and_starts(state, curvature, pace):
    counts, strengths = np.maximum(state["counts"], 1)[:, None], state["strengths"][:, None]
    moves = ((state["counts"] > 0) & ~(pace.has_block & (state["places"] != MISSING)))[:, None]
    shards_with = np.minimum(counts, SHARDS)
    damped = moves * pace.damping * curvature * (shards_with / counts) ** (1 / 4 if pace.has_block else 1 / 2)
    starts = state["weight"] + pace.momentum * damped / (8 * strengths + damped) * (state["weight"] - state["anchor"])
    return moves * shards_with / ((pace.base + 1) * strengths + damped), starts


def dense_matrix(shard, bias):
    """Its columns are the model's rows."""
    local = np.zeros((EXAMPLES, FEATURES))
    local[np.repeat(np.arange(EXAMPLES), np.diff(shard["offsets"])), shard["features"]] = shard.get("values", 1)
    local[:, 0] = bias
    known = shard["rows"] != MISSING
    matrix = np.zeros((EXAMPLES, MODEL_ROWS))
    matrix[:, shard["rows"][known]] = local[:, shard["ids"][known]]
    return matrix


def plain_epoch(state, shard, costs, bias, pace, order, first):
    """({(row, k): (moved, gradient, curvature)}, loss)"""
    matrix, lengths, known = dense_matrix(shard, bias), np.diff(shard["offsets"]), shard["rows"] != MISSING
    anchored, strengths = pace.is_anchored, state["strengths"][:, None]
    labels = shard["label_map"][shard["labels"]]
    row_costs, scales = costs[labels] * shard.get("weights", 1), np.sqrt((lengths + 1) / 30)
    binary, counts = len(costs) == 2, state["counts"][:, None]
    estimate = (row_costs * scales) @ matrix**2 / np.maximum((matrix != 0).sum(0), 1) / (4 if binary else len(costs))
    steps, starts = plain_steps_and_starts(state, estimate[:, None] * counts if first else state["curvature"], pace)
    anchor = np.where(counts > 0, state["anchor"], state["weight"])
    current, gradient, curvature, loss = starts.copy(), np.zeros(starts.shape), np.zeros(starts.shape), 0
    for i in order:
        x, cost, truth = matrix[i], row_costs[i], np.eye(len(costs))[labels[i], int(binary) :]
        current -= (
            (x != 0)[:, None] * steps / np.maximum(counts, 1) * (anchored * state["gradient"] + strengths * current)
        )
        targets = probabilities(x @ anchor) if anchored else truth
        current -= steps * cost * np.outer(x, plain_residuals(x @ current, cost * x**2 @ steps, targets))
        margins = x @ state["weight"]
        p = probabilities(margins)
        gradient += cost * np.outer(x, p - truth)
        curvature += cost * scales[i] * np.outer(x**2, p * (1 - p) + (p - truth) ** 2)
        loss += cost * (logsumexp([0, *margins] if binary else margins) - margins @ truth)
    changes = np.stack([current - starts, gradient, curvature], axis=-1)
    trained = [int(row) for row in shard["rows"][known] if counts[row]]
    return {(row, k): changes[row, k] for row in trained for k in range(changes.shape[1])}, loss


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("labels", [2, 3, 7])
@pytest.mark.parametrize(("anchored", "first"), [(False, True), (False, False), (True, False)])
def test_epoch_agrees_with_plain_python(seed, labels, anchored, first):
    pace = replace(WITH_BLOCK if seed in (0, 3) else WITH_MOMENTUM, is_anchored=anchored)
    rng = np.random.default_rng([seed, labels])
    state, shard = random_state(rng, labels), random_shard(rng, labels, valued=seed in (1, 3), weighted=seed in (2, 3))
    costs, order = rng.uniform(0.2, 5, labels), rng.permutation(EXAMPLES).astype("I")
    epoch = Epoch(round_of(state, labels, pace), as_shard(shard), loss_for(costs), 0.5)
    rows, changes, sums = epoch.run(order, first)
    expected, expected_loss = plain_epoch(state, shard, costs, 0.5, pace, order, first)
    assert [(row, k) for row in rows for k in range(width_for(labels))] == list(expected)
    np.testing.assert_allclose(np.reshape(changes, (-1, 3)), list(expected.values()), rtol=1e-4, atol=1e-4)
    assert sums["loss"] == pytest.approx(expected_loss, rel=1e-6)


@pytest.mark.parametrize("labels", [2, 4])
@pytest.mark.parametrize("value", [1, 1e2, 1e4, 1e8])
def test_an_undamped_step_does_not_overshoot_at_any_scale(labels, value):
    state = {name: np.zeros((2, width_for(labels)), "f") for name in COLUMNS} | {"counts": np.array([0, 1], "f")}
    shard = {"offsets": [0, 1], "features": [1], "labels": [0], "label_map": [1], "ids": [0, 1], "rows": [0, 1]}
    shard = {name: np.array(items, "I") for name, items in shard.items()}
    shard |= {"values": np.array([value], "f"), "counts": np.ones(2, "f")}
    pace = replace(WITH_MOMENTUM, damping=0, is_anchored=False)
    epoch = Epoch(
        round_of(state | {"strengths": np.ones(2, "f")}, labels, pace), as_shard(shard), loss_for(np.ones(labels)), 0
    )
    _, changes, _ = epoch.run(row_order(1, 0), False)
    moved = np.asarray(changes, float)[::3]
    truth = np.eye(labels)[1, int(labels == 2) :]
    np.testing.assert_allclose(moved, value / 3 * (truth - probabilities(value * moved)), rtol=0.3)


@pytest.mark.parametrize("labels", [2, 3])
@pytest.mark.parametrize("pace", [WITH_MOMENTUM, replace(WITH_MOMENTUM, is_uniform=True), WITH_BLOCK])
def test_mix_agrees_with_plain_python(labels, pace):
    rng = np.random.default_rng(labels)
    state = random_state(rng, labels)
    rows, width = np.flatnonzero(state["counts"]), width_for(labels)
    moved, gradient, curvature = changes = rng.exponential(size=(3, len(rows), width)).astype("f")
    columns = round_of(state, labels, pace).mix(rows.astype("I"), changes.transpose(1, 2, 0).ravel())

    expected = {"weight": plain_steps_and_starts(state, state["curvature"], pace)[1]}
    expected |= {name: np.zeros((MODEL_ROWS, width)) for name in ("gradient", "curvature")}
    curvature = np.maximum(curvature, pace.curvature_kept * state["curvature"][rows])
    counts, strengths = state["counts"][rows, None], state["strengths"][rows, None]
    move = pace.overshoot * moved / (SHARDS if pace.is_uniform else np.minimum(counts, SHARDS))
    if pace.has_block:
        spread = np.minimum(counts, SHARDS) ** (1 / 8)
        newton = (gradient + strengths * state["weight"][rows]) / (strengths + (2 + pace.crowding * counts) * curvature)
        move = (move / spread - pace.fresh_share * spread * newton) * (state["places"][rows, None] == MISSING)
    expected["weight"][rows] += move
    expected["gradient"][rows] = gradient
    expected["curvature"][rows] = curvature
    for column, expected_column in zip(columns, expected.values(), strict=True):
        np.testing.assert_allclose(column, expected_column.ravel(), atol=1e-5)


def test_a_loss_must_have_the_width_of_the_round():
    rng = np.random.default_rng(0)
    shard = as_shard(random_shard(rng, 3, valued=False, weighted=False))
    with pytest.raises(ValueError, match="differ in width"):
        Epoch(round_of(random_state(rng, 2), 2), shard, MultinomialLoss(np.ones(3)), 1)


@pytest.mark.parametrize("count", [0, 1, 100, 12_289, 200_003])
def test_an_order_has_every_row_once(count):
    assert np.array_equal(np.sort(row_order(count, 1)), np.arange(count))
    assert count < 2 or row_order(count, 1) != row_order(count, 2)
