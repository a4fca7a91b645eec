"""The check that stands between a netCDF-3 file and the library, which a damaged header can crash."""

from pathlib import Path

import netCDF4
import numpy as np
import pytest

from perceptron.data.formats.arrays.netcdf_header import check_header
from tests.fuzz.contract import put, train

FORMATS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]


def netcdf_bytes(format, times=None, types=("f4",)):
    """With None for `times`, the variables have records."""
    with netCDF4.Dataset("whole.nc", "w", format=format) as file:
        file.title = "Température"
        file.createDimension("time", times)
        file.createDimension("x", 3)
        for number, dtype in enumerate(types):
            variable = file.createVariable(f"v{number}", dtype, ("time", "x"))
            variable.valid_range = np.array([0, 100], dtype)
            variable[:] = np.arange(12).reshape(4, 3)
    return Path("whole.nc").read_bytes()


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("times", [None, 4])
@pytest.mark.parametrize("types", [["i1"], ["i2"], ["i1", "i2", "f8"]])
def test_a_file_passes_only_if_it_has_its_last_value(format, times, types):
    whole = netcdf_bytes(format, times, types)
    last_value = np.array(11, f">{types[-1]}").tobytes()
    end = whole.rindex(last_value) + len(last_value)
    check_header(put("cut.nc", whole[:end]))
    for length in [*range(4, end, 23), end - 1]:
        with pytest.raises(ValueError):
            check_header(put("cut.nc", whole[:length]))


@pytest.mark.parametrize("format", FORMATS)
def test_no_huge_number_in_a_header_crashes_the_library(format):
    whole = netcdf_bytes(format)
    for at in range(4, len(whole), 4):
        train(put("damaged.nc", whole[:at] + b"\x3a\0\0\3" + whole[at + 4 :]), "--type", "pca")
