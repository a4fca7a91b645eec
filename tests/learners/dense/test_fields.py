"""netCDF output, area weights and scaling, against xarray, eofs and scikit-learn."""

from pathlib import Path

import numpy as np
import pandas
import pytest
import xarray
from eofs.standard import Eof
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

import perceptron
from tests.cli.tools import call, predict, refusal, train
from tests.make.runs import make
from tests.support import CORPORA, write


@pytest.fixture(autouse=True)
def field(in_own_folder):
    rng = np.random.default_rng(0)
    values = 280 + np.tensordot(rng.normal(size=(40, 4)) * [8, 4, 2, 1], rng.normal(size=(4, 4, 5)), 1)
    values[:, 1, 2] = np.nan
    coordinates = {
        "time": pandas.date_range("2001-01-01", periods=40),
        "y": ("y", [90.0, 60, 20, -10], {"units": "degrees_north"}),
        "lon": ("lon", np.arange(5.0), {"units": "degrees_east"}),
    }
    array = xarray.DataArray(values, coordinates, name="sst", attrs={"units": "K"})
    array.to_netcdf("field.nc", encoding={"sst": {"_FillValue": -999.0}})
    return array


def written(tool, *words):
    call(tool, "--model", "model", "--output", "out.nc", *words)
    return xarray.load_dataset("out.nc")


@pytest.mark.parametrize("by_area", [False, True])
@pytest.mark.parametrize("path", ["field.nc", CORPORA / "netcdf" / "sst_ndjfm_anom.nc"], ids=["made", "public"])
def test_components_agree_with_eofs(path, by_area):
    if not Path(path).exists():
        pytest.skip("needs sst_ndjfm_anom.nc in CORPORA")
    make(INPUT=path, TYPE="pca", SHARD=3, OPTS=f"--k 3 --area-weights {by_area}", OUTPUT="model")
    given, ours = xarray.load_dataset(path).sst, written("dump-mp")
    latitudes = given[given.dims[1]].values.astype(float)
    theirs = Eof(given.values, np.sqrt(np.cos(np.radians(latitudes)))[:, None] if by_area else None)
    signs = np.sign(np.nansum(theirs.eofs(neofs=3) * ours.components.values, axis=(1, 2)))
    np.testing.assert_allclose(ours.components, theirs.eofs(neofs=3) * signs[:, None, None], atol=1e-6)
    np.testing.assert_allclose(ours.variance, theirs.eigenvalues(3), rtol=1e-6)
    np.testing.assert_allclose(ours.variance_fraction, theirs.varianceFraction(3), rtol=1e-6)
    xarray.testing.assert_allclose(ours.mean_field, given.mean("time"), atol=1e-5)
    scores = written("predict-mp", "--input", path).scores
    np.testing.assert_allclose(scores, theirs.pcs(npcs=3) * signs, atol=1e-4)
    assert (scores.time == given.time).all() and scores.component.values.tolist() == [1, 2, 3]


@pytest.mark.parametrize("flags", [[], ["--scale", "--area-weights"]])
def test_centres_are_the_means_of_their_rows_in_the_inputs_units(field, flags):
    kind = "--type", "kmeans+fuzzy+pca", "--k", 3, "--iter", 300, "--tol", 1e-12
    call("train-mp", "--input", "field.nc", "--output", "model", *kind, *flags)
    ours, predicted = written("dump-mp"), written("predict-mp", "--input", "field.nc", "--scores")
    np.testing.assert_allclose(ours.centres, field.groupby(predicted.labels).mean(), rtol=1e-6)
    assert ours.cluster_sizes.values.tolist() == np.bincount(predicted.labels).tolist()
    assert (predicted.distance.argmin("cluster") == predicted.labels).all()
    assert (ours.centres.units, ours.centres.encoding["_FillValue"], ours.y.units) == ("K", -999, "degrees_north")
    memberships = written("predict-mp", "--input", "field.nc", "--scores", "--part", "fuzzy").membership
    np.testing.assert_allclose(ours.fuzzy_cluster_sizes, memberships.sum("time"), rtol=1e-4)
    call("train-mp", "--input", "field.nc", "--init", "model", "--output", "model", "--iter", 1)
    np.testing.assert_allclose(written("dump-mp").centres, ours.centres, rtol=1e-6)


def test_the_times_of_several_files_are_joined(field):
    Path("years").mkdir()
    field[:9].to_netcdf("years/a.nc")
    field[9:].to_netcdf("years/b.nc", encoding={"time": {"units": "hours since 1990-01-01"}})
    call("train-mp", "--input", "years", "--type", "kmeans", "--k", 2, "--output", "model")
    assert written("predict-mp", "--input", "years").equals(written("predict-mp", "--input", "field.nc"))


@pytest.mark.parametrize("name", ["rows.csv", "rows.npy"])
def test_scaling_is_that_of_scikit_learn(name):
    X = np.random.default_rng(0).normal(size=(90, 3)).cumsum(axis=1) * [1e-3, 1, 1e4] + 7
    X = np.column_stack([X, np.ones(90)])
    np.save("rows.npy", X)
    pandas.DataFrame(X, columns=list("abcd")).to_csv("rows.csv", index=False)
    make(INPUT=name, TYPE="pca", SHARD=4, OPTS="--k 3 --scale", OUTPUT="model")
    ours = perceptron.load("model")
    expected = PCA(3).fit_transform(StandardScaler().fit_transform(X))
    np.testing.assert_allclose(abs(ours.transform(X)), abs(expected), atol=1e-3)
    np.testing.assert_allclose((ours.inverse_transform(ours.transform(X)) - X) / [1e-3, 1, 1e4, 1], 0, atol=1e-5)


@pytest.mark.long
def test_the_report_has_maps_and_sizes():
    make(INPUT="field.nc", TYPE="kmeans+pca", SHARD=2, OPTS="--k 2")
    make("report")
    page = Path("report.html").read_text()
    assert all(text in page for text in ["centres, less the mean", "of the variance", "Rows in the largest kmeans"])
    assert page.count("<image") >= 4


def test_what_does_not_apply_is_refused():
    rows = train("1 1:1 2:3\n1 1:2\n1 2:2\n", "--type", "pca")
    assert "only for a model of a netCDF" in refusal("dump-mp", "--model", rows, "--output", "x.nc")
    assert "only for a model" in refusal("predict-mp", "--model", rows, "--input", "model.txt", "--output", "x.nc")
    assert predict(rows, "1:1\n")
    np.save("rows.npy", np.eye(3))
    for data, flag, message in [
        ("model.txt", "--scale", "for tables and arrays"),
        (write("table.csv", "a,b\n1,2\n3,5\n"), "--area-weights", "for netCDF fields"),
        ("rows.npy", "--area-weights", "dimension of latitudes"),
    ]:
        assert message in refusal("train-mp", "--type", "pca", "--input", data, flag, "--output", "new")
