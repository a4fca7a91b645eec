"""Which of a schema's features are columns, and the origin: a point near the data's mean."""

from typing import NamedTuple

import numpy as np

from perceptron.core.errors import UserError, listing
from perceptron.core.records import Array
from perceptron.data.formats.arrays.reader import ArrayReader
from perceptron.data.keys import BIAS_NAME, TRANSITIONS_NAME, key_of, name_in_training
from perceptron.data.schema import Schema
from perceptron.data.specs import STANDARDISED, ArraySpec, InputSpec, TableSpec
from perceptron.models.model import Model

_MOST_LEVELS = 2000
# Data with more columns than this must have this share of its cells filled, or nearly all the work would be on zeros.
_WIDE = 10_000
_LEAST_DENSITY = 0.01


class DenseColumns(NamedTuple):
    keys: np.ndarray  # [columns], ascending
    origin: np.ndarray  # [columns]


def keys_of(names: list[str]) -> np.ndarray:
    return np.array([key_of(name) for name in names], np.uint64)


def column_factors(spec: InputSpec, keys: Array) -> np.ndarray:
    """[columns]: by which the reader has multiplied each. Distances are measured between such scaled rows."""
    if isinstance(spec, ArraySpec) and spec.factors:
        return np.array(spec.factors)
    if not (isinstance(spec, TableSpec) and spec.numbers == STANDARDISED):
        return np.ones(len(keys))
    scales = {key_of(name_in_training(name)): each[1] for name, each in spec.column_scaling().items() if each}
    return 1 / np.array([scales.get(key, 1.0) for key in keys.tolist()])


def choose_columns(schema: Schema, init: Model | None) -> DenseColumns:
    if isinstance(schema.input, ArraySpec):
        means = ArrayReader(schema.input).column_means
        return DenseColumns(np.arange(len(means), dtype=np.uint64), means)

    scaling = schema.input.column_scaling() if isinstance(schema.input, TableSpec) else {}
    means_by_name = {name: offset_and_scale[0] for name, offset_and_scale in scaling.items() if offset_and_scale}
    unwanted = [BIAS_NAME] if schema.has_feature_b else [BIAS_NAME, TRANSITIONS_NAME]
    unwanted += [f"{name}=NA" for name in means_by_name]  # a missing number stays 0, which is its column's mean
    keys = np.setdiff1d(schema.keys, keys_of(unwanted), assume_unique=True)
    if init:
        keys = np.union1d(keys, init.keys)

    _check_levels([name for name in scaling if name not in means_by_name], len(keys) - len(means_by_name), schema)
    _check_density(len(keys), schema)
    if not len(keys):
        raise UserError("the input has no columns to learn from; check FORMULA (--formula) and MIN_COUNT (--min-count)")
    means_by_key = {key_of(name_in_training(name)): mean for name, mean in means_by_name.items()}
    return DenseColumns(keys, np.array([means_by_key.get(key, 0.0) for key in keys.tolist()], float))


def _check_levels(categories: list[str], level_count: int, schema: Schema) -> None:
    rows = schema.example_count
    has_level_for_each_row = level_count >= rows and rows > 10 * len(categories)
    if categories and (level_count > _MOST_LEVELS or has_level_for_each_row):
        raise UserError(
            f"the categories ({listing(categories)}) have {level_count:,} levels in {rows:,} rows; "
            "leave ids and free text out of FORMULA (--formula), as in '~ . - id'"
        )


def _check_density(width: int, schema: Schema) -> None:
    if schema.example_count and width > _WIDE:
        density = np.sum(schema.counts, dtype=float) / (schema.example_count * width)
        if density < _LEAST_DENSITY:
            raise UserError(
                f"this learner is for dense data, and {width:,} columns are {1 - density:.2%} zeros; "
                "drop the rare ones with MIN_COUNT (--min-count)"
            )
