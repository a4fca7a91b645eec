"""A netCDF field must be the quantity that the model learned: in its units, and at its level."""

import netCDF4
import numpy as np
import pytest

from perceptron.data.formats.arrays.netcdf_units import plain_units
from tests.cli.tools import call, refusal

VALUES = np.random.default_rng(0).normal(size=(8, 3, 4))
TRAINING = "train-mp", "--type", "kmeans", "--k", 2, "--formula", "~ t", "--output", "model", "--input"
SCORING = "eval-mp", "--model", "model", "--input"


def field(name, units="K", level=500, level_units="hPa", as_dimension=False, member=1):
    """Its level is a dimension of length 1, or a scalar coordinate as xarray's `sel` leaves it."""
    sizes = {"time": 8, **({"p": 1} if as_dimension else {}), "y": 3, "x": 4}
    with netCDF4.Dataset(name, "w") as file:
        for dimension, size in sizes.items():
            file.createDimension(dimension, size)
        pressure = file.createVariable("p", "f4", ["p"] if as_dimension else [])
        pressure[...], pressure.units = level, level_units
        file.createVariable("member", "i4")[...] = member
        variable = file.createVariable("t", "f8", list(sizes))
        variable.setncatts({"units": units, "coordinates": "member" if as_dimension else "member p"})
        variable[:] = VALUES.reshape(list(sizes.values()))
    return name


def test_other_units_are_refused():
    call(*TRAINING, field("a.nc"))
    assert "b.nc: t is in degC, and the model's in K; convert it" in refusal(*SCORING, field("b.nc", "degC"))
    assert "b.nc: t is in degC" in refusal(*TRAINING, "?.nc")
    assert call(*SCORING, field("b.nc", "kelvin")).stdout == call(*SCORING, field("b.nc", "")).stdout


@pytest.mark.parametrize("scored", [False, True])
@pytest.mark.parametrize("trained", [False, True])
def test_another_level_is_refused(trained, scored):
    call(*TRAINING, field("a.nc", as_dimension=trained))
    message = refusal(*SCORING, field("b.nc", level=850, as_dimension=scored))
    assert "t is at p 850 hPa, and the model's at p 500 hPa" in message
    same_level = field("b.nc", level=50000, level_units="Pa", as_dimension=scored, member=2)
    assert call(*SCORING, same_level).stdout == call(*SCORING, "a.nc").stdout


def test_spellings_of_units():
    groups = [
        ["K", "kelvin", "degK", "degrees_K", "Kelvins"],
        ["degC", "degree_Celsius", "Celsius", "°C", "deg C"],
        ["m/s", "m s-1", "m s**-1", "m.s^-1", "metres / second"],
        ["m"],
        ["kg/m2/s", "kg m-2 s-1"],
        ["mm/day", "mm d-1"],
        ["hPa", "millibars", "mb"],
        ["Pa"],
        ["1"],
        ["1e-3"],
        ["%", "percent"],
    ]
    spellings = [set(map(plain_units, group)) for group in groups]
    assert [len(each) for each in spellings] == [1] * len(groups)
    assert len(set().union(*spellings)) == len(groups)
