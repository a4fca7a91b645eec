"""A round of the factors: its step on a shard, and the state that follows. `kernels/epoch.pyx` explains the epoch.

The numbers were chosen on held-out parts of training data: ratings, clicks, tables, and generated pairs.
"""

from math import isfinite, sqrt

from perceptron.core.kernels.buffers import array_of, zeros
from perceptron.core.records import U32, replace
from perceptron.data.shard import Shard
from perceptron.learners.logistic.factors.kernels.epoch import FactorRound, ScoredRows
from perceptron.learners.logistic.factors.model import PairIntercept
from perceptron.learners.logistic.factors.state import FactorChange, FactorState, FactorSums
from perceptron.learners.logistic.state import SvrgChange
from perceptron.optimize.kernels.vectors import between

# Before anything is learned, the pairs are expected to give a row's score this variance, in units of the dispersion.
_SCORE_VARIANCE = 1.0
# Long steps soon find the factors' directions. But each shard then drifts its own way, so later steps are short.
_SLOWING, _MOMENTUM = 0.3, 0.8
# Factors that are still growing would pass for useless ones, so their variances are learned only from this age.
_AGE_TO_LEARN_VARIANCES = 14
_LARGEST_FACTOR_A_ROUND = 2.0  # by which a variance changes
_LEAST_SHARE_OF_VARIANCE = 1e-4
# A feature in this share of the rows is centred for its pairs, since the linear model has taken its mean's effect.
_DENSE_SHARE = 0.9
_WILD_LOSS = 1.25  # factors that raise the linear model's loss so many times are halved
_STEADY_SHARE, _STEADY_ROUNDS = 2e-5, 3
_LEAST_DISPERSION = 1e-30


def _pace(state: FactorState) -> float:
    return 1 / (1 + _SLOWING * state.factor_training.age)


def _kernel(state: FactorState) -> FactorRound:
    training = state.factor_training
    return FactorRound(state, array_of("d", training.variances), training.dispersion, _pace(state), _MOMENTUM)


def with_factor_step(linear: SvrgChange, state: FactorState, shard: Shard, order: U32) -> FactorChange:
    """The factors learn what the linear model leaves unexplained."""
    loss, kernel = state.loss, _kernel(state)
    weight = state.anchor if state.training.predicts_with_anchor else state.weight
    costs = array_of("d", [cost / state.cost for cost in loss.costs])
    scored = ScoredRows(shard, weight, loss.bias, costs, loss.label_offset)
    intercept = _start_of(state.factor_training.intercept)
    if state.is_measured:
        intercept_step = _pace(state) / scored.bend if scored.bend and loss.bias else 0
        rows, values, own_loss, variance, intercept = kernel.epoch(scored, order, intercept, intercept_step)
    else:
        (rows, values), own_loss, variance = kernel.measure(scored), scored.loss, 0.0
    learns_variances = state.is_measured and state.factor_training.age >= _AGE_TO_LEARN_VARIANCES
    field_sums = kernel.field_sums(state.shares_of(shard)) if learns_variances else zeros("d", 0)
    sums = FactorSums(
        loss=own_loss,
        linear_loss=scored.loss,
        variance=variance,
        intercept=intercept * scored.cost,
        cost=scored.cost,
        bend=scored.bend,
        copies=scored.cost if state.weights_are_counts else shard.example_count,
    )
    return FactorChange(
        **linear.field_values(), factor_rows=rows, factor_values=values, factor_sums=sums, factor_field_sums=field_sums
    )


def _start_of(intercept: PairIntercept) -> float:
    return intercept.value + _MOMENTUM * (intercept.value - intercept.previous)


def _next_intercept(state: FactorState, sums: FactorSums) -> PairIntercept:
    """The shards' mean, and the pull of older data, each count by their curvature."""
    old = state.factor_training.intercept
    if not (sums.bend and state.loss.bias):
        return old
    pulled = _start_of(old) + _pace(state) * (old.centre - _start_of(old))
    share = sums.bend / (sums.bend + old.earlier_curvature)
    value = share * sums.intercept / sums.cost + (1 - share) * pulled
    return replace(old, value=value, previous=old.value, curvature=sums.bend)


