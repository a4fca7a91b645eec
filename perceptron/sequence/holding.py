"""How the perceptron and the CRF remember: the old data is one more shard, which leaves the weights where they were.

So after each round, a weight keeps only a part of its distance from there, by how many of its feature's uses are new.
"""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from perceptron.core.options import OptionValues
from perceptron.core.records import F32, replace
from perceptron.data.schema import Schema
from perceptron.linear.evidence import CURVATURE_PER_USE
from perceptron.linear.memory import Memory, on_cells, penalty_of
from perceptron.linear.weights import Weights
from perceptron.sequence.model import Hold, PerceptronWeights

WeightsT = TypeVar("WeightsT", bound=PerceptronWeights)


def _old_uses(memory: Memory, schema: Schema) -> NDArray[np.float32]:
    """[features]: how often the remembered data had each."""
    uses = np.zeros(len(schema.keys), np.float32)
    np.maximum.at(uses, np.asarray(memory.addresses().rows), np.asarray(memory.curvature) / CURVATURE_PER_USE)
    return uses


def all_uses(memory: Memory, schema: Schema) -> F32:
    """The schema's counts with those of the remembered data. A feature that is not to be trained still has 0."""
    counts = np.asarray(schema.counts)
    return (counts + (counts > 0) * _old_uses(memory, schema)).data


def hold_of(memory: Memory, schema: Schema, strengths: F32, options: OptionValues, uses_to_settle: float) -> Hold:
    """Rare features are held loosely, so that they can take up a correction. Common ones would spread it everywhere.

    The old uses of a feature that had `uses_to_settle` of them count half.
    """
    old, new = _old_uses(memory, schema), np.asarray(schema.uses())
    old *= old / (old + uses_to_settle)
    shares = np.divide(old, old + new, out=np.zeros_like(old), where=old > 0)
    centre = penalty_of(memory, strengths, options).weight
    is_remembered = np.asarray(memory.curvature) > 0
    share = shares[np.asarray(memory.addresses().rows)] * is_remembered
    return Hold(cells=memory.cells, weight=centre, share=share.data)


def held_back(mixed: WeightsT, before: Weights, hold: Hold, round_share: float) -> WeightsT:
    """The weights after a round's mix, given those `before` it and the round's share of the average."""
    hold = on_cells(hold, mixed.cells, "share")
    centre, share = np.asarray(hold.weight), np.asarray(hold.share)
    average_before = np.asarray(before.with_cells(mixed.cells).weight)
    step_back = share * (np.asarray(mixed.current) - centre)
    # The same for this round's term in the average.
    average_back = share * (mixed.weight - average_before + np.float32(round_share) * (average_before - centre))
    return replace(
        mixed,
        weight=(mixed.weight - average_back).data,
        current=(mixed.current - step_back).data,
        velocity=(mixed.velocity - step_back).data,
    )
