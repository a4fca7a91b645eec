""".npy and netCDF files, as users save them and as they get damaged."""

import gzip
import random
from pathlib import Path

import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_allclose

from perceptron.core.errors import UserError
from perceptron.data.description import Description, LearnerNeeds
from perceptron.data.formats.readers import reader_for
from perceptron.data.formats.training_input import read_as_one_shard, training_spec
from perceptron.data.io.sources import Source
from perceptron.data.specs import CENTRED
from tests.cli.tools import call, refusal
from tests.support import write

FIELD = np.arange(7 * 2 * 3.0).reshape(7, 2, 3)
KINDS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4"]


def spec_and_sources(*paths, **description):
    sources = [Source(path) for path in paths]
    return training_spec(sources, Description(**description), LearnerNeeds(supervised=False, numbers=CENTRED)), sources


def read(*paths, **description):
    """The rows for training, and the names of their columns."""
    spec, shard = read_as_one_shard(*spec_and_sources(*paths, **description))
    return np.reshape(shard.dense, (shard.example_count, -1)), reader_for(spec).column_names()


def npy(values, name="a.npy"):
    np.save(name, values)
    return name


def netcdf(values=FIELD, kind="NETCDF4", names=("sst",), stored="f4", fill=None, **attributes):
    with netCDF4.Dataset("a.nc", "w", format=kind) as file:
        file.title = "Meerestemperatur in °C"
        for name, size in ("time", None), ("y", 2), ("x", 3), ("ends", 2):
            file.createDimension(name, size)
        file.createVariable("time", "f8", ("time",)).bounds = "time_ends"
        file.createVariable("time_ends", "f8", ("time", "ends"))
        for name in names:
            variable = file.createVariable(name, stored, ("time", "y", "x"), fill_value=fill, zlib=kind == "NETCDF4")
            variable.setncatts(attributes)
            variable.set_auto_maskandscale(False)
            variable[:] = values
    return "a.nc"


def refused(path, *flags):
    return refusal("train-mp", "--type", "pca", "--input", path, "--output", "model", *flags)


@pytest.mark.parametrize(
    ("saved", "precision"), [("f8", "f8"), (">f8", "f8"), ("f4", "f4"), ("f2", "f4"), ("u1", "f4"), (">i4", "f8")]
)
@pytest.mark.parametrize("order", "CF")
def test_every_real_type_and_order(saved, precision, order):
    values, names = read(npy(FIELD.astype(saved, order=order)))
    assert (values.tolist(), values.dtype, names[4]) == (FIELD.reshape(7, 6).tolist(), precision, "[1,1]")


def test_a_vector_is_one_column():
    values, names = read(npy(np.array([True, False])))
    assert (values.tolist(), names) == ([[1], [0]], ["0"])


def test_files_are_joined_at_the_greater_precision():
    values, _ = read(npy(np.ones((1, 1), "f4")), npy(np.array([[1 + 1e-12]]), "b.npy"))
    assert values.tolist() == [[1], [1 + 1e-12]]


def test_land_is_dropped_and_a_gap_takes_the_mean():
    values, names = read(npy([[1, np.nan, 5], [np.nan, np.nan, 6], [4, np.nan, 7]]))
    assert (values.tolist(), names) == ([[1, 5], [2.5, 6], [4, 7]], ["0", "2"])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("missing", [{"fill": -99}, {"missing_value": np.int16(-99)}, {"valid_min": np.int16(0)}])
def test_packing_and_fill_values(kind, missing):
    packed = FIELD.astype("i2")
    packed[:, 0, 0] = -99
    values, names = read(netcdf(packed, kind, stored="i2", scale_factor=0.5, add_offset=270.0, **missing))
    assert_allclose(values, FIELD.reshape(7, 6)[:, 1:] / 2 + 270)
    assert names[0] == "sst[0,1]"


def test_the_formula_picks_a_variable():
    path = netcdf(names=("sst", "ice/cover"))
    assert read(path, formula="~ ice/cover")[1][0] == "ice/cover[0,0]"
    assert "FORMULA='~ name' (--formula); there are sst, ice/cover" in refused(path)
    assert "has no variable ssts; did you mean sst?" in refused(path, "--formula", "~ ssts")
    assert "name one variable" in refused(path, "--formula", "~ sst + ice")
    assert "does not apply" in refused(npy(FIELD), "--formula", "~ sst")


@pytest.mark.parametrize("shards", [1, 3, 20])
def test_the_shards_slabs_are_all_the_rows_in_order(shards):
    spec, sources = spec_and_sources(netcdf(), npy(FIELD[:0], "b.npy"), npy(FIELD[:4] + 100))
    reader = reader_for(spec)
    dialects = [reader.dialect(source, False) for source in sources]
    slabs = [list(reader.blocks_of_shard(sources, dialects, number + 1, shards)) for number in range(shards)]
    reader = reader_for(reader.completed_spec(map(reader.survey, slabs)))
    joined = np.concatenate([reader.prepare(blocks).dense for blocks in slabs])
    assert joined.tolist() == np.append(FIELD, FIELD[:4] + 100).tolist()


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.array([[1, "a"]], object), "holds Python objects"),
        (np.array([["a"]]), "expected an array of real numbers"),
        (np.ones((2, 2), complex), "expected an array of real numbers"),
        (np.zeros(2, "f4,f4"), "expected an array of real numbers"),
        (np.float64(1), "its shape is ()"),
        (np.ones((3, 0)), "its shape is (3, 0)"),
        (np.ones((0, 3)), "no rows"),
        (np.ones((0, 4000, 4000)), "a row has 16,000,000 cells"),
        (np.full((2, 2), np.nan), "only missing cells"),
        ([[1, 2], [3, -np.inf]], "a.npy: row 1 (from 0) has the value -inf"),
        ([[1, 1e20], [3, 4]], "declared fill value"),
    ],
)
def test_odd_arrays_are_refused(values, cause):
    assert cause in refused(npy(values))


@pytest.mark.parametrize("kind", [*KINDS, "npy"])
@pytest.mark.parametrize("lost", [1, 30, -20])
def test_a_file_that_is_cut_short_is_refused(kind, lost):
    path = npy(FIELD) if kind == "npy" else netcdf(kind=kind)
    assert "cut short" in refused(write(path, Path(path).read_bytes()[:-lost]))


def test_a_damaged_npy_header_gives_a_result_or_a_message():
    whole, rng, refusals = Path(npy(FIELD)).read_bytes(), random.Random(0), 0
    for _ in range(100):
        at = rng.randrange(6, 80)
        try:
            read(write("a.npy", whole[:at] + bytes([rng.randrange(256)]) + whole[at + 1 :]))
        except UserError:
            refusals += 1
    assert refusals > 50


def test_arrays_in_the_wrong_place():
    path = npy(FIELD)
    np.savez("a.npz", FIELD)
    assert "must be a plain file" in refused("a.npz")
    assert "must be a plain file" in refused(write("a.npy.gz", gzip.compress(Path(path).read_bytes())))
    assert "an array has no labels" in refusal("train-mp", "--input", path, "--output", "model")
    assert "needs no splitting" in refusal("split-train", "--input", path, "--prefix", "part")
    call("train-mp", "--type", "pca", "--input", path, "--output", "model")
    for other, cause in [
        (npy(FIELD.reshape(7, 3, 2), "b.npy"), "expected rows of shape (2, 3), and found (3, 2)"),
        (write("b.csv", "a,b\n1,2\n"), "expected a .npy or netCDF file"),
    ]:
        assert cause in refusal("predict-mp", "--model", "model", "--input", other)