def with_next_factors(state: FactorState, total: FactorChange) -> FactorState:
    if not state.is_measured:
        return _measured(state, total)
    training, sums = state.factor_training, total.factor_sums
    training = replace(training, age=training.age + 1, loss=sums.loss, steady_rounds=0)
    if not (sums.loss <= _WILD_LOSS * sums.linear_loss and isfinite(sums.variance)):
        safe = zeros("f", len(state.factors)) if state.factor_centre is None else state.factor_centre
        halved = between(safe, state.previous_factors, 0.5)
        intercept = (training.intercept.centre + training.intercept.previous) / 2
        training = replace(training, intercept=replace(training.intercept, value=intercept, previous=intercept))
        return replace(state, factors=halved, previous_factors=halved, factor_training=training)

    factors, curvature = _kernel(state).mix(total.factor_rows, total.factor_values)
    training = replace(training, intercept=_next_intercept(state, sums))
    is_remembering = state.factor_centre is not None  # whose variances are those of more data than this
    if not is_remembering:
        training = replace(training, dispersion=_dispersion(state, sums))
    if training.age > _AGE_TO_LEARN_VARIANCES:
        if not is_remembering:
            training = replace(training, variances=_learned_variances(state, total))
        if abs(sums.loss - state.factor_training.loss) <= _STEADY_SHARE * sums.loss:
            training = replace(training, steady_rounds=state.factor_training.steady_rounds + 1)
    return replace(
        state, factors=factors, previous_factors=state.factors, factor_curvature=curvature, factor_training=training
    )


def have_settled(state: FactorState) -> bool:
    return state.factor_training.steady_rounds >= _STEADY_ROUNDS


def _measured(state: FactorState, total: FactorChange) -> FactorState:
    """The first round finds the scales of the features and of the errors. Those of a starting model stay."""
    training = state.factor_training
    training = replace(training, dispersion=training.dispersion or _dispersion(state, total.factor_sums))
    first = _first_variance(replace(state, factor_training=training), total.factor_sums)
    variances = [each or first for each in training.variances]
    state = replace(state, factor_training=replace(training, variances=variances, loss=total.factor_sums.loss))
    partner_bend = max(state.row_length, 1) * total.factor_sums.bend / (state.row_count or 1)
    factors, curvature, means, mean_squares = _kernel(state).measured(
        total.factor_rows, total.factor_values, partner_bend, _DENSE_SHARE * state.row_count
    )
    return replace(
        state,
        factors=factors,
        previous_factors=factors,
        factor_curvature=curvature,
        means=means,
        mean_squares=mean_squares,
        is_measured=True,
    )


def _dispersion(state: FactorState, sums: FactorSums) -> float:
    """For labels, it only allows for the rows' weights."""
    spread = sums.cost if state.loss.name == "logistic" else sums.loss + sums.variance
    return max(spread / (sums.copies or 1), _LEAST_DISPERSION)


def _first_variance(state: FactorState, sums: FactorSums) -> float:
    pairs = max(state.row_length * (state.row_length + 1) / 2, 1)
    unit = state.factor_training.dispersion * sums.copies / sums.cost if sums.cost else 1
    return sqrt(_SCORE_VARIANCE * unit / (pairs * state.factor_count))


def _learned_variances(state: FactorState, total: FactorChange) -> list[float]:
    """Half of MacKay's step, on a logarithmic scale. The old variance counts as one more factor."""
    sums, least = total.factor_field_sums, _LEAST_SHARE_OF_VARIANCE * _first_variance(state, total.factor_sums)
    variances = []
    for old, size, decided in zip(state.factor_training.variances, sums[::2], sums[1::2], strict=True):
        factor = sqrt((size / old + 1) / (decided + 1))
        variances.append(max(old * min(max(factor, 1 / _LARGEST_FACTOR_A_ROUND), _LARGEST_FACTOR_A_ROUND), least))
    return variances
