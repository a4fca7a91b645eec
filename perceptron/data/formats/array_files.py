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
    except Exception as error:  # each library has its own kinds
        if "Python objects" in str(error):
            raise UserError(f"{source.name}: holds Python objects; save it as numbers, with astype(float)") from None
        raise UserError(f"{source.name}: the file is damaged or cut short ({error})") from None


def chunk_rows(array: Any) -> int:
    """How many rows the file compresses together."""
    chunks = array.chunking() if hasattr(array, "chunking") else None
    return chunks[0] if isinstance(chunks, list) else 1


def _checked(source: Source, array: Any) -> Any:
    if not isinstance(kind := getattr(array, "datatype", array.dtype), np.dtype) or kind.kind not in "biuf":
        raise UserError(f"{source.name}: expected an array of real numbers, and its type is {array.dtype}")
    if not array.shape or not prod(array.shape[1:]):
        raise UserError(f"{source.name}: expected rows of numbers, and its shape is {array.shape}")
    return array


def _variables(group: Any, prefix: str = "") -> dict[str, Any]:
    found = {prefix + name: variable for name, variable in group.variables.items()}
    for name, inner in group.groups.items():
        found |= _variables(inner, f"{prefix}{name}/")
    return found


def _variable(source: Source, dataset: Any, name: str | None) -> Any:
    variables = _variables(dataset)
    if name is None:
        roles = ("bounds", "climatology", "coordinates")
        axes = {word for each in variables.values() for role in roles for word in str(getattr(each, role, "")).split()}
        fields = [name for name, each in variables.items() if each.ndim > 1 and each.name not in axes]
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
    count = 8 if dataset.data_model == "NETCDF3_64BIT_DATA" else 4
    offset = 4 if dataset.data_model == "NETCDF3_CLASSIC" else 8

    def counted(size: int) -> int:
        return count + size + -size % 4

    def attributes(owner: Any) -> int:
        values = {name: owner.getncattr(name, "latin-1") for name in owner.ncattrs()}
        sizes = [len(each) if isinstance(each, str | bytes) else np.asarray(each).nbytes for each in values.values()]
        return 4 + count + sum(counted(len(name)) + 4 + counted(size) for name, size in zip(values, sizes, strict=True))

    needed = 12 + 3 * count + sum(counted(len(name)) + count for name in dataset.dimensions) + attributes(dataset)
    for name, each in dataset.variables.items():
        needed += counted(len(name)) + count * (2 + each.ndim) + attributes(each) + 4 + offset
        needed += prod(each.shape) * each.dtype.itemsize
    if (size := os.path.getsize(source.path)) < needed:
        raise UserError(f"{source.name}: the file is cut short; it has {size:,} bytes, and needs {needed:,}")
