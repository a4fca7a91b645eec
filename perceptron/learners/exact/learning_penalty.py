"""`--c auto` for the exact solvers: whenever the search has nearly settled, the strengths are learned anew."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from perceptron.core.options import OptionValues
from perceptron.core.ranks import Ranks
from perceptron.core.records import Array, replace
from perceptron.core.threads import map_in_order
from perceptron.data.shard import Shard
from perceptron.learners.exact.model import ExactStateT
from perceptron.linear.fit_sums import RowSums
from perceptron.linear.flags import L1, L2, LOSS
from perceptron.linear.kernels.fit import Fit, with_strengths
from perceptron.linear.kernels.penalty import Penalty
from perceptron.linear.kernels.shares import Shares

_SETTLED = 0.0003  # the `stake`, as a share of the objective, at which the learning ends
_DISCOUNT_PASSES = 2  # since the discount depends on itself

# Gives a shard's `RowSums`, packed.
SumsOfRows = Callable[[Fit, Shard], Sequence[float]]


def with_new_strengths(
    state: ExactStateT, options: OptionValues, row_sums: SumsOfRows, shards: list[Shard], ranks: Ranks
) -> ExactStateT:
    """The state must have its curvature. Its weights, and the centres of any memory, follow the strengths."""
    assert state.search and state.fields is not None and state.counts is not None
    weight, centre, stiffness = map(_singles, (state.weight, state.centre, state.stiffness))
    counts, width = state.for_kernels(state.counts), len(weight) // len(state.for_kernels(state.counts))
    penalty = Penalty(
        L1.value_in(options), L2.value_in(options), state.for_kernels(state.strengths), width, stiffness, centre
    )

    search = state.search

    def fit_with(discount: float) -> Fit:
        return Fit(weight, state.curvature, counts, penalty, discount, state.cells, search.sketch_plan)

    fit, discount = fit_with(state.discount), state.discount
    for _ in range(_DISCOUNT_PASSES):
        sums = np.sum(list(map_in_order(partial(row_sums, fit), shards, ranks.threads)), axis=0)
        ranks.allreduce(sums)
        rows = RowSums.unpacked(sums.tolist())
        discount = rows.spare_bend / rows.bend if rows.bend else discount
        fit = fit_with(discount)
    field_sums = fit.field_sums(
        state.for_kernels(state.fields), len(search.strengths), Shares(None, state.counts, state.cells)
    )
    search = search.updated(field_sums, rows._replace(curvature=rows.bend), LOSS.value_in(options))
    strengths = with_strengths(state.strengths, state.fields, search.as_array())
    return replace(
        state,
        weight=_doubles(fit.with_own_dense_weights(fit.rescaled(weight, state.for_kernels(strengths)))),
        centre=None if centre is None else _doubles(fit_with(0).rescaled(centre, state.for_kernels(strengths))),
        strengths=strengths,
        search=search,
        discount=discount,
        updates_left=0 if search.is_settled(_SETTLED * (state.objective or 0)) else state.updates_left - 1,
        finished=False,
    )


def _singles(column: Array) -> Array:
    return None if column is None else np.asarray(column, np.float32)


def _doubles(column: Array) -> Array:
    return np.asarray(column, float).data
