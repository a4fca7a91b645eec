"""What a model of a netCDF field has learned, or predicts, as a netCDF file by the CF conventions."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from perceptron.core import extras
from perceptron.core.errors import UserError
from perceptron.core.files import NewFile
from perceptron.core.records import replace
from perceptron.data.formats.arrays.files import opened
from perceptron.data.formats.arrays.netcdf_fields import axis_of
from perceptron.data.io.sources import Source
from perceptron.data.specs import ArraySpec, Axis
from perceptron.learners.dense.predictors import ClusterPredictor, DensePredictor, PcaPredictor
from perceptron.models.model import Model
from perceptron.prediction.predictor import ModelPredictor, predictor_for

_LEAST_FILL = 9
# The name and the description of a cluster model's --scores.
_SCORES = {"kmeans": ("distance", "distance to the centre"), "fuzzy": ("membership", "membership in the cluster")}


def write_fields(model: Model, path: str) -> None:
    """Writes the fields of all the model's parts."""
    spec = _field_spec(model, path)
    axes = spec.axes or [Axis(name=f"dim_{place}", coordinates=None) for place in range(len(spec.shape))]
    # A fill such as 0 or -1 could also be a value of ours.
    fill = spec.fill_value if abs(spec.fill_value or 0) >= _LEAST_FILL else np.nan
    with _new_dataset(path) as dataset:
        grid = [_add_axis(dataset, axis, size) for axis, size in zip(axes, spec.shape, strict=True)]

        def add_field(name: str, description: str, leading: list[str], values: np.ndarray, units: str | None) -> None:
            variable = _add_variable(dataset, name, [*leading, *grid], description, units, fill=fill)
            variable[:] = np.ma.masked_invalid(values)

        for name, part in model.parts().items():
            predictor = predictor_for(part)
            assert isinstance(predictor, DensePredictor)
            numbered = [_add_numbers(dataset, predictor)]
            if isinstance(predictor, ClusterPredictor):
                prefix = "fuzzy_" if name == "fuzzy" and "kmeans" in model.parts() else ""
                centres = predictor.as_fields(predictor.centres)
                add_field(f"{prefix}centres", f"{name} centres of {spec.variable}", numbered, centres, spec.units)
                if predictor.sizes:
                    _add_variable(dataset, f"{prefix}cluster_sizes", numbered, "rows in the cluster", "1")[:] = (
                        predictor.sizes
                    )
            elif isinstance(predictor, PcaPredictor):
                components, (mean,) = (
                    predictor.as_fields(predictor.components),
                    predictor.as_fields(predictor.mean[None]),
                )
                add_field("components", f"principal components of {spec.variable}", numbered, components, "1")
                add_field("mean_field", f"mean of {spec.variable}", [], mean, spec.units)
                _add_variable(dataset, "variance", numbered, "variance of the scores", None)[:] = predictor.variances
                shares = _add_variable(dataset, "variance_fraction", numbered, "share of all the variance", "1")
                shares[:] = predictor.shares_of_variance


def write_predictions(predictor: ModelPredictor, sources: list[Source], with_scores: bool, path: str) -> None:
    spec = _field_spec(predictor.model, path)
    assert isinstance(predictor, ClusterPredictor | PcaPredictor)
    units = "1" if spec.standardised or predictor.model.type == "fuzzy" else spec.units
    with _new_dataset(path) as dataset:
        rows = _add_axis(dataset, *_axis_of_rows(sources, spec))
        labels = scores = None
        if isinstance(predictor, ClusterPredictor):
            labels = _add_variable(dataset, "labels", [rows], "number of the nearest centre", None, kind="i4")
        if with_scores or labels is None:
            part = predictor.model.type.partition("+")[0]
            name, description = _SCORES.get(part, ("scores", "coordinate along the component"))
            scores = _add_variable(dataset, name, [rows, _add_numbers(dataset, predictor)], description, units)
        done = 0
        for source in sources:
            for block in predictor.blocks_of(source, with_scores, need_labels=False):
                shard = predictor.shard_of(block)
                span = slice(done, done := done + shard.example_count)
                values: np.ndarray | None
                if isinstance(predictor, PcaPredictor):
                    values = predictor.answers(shard)
                else:
                    assert labels is not None
                    labels[span], values = predictor.predict(shard, with_scores)
                if scores is not None:
                    scores[span] = values


