"""What a model remembers of its data, and the penalty that stands for that data when training goes on.

The loss of the old rows is remembered weight by weight, as a parabola. Its curvature is kept in the model. Its slope is
what balanced the penalty there, since the weights were a minimum. That parabola plus the new penalty l2 w^2 / 2 is
(l2 + stiffness) (w - centre)^2 / 2 and a constant.
"""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from perceptron.core.kernels.sorted_keys import MISSING, find_keys, take_rows
from perceptron.core.options import PRIOR, OptionValues
from perceptron.core.records import F32, U64, Array, replace
from perceptron.data.history import Repeats
from perceptron.data.keys import BIAS_NAME, position_of
from perceptron.data.schema import Schema
from perceptron.linear.evidence import CURVATURE_PER_USE
from perceptron.linear.flags import INTERCEPT, L1, L2, bias_of, cost_of, remembered_share
from perceptron.linear.mixing import aligned
from perceptron.linear.model import LinearModel, MemoryPenalty
from perceptron.linear.weights import Addresses, Weights, united

Vector = NDArray[np.float64]
WeightsT = TypeVar("WeightsT", bound=Weights)

_LEAST_GUESSED_USES = 5  # of a feature of a model that kept no evidence


class Memory(Weights):
    """For each cell, the old loss is slope (w - weight) + curvature (w - weight)^2 / 2. C does not multiply it."""

    slope: F32  # [cells]
    curvature: F32  # [cells]


def memory_of(model: LinearModel, schema: Schema, options: OptionValues) -> Memory:
    """The loss of the model's data, less the part that the new data repeats. Its cells are numbered for the schema."""
    if PRIOR.value_in(options):
        return _as_prior(model, schema, options)
    uses = _uses(schema)[np.asarray(find_keys(schema.keys, model.keys))[_rows(model.weights)]]
    earlier = _earlier_loss(model)
    whole = _whole_loss(model, earlier, uses, schema)
    # A feature that the new data lacks cannot be counted twice.
    repeats = schema.repeats or Repeats()
    earlier_share, latest_share = (1 - share * (uses > 0) for share in (repeats.of_earlier, repeats.of_latest))

    # The latest data has no parabola of its own. What is kept is made of the whole and of the earlier data.
    whole_curvature, earlier_curvature = np.asarray(whole.curvature, float), np.asarray(earlier.curvature, float)
    part_of_earlier = _ratio(earlier_curvature, whole_curvature)
    only_latest = np.maximum(latest_share - earlier_share, 0)
    of_whole = latest_share - only_latest * part_of_earlier
    of_earlier = np.maximum(earlier_share - latest_share, 0)
    curvature = of_whole * whole_curvature + of_earlier * earlier_curvature
    towards_earlier = np.where(of_whole > 0, _ratio(of_earlier * earlier_curvature, curvature), 1)
    weight = whole.weight + towards_earlier * np.subtract(earlier.weight, whole.weight, dtype=float)
    # At the model's weights, the slope of the latest data is that of the whole less that of the earlier data.
    earlier_slope = earlier.slope + earlier_curvature * np.subtract(whole.weight, earlier.weight, dtype=float)
    slope = latest_share * whole.slope - only_latest * earlier_slope + of_earlier * earlier.slope
    fading = fading_of(model, schema, options)
    memory = _aligned(_memory(whole.cells, weight, fading * slope, fading * curvature), model, schema)
    # Old rows say nothing of a new label, so its weights are free. `continuing.py` asks for rows that do.
    return memory.with_cells(_cells_of_new_labels(memory, schema))


def fading_of(model: LinearModel, schema: Schema, options: OptionValues) -> float:
    """The share of its data that the model keeps. Training again on the latest data does not fade the rest twice."""
    repeated = schema.repeats.of_latest if schema.repeats else 0
    return remembered_share(options) / (remembered_share(model.options) or 1) ** repeated


def _earlier_loss(model: LinearModel) -> Memory:
    evidence, nothing = model.evidence, np.zeros(len(model.weights.cells))
    if evidence is None or evidence.earlier_weight is None:
        return _memory(model.weights.cells, nothing, nothing, nothing)
    return _memory(model.weights.cells, evidence.earlier_weight, evidence.earlier_slope, evidence.earlier_curvature)


def _whole_loss(model: LinearModel, earlier: Memory, uses: Vector, schema: Schema) -> Memory:
    """The parabola of all the model's data, earlier and latest, about its weights."""
    weight, c = np.asarray(model.weights.weight, float), cost_of(model.options)
    curvature = model.whole_curvature()
    if curvature is None:  # the old data is taken to have been like the new
        old_uses = np.maximum(uses - 1, 0) * model.examples / (schema.example_count or 1)
        curvature = CURVATURE_PER_USE * (old_uses + _LEAST_GUESSED_USES)
    is_penalised = _is_penalised(model.weights, model.keys, model.options)
    l1, l2 = (is_penalised * model.cell_strengths() * factor / c for factor in _factors(model.options))
    slope = -l2 * weight - l1 * np.sign(weight)
    if (gradient := model.latest_gradient()) is not None:  # at 0, the L1 penalty can balance a whole range of slopes
        slope_at_zero = gradient + earlier.slope - np.multiply(earlier.curvature, earlier.weight, dtype=float)
        slope = np.where(weight == 0, slope_at_zero.clip(-l1, l1), slope)
    return _memory(model.weights.cells, weight, slope, curvature)


