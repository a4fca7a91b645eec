"""`--c auto` during the rounds of mixing: what the steps add up for `linear/strengths.py`, and what the merge does."""

from perceptron.core.records import F64, replace
from perceptron.data.shard import Shard
from perceptron.learners.logistic.state import SvrgChange, SvrgState
from perceptron.linear.kernels.fit import with_strengths
from perceptron.linear.strengths import dispersion_of
from perceptron.knobs import K

_SAMPLED_ROWS = 20_000  # at least, if there are so many


def with_sums_of_fit(change: SvrgChange, state: SvrgState, shard: Shard, shares: F64) -> SvrgChange:
    """No curvature is known before the first round, so that learns nothing of the penalty."""
    if not (state.search and state.fields is not None and state.training.age):
        return change
    fit, stride = state.fit(state.curvature, _discount(state)), max(state.row_count // _SAMPLED_ROWS, 1)
    _, _, curvature, spare_bend = fit.row_sums(shard, state.loss.kernel(), state.loss.bias, stride)
    if K("set", 1):
        fit.settled(state.anchor, state.gradient, K("set", 1) / state.training.inflation)
    return replace(
        change,
        sums=replace(change.sums, sampled_curvature=curvature, spare_bend=spare_bend),
        field_sums=fit.field_sums(state.for_kernels(state.fields), len(state.search.strengths), shares),
    )


def with_new_strengths(state: SvrgState, total: SvrgChange) -> SvrgState:
    """Takes the state after the mix. Its weights, and the centres of any memory, follow the strengths."""
    if not (state.search and total.field_sums is not None and total.sums.spare_bend):
        return state
    discount = total.sums.spare_bend / total.sums.sampled_curvature
    if state.training.gain > K("gate", 0.02):
        return replace(state, training=replace(state.training, discount=discount))
    dispersion = dispersion_of(
        state.loss.name,
        total.sums.squared_slopes,
        total.sums.curvature * (discount if K("newd", 0) else _discount(state)),
    )
    search = state.search.updated(total.field_sums, dispersion, total.sums.curvature)
    strengths = with_strengths(state.strengths, state.fields, search.as_array())
    for_kernels = state.for_kernels(strengths)
    return replace(
        state,
        weight=state.fit(state.curvature, discount).rescaled(state.weight, for_kernels)
        if K("resc", 1)
        else state.weight,
        centre=None if state.centre is None else state.fit(state.curvature, 0).rescaled(state.centre, for_kernels),
        strengths=strengths,
        search=search,
        finished=state.training.gain < K("fg", 0.002) and search.stake < K("fst", 0.002) * state.training.objective,
        training=replace(state.training, discount=discount),
    )


def _discount(state: SvrgState) -> float:
    return state.training.discount or 1 / (state.training.inflation or 1)