def _field_spec(model: Model, path: str) -> ArraySpec:
    if not (isinstance(model.input, ArraySpec) and model.input.variable):
        raise UserError(f"{path}: netCDF is written only for a model of a netCDF field; choose another ending")
    return model.input


def _axis_of_rows(sources: list[Source], spec: ArraySpec) -> tuple[Axis, int]:
    """Joins the files' first axes. The result has coordinates only if they all do."""
    axes, count = [], 0
    for source in sources:
        with opened(source, spec.variable) as array:
            axes.append(axis_of(array, 0) if source.binary_format == "netcdf" else Axis(name="row", coordinates=None))
            count += array.shape[0]
    if any(axis.coordinates is None for axis in axes):
        return replace(axes[0], coordinates=None), count
    joined = [
        value for axis, source in zip(axes, sources, strict=True) for value in _in_units_of(axes[0], axis, source)
    ]
    return replace(axes[0], coordinates=joined), count


def _in_units_of(first: Axis, axis: Axis, source: Source) -> list[float]:
    """Each year's file may count its times from another day."""
    from netCDF4 import date2num, num2date

    wanted, found = (each.attributes or {} for each in (first, axis))
    if all(wanted.get(name) == found.get(name) for name in ("units", "calendar")):
        return axis.coordinates or []
    try:
        dates = num2date(np.array(axis.coordinates), found["units"], found.get("calendar", "standard"))
        return np.asarray(date2num(dates, wanted["units"], wanted.get("calendar", "standard")), float).tolist()
    except (KeyError, ValueError, TypeError, OverflowError):
        raise UserError(
            f"{source.name}: its {axis.name} has other units than the first file's; predict it apart"
        ) from None


@contextmanager
def _new_dataset(path: str) -> Iterator[Any]:
    extras.require("netcdf")
    from netCDF4 import Dataset

    with TemporaryDirectory() as folder:  # the library needs a name of its own, and may take some names for addresses
        own_path = os.path.join(folder, "output.nc")
        try:
            with Dataset(own_path, "w") as dataset:
                dataset.Conventions = "CF-1.8"
                yield dataset
        except RuntimeError as error:
            raise UserError(f"{path}: could not be written ({error})") from None
        with open(own_path, "rb") as written, NewFile(path) as file:
            shutil.copyfileobj(written, file)


def _unused(name: str, dataset: Any) -> str:
    """One of the input's dimensions may have a name of ours."""
    return _unused(f"{name}_", dataset) if name in dataset.dimensions or name in dataset.variables else name


def _add_axis(dataset: Any, axis: Axis, size: int) -> str:
    name = dataset.createDimension(_unused(axis.name, dataset), size).name
    if axis.coordinates is not None:
        variable = dataset.createVariable(name, "f8", [name])
        variable.setncatts(axis.attributes or {})
        variable[:] = axis.coordinates
    return name


def _add_numbers(dataset: Any, predictor: DensePredictor) -> str:
    """Clusters count from 0 and components from 1, as in the text that the tools print."""
    name, first = ("component", 1) if isinstance(predictor, PcaPredictor) else ("cluster", 0)
    if getattr(dataset.variables.get(name), "long_name", None) != f"number of the {name}":
        described, name = f"number of the {name}", _unused(name, dataset)
        variable = dataset.createVariable(name, "i4", [dataset.createDimension(name, len(predictor.labels))])
        variable.long_name = described
        variable[:] = first + np.arange(len(predictor.labels))
    return name


def _add_variable(
    dataset: Any,
    name: str,
    dimensions: list[str],
    description: str,
    units: str | None,
    kind: str = "f8",
    fill: float | None = None,
) -> Any:
    variable = dataset.createVariable(_unused(name, dataset), kind, dimensions, fill_value=fill)
    variable.setncatts({"long_name": description} | ({"units": units} if units else {}))
    return variable
