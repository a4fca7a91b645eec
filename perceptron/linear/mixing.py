"""Linear models that were trained apart, brought together by the names of their features and labels."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from perceptron.core.errors import UserError
from perceptron.core.kernels.names import collect_names
from perceptron.core.kernels.sorted_keys import MISSING, find_keys
from perceptron.core.options import MIX
from perceptron.core.records import U64, Array, replace
from perceptron.data.history import united
from perceptron.data.labels import in_label_order
from perceptron.data.schemes import common_schemes
from perceptron.data.shard import NamedFeatures
from perceptron.data.specs import InputSpec, TableSpec
from perceptron.learning.learner import LearnerSettings
from perceptron.linear.evidence import Evidence
from perceptron.linear.field_strengths import FieldStrengths
from perceptron.linear.flags import bias_of
from perceptron.linear.model import LinearModel
from perceptron.linear.weights import MOST_LABELS_IN_CELLS, Addresses, Weights
from perceptron.models.model import Model
from perceptron.registry import learner_class

WeightsT = TypeVar("WeightsT", bound=Weights)

# Fields of a spec that do not change what a weight means, such as how a table's formula was typed.
_INCIDENTAL_FIELDS = (
    "formula",
    "given_names",
    "weight",
    "categories",
    "code_widths",
    "label_is_category",
    "names",
    "lexicon",  # whose digests are in `lexicons`
    "schemes",
    "renames_bias",
    "merges_numbers",
    "one_based",
    "standard_cells",
    "true_label",
    "decimal_comma",
    "intercept",  # which follows from --bias
    "label_digits",
    "label_offset",  # which is compared last
)
_FIELDS_FROM_FORMULA = ("label", "label_function", "comparison", "columns", "terms")
_LABEL_OFFSET = "offset for labels"


def aligned(weights: WeightsT, model: LinearModel, keys: U64, labels: list[str]) -> WeightsT:
    """The `weights` of a model, renumbered for a superset of its keys and labels.

    Keys and labels are always kept in order, so the cells stay in order too.
    """
    addresses = weights.addresses()
    rows, previous, own_labels = map(np.asarray, (addresses.rows, addresses.previous_labels, addresses.labels))
    columns: list[Array] = list(weights.columns())
    if model.has_binary_form and len(model.labels) == 2 < len(labels):
        # With weights for the second label alone, each new label would score as the first does. So each weight
        # becomes two halves of opposite sign, which predict the same.
        halves = [np.asarray(column) * np.where(own_labels == 1, 0.5, -0.5).astype(np.float32) for column in columns]
        rows, position = np.unique(rows, return_inverse=True)
        halves = [np.bincount(position, half, len(rows)).astype(np.float32) for half in halves]
        columns = [np.column_stack([-half, half]).ravel() for half in halves]
        own_labels = np.tile(np.array([0, 1], np.uint32), len(rows))
        rows = rows.repeat(2)
        previous = np.full(len(rows), MISSING, np.uint32)

    position_of_label = {label: position for position, label in enumerate(labels)}
    label_map = np.array([position_of_label[label] for label in model.labels], np.uint32)
    row_map = np.asarray(find_keys(keys, model.keys))
    is_pair = previous != MISSING
    previous = previous.copy()
    previous[is_pair] = label_map[previous[is_pair]]
    renumbered = Addresses(rows=row_map[rows].data, previous_labels=previous.data, labels=label_map[own_labels].data)
    return weights.from_columns(renumbered.cells(), columns)


def checked_alike(models: dict[str, Model], type_name: str | None) -> dict[str, LinearModel]:
    """Refuses models, given by path, that cannot be mixed with one another or are not of the type that is named."""
    linear: dict[str, LinearModel] = {}
    first_path = next(iter(models))
    type_name = type_name or models[first_path].type
    for path, model in models.items():
        if model.type != type_name:
            raise UserError(f"{path}: is a model of type {model.type}, not {type_name}")
        if not (isinstance(model, LinearModel) and model.is_linear):
            raise UserError(f"{path}: models of type {model.type} cannot be mixed; train with make instead")
        if (setting := _differing_setting(models[first_path], model)) not in (None, _LABEL_OFFSET):
            message = f"{path}: differs from {first_path} in its {setting}, so they cannot be mixed"
            if setting in ("scaling", "transforms"):
                message += "; train each with --init from one model, whose scales they keep"
            raise UserError(message)
        linear[path] = model
    return linear


def _differing_setting(first: Model, second: Model) -> str | None:
    """The name of one that makes their weights mean different things."""
    ours, theirs = first.input.field_values(), second.input.field_values()
    for name in ours:
        if name not in _INCIDENTAL_FIELDS and ours[name] != theirs.get(name):
            return "formula" if isinstance(first.input, TableSpec) and name in _FIELDS_FROM_FORMULA else name
    if bias_of(first.options) != bias_of(second.options):
        return "bias"
    return _LABEL_OFFSET if (first.input.label_offset or 0) != (second.input.label_offset or 0) else None


class _Union(NamedTuple):
    """Several models over all their features and labels."""

    features: NamedFeatures
    labels: list[str]
    cells: np.ndarray  # all that any of them has
    weights: list[Weights]  # of each model, renumbered

    def spread(self, weights: Weights, column: Array) -> np.ndarray:
        """[cells]: a column of one model, with 0 in the cells that it lacks."""
        full = np.zeros(len(self.cells))
        full[np.searchsorted(self.cells, weights.cells)] = column
        return full


def _union_of(models: Sequence[LinearModel]) -> _Union:
    keys = _merged_ascending(model.keys for model in models).data
    names, name_ends = collect_names(keys, models)
    labels = in_label_order({label for model in models for label in model.labels})
    if len(labels) > MOST_LABELS_IN_CELLS:
        raise UserError(f"the models have {len(labels):,} different labels, which is more than one model can hold")
    weights = [aligned(model.weights, model, keys, labels) for model in models]
    cells = _merged_ascending(each.cells for each in weights)
    return _Union(NamedFeatures(keys=keys, names=names, name_ends=name_ends), labels, cells, weights)


def _merged_ascending(arrays: Iterable[U64]) -> np.ndarray:
    """Drops repeats too. A stable sort merges ascending runs, where `np.unique` would hash them, many times slower."""
    joined = np.sort(np.concatenate([np.asarray(array) for array in arrays]), kind="stable")
    return np.concatenate([joined[:1], joined[1:][joined[1:] != joined[:-1]]])


def _shared_input(first: Model, models: Sequence[Model]) -> InputSpec:
    return replace(
        first.input,
        renames_bias=any(model.input.renames_bias for model in models) or None,
        merges_numbers=any(model.input.merges_numbers for model in models) or None,
        schemes=common_schemes([model.input.schemes for model in models]),
    )


def _with_mean_offset(spec: InputSpec, models: Sequence[Model], shares: Sequence[float]) -> InputSpec:
    """The offset for labels is a part of the intercept, and so is mixed as a weight is."""
    own = spec.label_offset or 0
    moves = [share * ((model.input.label_offset or 0) - own) for share, model in zip(shares, models, strict=True)]
    return replace(spec, label_offset=own + sum(moves) / sum(shares)) if any(moves) else spec


def mix_models(models: list[LinearModel], shares: list[float], start: LinearModel | None) -> LinearModel:
    """Returns the weighted mean or, given the models' common `start`, their mix by their learner's rule."""
    union = _union_of([*models, start] if start else models)
    # A model of an empty shard weighs nothing, unless nothing else has weight.
    trained_shares = [share if model.examples else 0.0 for share, model in zip(shares, models, strict=True)]
    if any(trained_shares):
        shares = trained_shares

    origin = union.spread(union.weights[-1], union.weights[-1].trained_column()) if start else None
    shape = len(models[0].weights.column_names()), len(union.cells)
    total, total_of_changed, share_of_changed = np.zeros(shape), np.zeros(shape), np.zeros(len(union.cells))
    for weights, share in zip(union.weights, shares, strict=False):
        values = np.zeros(shape)
        values[:, np.searchsorted(union.cells, weights.cells)] = np.array(weights.columns())
        total += share * values
        if origin is not None:
            share_if_changed = share * (union.spread(weights, weights.trained_column()) != origin)
            total_of_changed += share_if_changed * values
            share_of_changed += share_if_changed
    # A curvature is the mean over all the models, so that their number turns it into that of all their data.
    is_moved = np.array([[name != "curvature"] for name in models[0].weights.column_names()]) & (share_of_changed > 0)
    mean = np.divide(total_of_changed, share_of_changed, out=total / sum(shares), where=is_moved)
    trained = [model for model, share in zip(models, shares, strict=True) if share]

    learned = [model.strengths for model in trained if model.strengths]
    furthest = max(models, key=lambda model: (model.examples > 0, model.training.round))
    weights = furthest.weights.from_columns(union.cells, list(mean.astype(np.float32)))
    training = furthest.training
    if start and (mixed := _by_learners_rule(union, [*models, start], shares)):
        weights, training = mixed.weights, mixed.training
    return replace(
        furthest.as_part_of_mix(),
        input=_with_mean_offset(_shared_input(furthest, models), models, shares),
        labels=union.labels,
        examples=sum(model.examples for model in models),
        keys=union.features.keys,
        names=union.features.names,
        name_ends=union.features.name_ends,
        weights=weights,
        training=training.mixed_with([model.training for model in models]),
        history=united([model.known_history() for model in trained]) if all(each.history for each in trained) else None,
        evidence=_mixed_evidence(trained, union),
        strengths=FieldStrengths.mixed(learned) if learned else None,
    )


def _by_learners_rule(union: _Union, models: list[LinearModel], shares: list[float]) -> LinearModel | None:
    """The last of the models is the one that the others started from. The rule knows no unequal shares."""
    if len(set(shares) - {0}) > 1:
        return None
    *trained, start = (
        replace(model, weights=weights.with_cells(union.cells.data))
        for model, weights, share in zip(models, union.weights, [*shares, 1], strict=True)
        if share
    )
    settings = LearnerSettings(type=start.type, options=trained[0].options, seed=0, mix=MIX.default)
    return learner_class(start.type)(settings).mixed_round(start, trained)


def _mixed_evidence(models: list[LinearModel], union: _Union) -> Evidence | None:
    """The mean of each column. That of a strength, or of the earlier data, is over the models that have the cell."""
    columns = {}
    for name in Evidence().field_values():
        total, holders = np.zeros((2, len(union.cells)))
        for model in models:
            if (column := getattr(model.evidence, name, None)) is not None:
                own = Weights(cells=model.weights.cells, weight=column)
                own = aligned(own, model, union.features.keys, union.labels)
                total += union.spread(own, own.weight)
                holders += union.spread(own, 1)
        if holders.any():
            divisor = holders.clip(min=1) if name.startswith(("earlier", "strength")) else len(models)
            columns[name] = (total / divisor).astype(np.float32).data
    return Evidence(**columns) if columns else None
