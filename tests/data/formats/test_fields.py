"""What the coordinates and attributes of a netCDF field say."""

import netCDF4
import numpy as np
import pytest

from tests.cli.tools import call, refusal
from tests.data.formats.test_arrays import read

VALUES = np.random.default_rng(0).normal(size=(8, 3, 4))
LATITUDES, LONGITUDES = [-10.1, 0, 10.1], [0, 90, 180, 270]


def field(
    name, values=VALUES, dimensions=("time", "lat", "lon"), lat=LATITUDES, lon=LONGITUDES, stored="f8", **attributes
):
    with netCDF4.Dataset(name, "w") as file:
        for dimension, size in zip(dimensions, values.shape, strict=True):
            file.createDimension(dimension, size)
        file.createVariable("lat", "f4" if name == "b.nc" else "f8", "lat")[:] = lat
        file.createVariable("lon", "f8", "lon")[:] = lon
        variable = file.createVariable("sst", stored, dimensions, fill_value=-99)
        variable.setncatts(attributes)
        variable.set_auto_maskandscale(False)
        variable[:] = values
    return name


def trained(path):
    return call("train-mp", "--type", "pca", "--k", 2, "--input", path, "--output", "model")


def predicted(path):
    return call("predict-mp", "--model", "model", "--input", path).stdout


def test_the_same_grid_in_another_order_is_reordered():
    assert trained(field("a.nc")).stderr == ""
    expected = predicted("a.nc")
    assert predicted(field("b.nc", VALUES[:, ::-1], lat=LATITUDES[::-1])) == expected
    assert np.array_equal(read("a.nc", "b.nc")[0], np.vstack([VALUES.reshape(8, -1)] * 2))
    assert predicted(field("b.nc", np.roll(VALUES, 2, axis=2), lon=[-180, -90, 0, 90])) == expected


def test_another_grid_is_refused():
    square = {"values": VALUES[:, :, :3], "lon": LATITUDES}
    trained(field("a.nc", **square))
    predicting = "predict-mp", "--model", "model", "--input"
    assert "lat has other coordinates (20, 30 ... 40)" in refusal(
        *predicting, field("b.nc", **square, lat=[20, 30, 40])
    )
    assert "dimensions are lon, lat" in refusal(*predicting, field("b.nc", **square, dimensions=("time", "lon", "lat")))


PACKED = np.array([1500, 2000, 2500, 3000, 4500, -99] * 16).reshape(8, 3, 4)


@pytest.mark.parametrize("valid_range", [np.float32([-5, 40]), np.float64([-5.5, 40.5]), np.int16([-500, 4000])])
def test_a_valid_range_is_in_the_units_of_its_type(valid_range):
    path = field("a.nc", PACKED, stored="i2", scale_factor=0.01, valid_range=valid_range)
    assert read(path)[0][0] == pytest.approx([15, 20, 25, 30] * 2)
    assert trained(path).stderr == ""


def refused_training(path):
    return refusal("train-mp", "--type", "pca", "--input", path, "--output", "model")


def test_a_packed_range_that_hides_most_cells_is_refused():
    values = np.where(PACKED == 1500, 15, PACKED)
    path = field("a.nc", values, stored="i2", scale_factor=0.01, valid_range=np.int16([-5, 40]))
    assert "outside its valid range" in refused_training(path)


def test_rows_that_are_slices_of_the_map_are_refused_and_members_of_an_ensemble_are_not():
    message = refused_training(field("a.nc", VALUES.T, dimensions=("lon", "lat", "time")))
    assert "the rows of sst are its first dimension, lon, and not time" in message
    members = field("a.nc", VALUES.reshape(4, 2, 3, 4), dimensions=("member", "time", "lat", "lon"))
    assert "its first dimension, member" in trained(members).stderr
