"""`--c auto` during the rounds of mixing: what the steps add up for `linear/strengths.py`, and what the merge does."""

from perceptron.core.records import replace
from perceptron.data.shard import Shard
from perceptron.learners.logistic.model import SvrgTraining
from perceptron.learners.logistic.state import SvrgChange, SvrgState
from perceptron.linear.fit_sums import RowSums
from perceptron.linear.kernels.fit import with_strengths
from perceptron.linear.kernels.shares import Shares
from perceptron.linear.strengths import NEARLY_SETTLED

_WILD_GAIN = 0.3  # after a round that gains more, the weights say nothing of the penalty
_SETTLED = 0.002  # training ends when neither the weights nor the strengths stand to gain this share of the objective


def with_sums_of_fit(change: SvrgChange, state: SvrgState, shard: Shard, shares: Shares) -> SvrgChange:
    """No curvature is known before the first round, so that learns nothing of the penalty."""
    if not (state.search and state.fields is not None and state.training.age):
        return change
    discount = _discount(state)
    fit = state.fit(state.weight, discount)
    sample_sums = fit.row_sums(shard, state.loss.kernel(), state.loss.bias, True)
    # Stochastic steps leave noise in the weights, which would pass for size. A Newton step from the anchor has less.
    deflation = 1 / (state.training.inflation or 1)
    quiet = state.penalty().newton_steps(state.anchor, state.gradient, state.curvature, deflation, shares)
    if state.search.has_overlap is not False:
        quiet = fit.with_own_dense_weights(quiet)
    field_sums = state.fit(quiet, discount).field_sums(
        state.for_kernels(state.fields), len(state.search.strengths), shares
    )
    return replace(change, field_sums=field_sums, sample_sums=sample_sums)


def with_new_strengths(state: SvrgState, total: SvrgChange, before: SvrgTraining) -> SvrgState:
    """Takes the state after the mix. Its weights, and the centres of any memory, follow the strengths."""
    if not state.search or total.field_sums is None or total.sample_sums is None:
        return state
    sums, sample = total.sums, RowSums.unpacked(total.sample_sums)
    if not (sample.spare_bend and sample.curvature):
        return state
    discount = sample.spare_bend / sample.curvature
    training = replace(state.training, discount=discount)
    if state.search.weights_lag:
        return replace(state, training=training, search=replace(state.search, weights_lag=False))
    # Weights that are still growing ask for too strong a penalty. If even they ask for a weaker one, it is due.
    is_early = training.gain > NEARLY_SETTLED
    if is_early and not (state.search.is_far_too_strong and training.gain < _WILD_GAIN):
        return replace(state, training=training)
    spare_bend = sums.curvature * _discount(state)
    rows = RowSums(
        sums.squared_slopes, spare_bend * sample.bend / sample.spare_bend, spare_bend, sums.curvature, sample.sketch
    )
    search = state.search.updated(total.field_sums, rows, state.loss.name, is_early)
    strengths = with_strengths(state.strengths, state.fields, search.as_array())
    for_kernels = state.for_kernels(strengths)
    fit = state.fit(state.weight, discount)
    weight = fit.rescaled(state.weight, for_kernels)
    has_only_retreated = before.rose and not sums.slope  # all the way to the anchor, so that its gain says nothing
    is_settled = training.gain < _SETTLED and search.is_settled(_SETTLED * (training.objective or 0))
    return replace(
        state,
        weight=fit.with_own_dense_weights(weight) if search.has_overlap else weight,
        centre=None if state.centre is None else state.fit(state.weight, 0).rescaled(state.centre, for_kernels),
        strengths=strengths,
        search=search,
        finished=is_settled and not has_only_retreated,
        training=replace(training, last_steps=search.last_steps),
    )


def _discount(state: SvrgState) -> float:
    return state.training.discount or 1 / (state.training.inflation or 1)
