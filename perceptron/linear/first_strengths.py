"""The strength of the penalty on each feature, as training starts."""

from __future__ import annotations

from math import sqrt
from typing import NamedTuple

from perceptron.core.kernels.buffers import array_of, zeros
from perceptron.core.kernels.sorted_keys import MISSING, find_keys, take_rows
from perceptron.core.options import OptionValues
from perceptron.core.records import F32, U32
from perceptron.data.keys import BIAS_NAME, TRANSITIONS_NAME, position_of
from perceptron.data.schema import Schema, Totals
from perceptron.data.specs import TableSpec
from perceptron.linear.field_strengths import FieldStrengths, within_range
from perceptron.linear.flags import INTERCEPT, L1, L2, bias_of, cost_of, learns_penalty
from perceptron.linear.kernels.fit import fields_in_use, with_strengths
from perceptron.linear.kernels.losses import exponential, logarithm
from perceptron.linear.model import LinearModel
from perceptron.linear.overlap import SketchPlan
from perceptron.linear.strengths import StrengthSearch

# Before anything is learned, the weights are expected to give a row's score about this variance.
_SCORE_VARIANCE = 1.0
# With more fields than rows, some would stand out by chance. So each is held nearer to the rest, by this many weights
# for each field that there is to a row.
_POOLED_BY_CROWDING = 10.0


class FirstStrengths(NamedTuple):
    of_features: F32  # [features]
    # These two are None unless the penalty is learned.
    fields: U32 | None = None  # [features]; MISSING for one whose strength stays as it is
    search: StrengthSearch | None = None


def first_strengths(
    schema: Schema, options: OptionValues, init: LinearModel | None, new_share: float
) -> FirstStrengths:
    """`new_share` is that of the schema's examples among all that the model is to remember."""
    has_free_intercept = not schema.input.has_sequences and INTERCEPT.value_in(options) is None
    own_row = position_of(_own_feature(schema), schema.keys)
    fields, search = None, None
    strengths = take_rows(array_of("f", [1]), zeros("I", len(schema.keys)))
    if learns_penalty(options):
        search = _first_search(schema, options, init, new_share)
        fields = fields_in_use(schema.fields, schema.counts)
        if own_row is not None:
            fields[own_row] = MISSING if has_free_intercept else len(schema.field_names)
        if init:
            strengths = _kept_strengths(schema, init)
        strengths = with_strengths(strengths, fields, search.as_array())
    if has_free_intercept and own_row is not None:
        strengths[own_row] = 0
    return FirstStrengths(strengths, fields, search)


def learned_strengths(search: StrengthSearch, totals: Totals) -> FieldStrengths:
    """For the model, which lists only the fields that have weights."""
    used = [field for field, is_used in enumerate(search.are_used) if is_used]
    names = _field_names(totals)
    return FieldStrengths(
        fields=[names[field] for field in used],
        strengths=[search.strengths[field] for field in used],
        effective_weights=[search.effective_weights[field] for field in used],
        effects=[search.effects[field] for field in used],
    )


def _own_feature(totals: Totals) -> str:
    return TRANSITIONS_NAME if totals.input.has_sequences else BIAS_NAME


def _field_names(totals: Totals) -> list[str]:
    """The bias, or the transitions of a tagger, are a field too."""
    return [*totals.field_names, _own_feature(totals)]


def _first_search(totals: Totals, options: OptionValues, init: LinearModel | None, new_share: float) -> StrengthSearch:
    sizes, example_count = totals.field_sizes, totals.example_count or 1
    is_table = isinstance(totals.input, TableSpec)  # whose numbers are standardised
    values = [
        exponential(logarithm(2) * exponents / entries) if entries > 0 and not is_table else 1.0
        for entries, exponents in zip(sizes.entries, sizes.exponents, strict=True)
    ]
    row_length, l1, l2 = max(totals.entry_count / example_count, 1), L1.value_in(options), L2.value_in(options)
    row_weight = min(totals.total_weight / example_count, 1) or 1
    deviations = [sqrt(_SCORE_VARIANCE / row_length) / value for value in [*values, bias_of(options) or 1]]
    usual = [within_range(row_weight / (l2 * deviation**2 + l1 * deviation)) for deviation in deviations]
    has_own_field = totals.input.has_transitions if totals.input.has_sequences else bool(INTERCEPT.value_in(options))
    learned = {field.name: field for field in init.strengths.each()} if init and init.strengths else {}
    before = [learned.get(name) for name in _field_names(totals)]
    if init and not init.strengths:
        inherited: list[float | None] = [within_range(1 / cost_of(init.options))] * len(usual)
    else:
        inherited = [field.strength if field else None for field in before]
    strengths = [old or new for old, new in zip(inherited, usual, strict=True)]
    effects = [field.effect if field else 0.0 for field in before]

    def is_category(entries: float, exponents: float) -> bool:
        return entries == example_count and not exponents

    return StrengthSearch(
        strengths=strengths,
        effective_weights=[field.effective_weights if field else 0.0 for field in before],
        effects=effects,
        last_steps=[0.0] * len(usual),
        are_used=[*map(bool, sizes.entries), has_own_field],
        are_categories=[*map(is_category, sizes.entries, sizes.exponents), False],
        usual=usual,
        sketch_plan=SketchPlan.of(totals, has_own_field),
        row_weight=row_weight,
        inherited=strengths if new_share < 1 else None,
        says=[new_share if old else 1.0 for old in inherited] if new_share < 1 else None,
        inherited_effects=effects if init and init.strengths and new_share < 1 else None,
        pooled_weights=1 + _POOLED_BY_CROWDING * len(totals.field_names) / example_count,
    )


def _kept_strengths(schema: Schema, init: LinearModel) -> F32:
    """[features]: those of the model to continue from, so that a feature which the new data lacks stays as it is."""
    import numpy as np

    strengths = np.ones(len(schema.keys), np.float32)
    rows = np.asarray(find_keys(schema.keys, init.keys))[np.asarray(init.weights.addresses().rows)]
    strengths[rows] = init.cell_strengths() / cost_of(init.options)
    return strengths.data
