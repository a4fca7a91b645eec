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
from perceptron.data.formats.sources import Source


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

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of other variables, whose types it cannot read
            dataset = Dataset(os.path.abspath(source.path))
        with dataset:
            _check_length(source, dataset)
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


def _check_length(source: Source, dataset: Any) -> None:
    """The library reads the lost end of a netCDF-3 file as zeros. This adds up the least that the format needs."""
    if not dataset.data_model.startswith("NETCDF3"):
        return
    # The sizes of the header's parts, in bytes.
    tag = 4
    count = 8 if dataset.data_model == "NETCDF3_64BIT_DATA" else 4
    offset = 4 if dataset.data_model == "NETCDF3_CLASSIC" else 8

    def counted_and_padded(size: int) -> int:
        return count + size + -size % 4

    def attribute_list(owner: Any) -> int:
        total = tag + count
        for name in owner.ncattrs():
            value = owner.getncattr(name, "latin-1")
            size = len(value) if isinstance(value, str | bytes) else np.asarray(value).nbytes
            total += counted_and_padded(len(name)) + tag + counted_and_padded(size)
        return total

    # The magic number with the number of records, and the starts of the lists of dimensions and of variables.
    needed = 3 * (tag + count) + attribute_list(dataset)
    needed += sum(counted_and_padded(len(name)) + count for name in dataset.dimensions)
    for name, variable in dataset.variables.items():
        needed += counted_and_padded(len(name)) + count * (2 + variable.ndim) + attribute_list(variable) + tag + offset
        needed += prod(variable.shape) * variable.dtype.itemsize
    size = os.path.getsize(source.path)
    if size < needed:
        raise UserError(f"{source.name}: the file is cut short; it has {size:,} bytes, and needs {needed:,}")
