"""The smooth part of what `TYPE=lbfgs` minimises for sentences."""

from itertools import pairwise
from math import ceil

import numpy as np

from perceptron.core.options import OptionValues
from perceptron.core.ranks import Ranks
from perceptron.core.records import replace
from perceptron.core.threads import map_in_order
from perceptron.data.shard import Shard
from perceptron.learners.exact.model import LbfgsState
from perceptron.learners.exact.objective import GentlyScaledLoss, TotalLoss
from perceptron.learners.exact.penalties import L2Penalty
from perceptron.linear.flags import L2, cost_of
from perceptron.linear.kernels.fit import Fit
from perceptron.linear.memory import on_cells
from perceptron.linear.model import MemoryPenalty
from perceptron.linear.weights import united
from perceptron.sequence.kernels.crf import SentencePasses, TokenSums

# As for rows, few shards are cut into parts, so that they still fill the cores. Each part has a table of its own.
_PARTS = 8
_LEAST_ENTRIES_A_PART = 100_000
_LEAST_ENTRIES_A_FEATURE = 3


def with_seen_cells(state: LbfgsState, shards: list[Shard], ranks: Ranks) -> LbfgsState:
    """Adds to the state the cells that any rank's shards have."""
    assert state.sentence_loss and state.cells is not None
    own = united([state.cells, *map_in_order(state.sentence_loss.cells_of, shards, ranks.threads)])
    cells = united([each.data for each in ranks.allgather(np.asarray(own))])
    weight = np.zeros(len(cells))
    weight[np.searchsorted(cells, state.cells)] = state.weight
    if state.centre is not None and state.stiffness is not None:
        columns = [np.asarray(column, np.float32) for column in (state.centre, state.stiffness)]
        centre, stiffness = on_cells(MemoryPenalty.from_columns(state.cells, columns), cells).columns()
        state = replace(state, centre=np.array(centre, float).data, stiffness=np.array(stiffness, float).data)
    return replace(state, cells=cells, weight=weight.data)


def crf_objective(
    state: LbfgsState, options: OptionValues, shards: list[Shard], ranks: Ranks
) -> GentlyScaledLoss[SentencePasses]:
    penalty = L2Penalty(L2.value_in(options), state.weight_strengths(), state.centre, state.stiffness)
    loss, cells = state.sentence_loss, state.cells
    assert loss and cells is not None

    def passes_over(part: tuple[Shard, int, int]) -> SentencePasses:
        shard, first, end = part
        return SentencePasses(loss.table(shard, cells), first, end, cost_of(options))

    parts = [(shard, *span) for shard in shards for span in _sentence_ranges(shard, most=ceil(_PARTS / len(shards)))]
    total = TotalLoss(list(map_in_order(passes_over, parts, ranks.threads)), ranks, len(state.weight))
    return GentlyScaledLoss(total, penalty)


def token_sums(state: LbfgsState, fit: Fit, shard: Shard) -> tuple[float, float, float]:
    assert state.sentence_loss and state.cells is not None
    weight = np.asarray(state.weight, np.float32)
    return TokenSums(state.sentence_loss.table(shard, state.cells), weight, fit.variances()).run(1)


def _sentence_ranges(shard: Shard, most: int) -> list[tuple[int, int]]:
    least_entries = max(_LEAST_ENTRIES_A_PART, _LEAST_ENTRIES_A_FEATURE * len(shard.ids))
    count = min(most, len(shard.features) // least_entries) or 1
    cuts = [shard.record_count * part // count for part in range(count + 1)]
    return [(first, end) for first, end in pairwise(cuts) if first < end]
