"""--remember: old data as a penalty.

About the old weights w0, the old loss is nearly g (w - w0) + h (w - w0)^2 / 2, weight by weight. The model keeps the
curvature h. The slope g is what balanced the old penalty, since w0 was a minimum. That, times --remember, plus the new
penalty l2 w^2 / 2, is (l2 + stiffness) (w - centre)^2 / 2 and a constant.
"""

import numpy as np
from numpy.typing import NDArray

from perceptron.core.options import OptionValues
from perceptron.data.keys import BIAS_NAME, position_of
from perceptron.data.schema import Schema
from perceptron.linear.flags import INTERCEPT, L1, L2, REMEMBER, C
from perceptron.linear.mixing import aligned
from perceptron.linear.model import MemoryWeights, PenalisedModel


def memory_of(model: PenalisedModel, schema: Schema, options: OptionValues) -> MemoryWeights:
    """In the same cells as the model's own weights have in this schema."""
    old = aligned(model.curved_weights(), model, schema.keys, schema.labels)
    weight, curvature = np.asarray(old.weight, float), np.abs(old.curvature, dtype=float)
    is_bias = np.asarray(old.addresses().rows) == position_of(BIAS_NAME, schema.keys)

    def is_penalised(under: OptionValues) -> NDArray[np.bool_]:
        return ~(is_bias & (INTERCEPT.value_in(under) is None))

    share = (REMEMBER.value_in(options) or 0) * C.value_in(options) / C.value_in(model.options)
    penalty_slope = L2.value_in(model.options) * weight + L1.value_in(model.options) * np.sign(weight)
    pull = share * (curvature * weight + is_penalised(model.options) * penalty_slope)
    strength = is_penalised(options) * L2.value_in(options) + share * curvature
    centre = np.divide(pull, strength, out=np.zeros_like(pull), where=strength > 0)
    return MemoryWeights.from_columns(old.cells, [centre.astype(np.float32), (share * curvature).astype(np.float32)])
