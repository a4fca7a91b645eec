"""The array in a .npy or netCDF file, read in place by ranges of its first dimension."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from typing import Any

import numpy as np

from perceptron.core import extras
from perceptron.core.errors import UserError, listing, suggestion
from perceptron.data.formats.arrays.netcdf_header import check_header
from perceptron.data.io.sources import Source


@contextmanager
def opened(source: Source, variable: str | None) -> Iterator[Any]:
    """Something with `shape`, `dtype` and slices, which are unpacked and masked where the file says so."""
    if source.binary_format not in ("npy", "netcdf"):
        raise UserError(f"{source.name}: expected a .npy or netCDF file, neither compressed nor piped")
    try:
        if source.binary_format == "npy":
            yield _checked(source, np.lib.format.open_memmap(source.path, "r"))
            return
        extras.require("netcdf")
        from netCDF4 import Dataset

        check_header(source.path)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of other variables, whose types it cannot read
            dataset = Dataset(os.path.abspath(source.path))
        with dataset:
            yield _checked(source, _variable(source, dataset, variable))
    except (UserError, MemoryError):
        raise
    except Exception as error:  # each library raises errors of its own
        if "Python objects" in str(error):
            raise UserError(f"{source.name}: holds Python objects; save it as numbers, with astype(float)") from None
        raise UserError(f"{source.name}: the file is damaged or cut short ({error})") from None


def chunk_rows(array: Any) -> int:
    """How many rows the file compresses together."""
    chunks = array.chunking() if hasattr(array, "chunking") else None
    return chunks[0] if isinstance(chunks, list) else 1


def _checked(source: Source, array: Any) -> Any:
    value_type = getattr(array, "datatype", array.dtype)  # netCDF has types that NumPy lacks
    if not isinstance(value_type, np.dtype) or value_type.kind not in "biuf":
        raise UserError(f"{source.name}: expected an array of real numbers, and its type is {array.dtype}")
    if not array.shape or not prod(array.shape[1:]):
        raise UserError(f"{source.name}: expected rows of numbers, and its shape is {array.shape}")
    return array


def _variables(group: Any, prefix: str = "") -> dict[str, Any]:
    found = {prefix + name: variable for name, variable in group.variables.items()}
    for name, inner in group.groups.items():
        found |= _variables(inner, f"{prefix}{name}/")
    return found


def _fields(variables: dict[str, Any]) -> list[str]:
    """The variables of several dimensions that hold data, and not the coordinates of another."""
    coordinates = set()
    for variable in variables.values():
        for attribute in "bounds", "climatology", "coordinates":
            coordinates.update(str(getattr(variable, attribute, "")).split())
    return [name for name, variable in variables.items() if variable.ndim > 1 and variable.name not in coordinates]


def _variable(source: Source, dataset: Any, name: str | None) -> Any:
    variables = _variables(dataset)
    if name is None:
        fields = _fields(variables)
        if len(fields) != 1:
            raise UserError(
                f"{source.name}: pick a variable with FORMULA='~ name' (--formula); "
                f"there are {listing(fields or [*variables], 30) or 'none'}"
            )
        name = fields[0]
    if name not in variables:
        raise UserError(f"{source.name}: has no variable {name}; {suggestion(name, [*variables])}")
    return variables[name]


def variable_name(array: Any) -> str | None:
    return f"{array.group().path}/{array.name}".lstrip("/") if hasattr(array, "group") else None