def _as_prior(model: LinearModel, schema: Schema, options: OptionValues) -> Memory:
    """The loss that moves the centre of the L2 penalty to the model's weights, and penalises the intercept too."""
    weight, repeated = np.asarray(model.weights.weight, float), schema.repeats.of_latest if schema.repeats else 0
    centre = weight + repeated * (_earlier_loss(model).weight - weight)
    prior = aligned(Weights.from_columns(model.weights.cells, _singles(centre)), model, schema.keys, schema.labels)
    prior = prior.with_cells(_cells_of_new_labels(prior, schema))
    centre, strength = np.asarray(prior.weight, float), L2.value_in(options) / cost_of(options)
    is_penalised = _is_penalised(prior, schema.keys, options)
    return _memory(prior.cells, centre, -strength * centre * is_penalised, strength * ~is_penalised)


def penalty_of(memory: Memory, strengths: F32, options: OptionValues, firmness: Array = 1.0) -> MemoryPenalty:
    """The memory together with the L2 penalty. `strengths` is [features]. `firmness` multiplies its curvature."""
    c = cost_of(options)
    stiffness = c * firmness * np.asarray(memory.curvature, float)
    pull = stiffness * memory.weight - c * np.asarray(memory.slope, float)
    l2 = np.asarray(strengths, float)[_rows(memory)] * _factors(options)[1]
    centre = np.where(l2 + stiffness > 0, _ratio(pull, l2 + stiffness), memory.weight)
    return MemoryPenalty.from_columns(memory.cells, _singles(centre, stiffness))


def row_penalty(
    memory: Memory, model: LinearModel, schema: Schema, strengths: F32, options: OptionValues
) -> MemoryPenalty:
    """The penalty for a model of rows.

    Common features share their rows, so when they move together the old loss rises by up to a row's length times what
    their parabolas add up to. A few one-sided rows move them just so, so such features are held more firmly.
    """
    if PRIOR.value_in(options):
        return penalty_of(memory, strengths, options)
    new_rows, old_rows = schema.example_count or 1, fading_of(model, schema, options) * schema.history.earlier_examples
    share_of_rows = (np.maximum(_uses(schema)[_rows(memory)] - 1, 0) / new_rows).clip(max=1)
    other_features = max(schema.entry_count / new_rows + bool(bias_of(options)) - 1, 0)
    firmness = 1 + other_features * share_of_rows * (old_rows / (old_rows + new_rows)) ** 2
    return penalty_of(memory, strengths, options, firmness)


def with_held_cells(weights: WeightsT, more: U64, column: str = "stiffness") -> WeightsT:
    """Adds cells. The old data gave them no weight, so each is held at 0 as firmly as its feature's firmest cell."""
    return on_cells(weights, united([weights.cells, more]), column)


def on_cells(weights: WeightsT, cells: U64, column: str = "stiffness") -> WeightsT:
    """The weights in just these cells. See `with_held_cells` for those that are new."""
    positions = find_keys(weights.cells, cells)
    moved = weights.from_columns(cells, [take_rows(each, positions) for each in weights.columns()])
    is_new = np.asarray(positions) == MISSING
    if is_new.any() and len(weights.cells):
        old_rows, new_rows = _rows(weights), _rows(moved)[is_new]
        firmest = np.zeros(max(old_rows[-1], new_rows[-1]) + 1, np.float32)
        np.maximum.at(firmest, old_rows, getattr(weights, column))
        np.asarray(getattr(moved, column))[is_new] = firmest[new_rows]
    return moved


def _aligned(memory: Memory, model: LinearModel, schema: Schema) -> Memory:
    memory = aligned(memory, model, schema.keys, schema.labels)
    return replace(memory, curvature=np.abs(memory.curvature).data)  # it gets a sign where two labels become more


def _cells_of_new_labels(weights: Weights, schema: Schema) -> U64:
    """Only a model of rows that has a weight for each label needs such cells."""
    labels = [] if schema.input.has_sequences or schema.score_count == 1 else schema.new_labels
    return _cells_of(np.unique(_rows(weights)), np.array([schema.labels.index(label) for label in labels]))


def _factors(options: OptionValues) -> tuple[float, float]:
    """The L1 and L2 penalties. The perceptron has neither."""
    return L1.value_in(options), L2.value_in(options) if L2.name in options else 0.0


def _is_penalised(weights: Weights, keys: U64, options: OptionValues) -> NDArray[np.bool_]:
    has_free_intercept = INTERCEPT.value_in(options) is None
    return ~(has_free_intercept & (_rows(weights) == position_of(BIAS_NAME, keys)))


def _uses(schema: Schema) -> Vector:
    return np.asarray(schema.uses(), float)


def _rows(weights: Weights) -> NDArray[np.uint32]:
    return np.asarray(weights.addresses().rows)


def _cells_of(rows: Array, labels: Array) -> U64:
    rows, labels = (each.astype(np.uint32).ravel() for each in np.meshgrid(rows, labels, indexing="ij"))
    return Addresses(rows=rows.data, previous_labels=np.full_like(rows, MISSING).data, labels=labels.data).cells()


def _memory(cells: U64, weight: Array, slope: Array, curvature: Array) -> Memory:
    return Memory.from_columns(cells, _singles(weight, slope, curvature))


def _singles(*columns: Array) -> list[Array]:
    largest = np.finfo(np.float32).max
    return [np.clip(column, -largest, largest).astype(np.float32) for column in columns]


def _ratio(dividend: Vector, divisor: Vector) -> Vector:
    return np.divide(dividend, divisor, out=np.zeros_like(dividend), where=divisor > 0)
