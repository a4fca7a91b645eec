"""netCDF files with odd shapes, types and attributes, some of them damaged.

Only the bytes of netCDF-3 are damaged. Those of netCDF-4 are parsed by the HDF5 library alone.
"""

import os

import numpy as np

from tests.fuzz.contract import put

_ATTRIBUTES = ["scale_factor", "add_offset", "missing_value", "valid_range", "valid_min", "valid_max", "_Unsigned"]
_ATTRIBUTES += ["units", "coordinates", "bounds", "axis"]
_VALUES = [0.5, 0, -1, 4, 1e30, 1e300, np.nan, np.inf, [0, 100], [100, 0], [1, 2, 3], [0.5, np.nan], np.int16(9)]
_VALUES += ["", "true", "1.5", "lat", "T", "days since 2000-01-01"]
_WORDS = [*range(14), 256, 257, 1025, 2**16, 2**29, 2**31 - 1, 2**31, 2**32 - 1]
_LENGTHS = {"time": 6, "lat": 2, "lon": 2}
_DIMENSIONS = list(_LENGTHS)


def write_netcdf(name, choices):
    import netCDF4  # slow to import, and only one target needs it

    put(name, b"")
    format = choices.among(["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4"])
    with netCDF4.Dataset(name, "w", format=format) as file:
        lengths = {dimension: choices.among([usual] * 4 + [1, 3]) for dimension, usual in _LENGTHS.items()}
        unlimited = choices.among([None, "time"])
        for dimension, length in lengths.items():
            file.createDimension(dimension, None if dimension == unlimited else length)
        shapes = {"sst": _DIMENSIONS[: choices.among([3, 3, 3, 2, 1, 0])]}
        shapes |= choices.among([{}, {"lat": ["lat"], "lon": ["lon"]}, {"time": ["time"]}, {"wind": _DIMENSIONS}])
        for variable_name, dimensions in shapes.items():
            dtype, fill = choices.among(["f4", "f8", "i2", "i1", "i4"]), choices.among([None, 0, 9])
            variable = file.createVariable(variable_name, dtype, dimensions, fill_value=fill)
            shape = [lengths[dimension] for dimension in dimensions]
            values = np.arange(np.prod(shape)).reshape(shape) ** 2 % 101
            with np.errstate(all="ignore"):
                variable[:] = (values * choices.among([1, 1, 1, 0, -1, 1e30, np.nan, np.inf])).astype(dtype)
            for _ in range(choices.below(4)):
                variable.setncattr(choices.among(_ATTRIBUTES), choices.among(_VALUES))
    os.truncate(name, os.path.getsize(name) - choices.among([0] * 14 + [1, 20]))
    if format != "NETCDF4":
        _damage(name, choices)
    return name


def _damage(name, choices):
    """Most of so small a file is its header, which is made of 4-byte words."""
    with open(name, "r+b") as file:
        for _ in range(choices.among([0, 1, 1, 2, 3])):
            word = 4 * choices.below(os.path.getsize(name) // 4)
            if choices.among([True, False]):
                file.seek(word)
                file.write(choices.among(_WORDS).to_bytes(4, "big"))
            else:
                file.seek(word + choices.below(4))
                file.write(choices.take(1))
