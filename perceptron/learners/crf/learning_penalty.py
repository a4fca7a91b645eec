"""`--c auto` for the CRF by mixing: what the steps add up for `linear/strengths.py`, and what the merge does."""

from perceptron.core.kernels.buffers import array_of, joined, zeros
from perceptron.core.kernels.sorted_keys import take_rows
from perceptron.core.records import F64, replace
from perceptron.data.shard import Shard
from perceptron.learners.crf.state import CrfState
from perceptron.linear.fit_sums import RowSums
from perceptron.linear.kernels.fit import Fit, with_strengths
from perceptron.linear.kernels.penalty import Penalty
from perceptron.linear.kernels.shares import Shares
from perceptron.linear.weights import rows_of
from perceptron.sequence.kernels.crf import SentencePasses, TokenSums

_ROUNDS_BEFORE_LEARNING = 3  # since weights that are still growing would ask for a strong penalty
_TOKEN_SUMS_WIDTH = 3


def sums_of_fit(state: CrfState, shard: Shard, l2: float) -> F64 | None:
    """The shard's `TokenSums`, and then its part of the fields' sums. Its own curvatures stand for all the data's."""
    if not (
        state.search and state.has_all_cells and state.round >= state.averaging.averaged_from + _ROUNDS_BEFORE_LEARNING
    ):
        return None
    weight, cells, loss = state.weights.weight, state.weights.cells, state.sentence_loss
    strengths, fields, uses = (take_rows(each, rows_of(cells)) for each in (state.strengths, state.fields, state.uses))
    shares = Shares(shard, state.uses, cells)
    fit = Fit(
        weight, shares.scaled_up(_curvature(state, shard)), uses, Penalty(0, l2, strengths, 1), state.discount, cells
    )
    of_tokens = TokenSums(loss.table(shard, cells), weight, fit.variances()).run(1)
    return joined([array_of("d", list(of_tokens)), fit.field_sums(fields, len(state.search.strengths), shares)])


def with_new_strengths(state: CrfState, sums: F64 | None) -> CrfState:
    """Takes the total of what `sums_of_fit` gives."""
    if not state.search or sums is None:
        return state
    rows = RowSums.unpacked(sums[:_TOKEN_SUMS_WIDTH])
    if not rows.spare_bend:
        return state
    search = state.search.updated(sums[_TOKEN_SUMS_WIDTH:], rows, "logistic")
    strengths = with_strengths(state.strengths, state.fields, search.as_array())
    return replace(state, strengths=strengths, search=search, discount=rows.spare_bend / rows.bend)


def _curvature(state: CrfState, shard: Shard) -> F64:
    import numpy as np

    cells = state.weights.cells
    passes, curvature = (
        SentencePasses(state.sentence_loss.table(shard, cells), 0, shard.record_count, 1),
        zeros("d", len(cells)),
    )
    passes.gradient(np.asarray(state.weights.weight, float))
    passes.hessian_diagonal()
    passes.add_result(curvature)
    return curvature
