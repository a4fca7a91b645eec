"""k-means, fuzzy k-means and PCA, against scikit-learn and scikit-fuzzy."""

import array_api_strict
import netCDF4
import numpy as np
import pytest
import skfuzzy
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA

from perceptron.core.errors import UserError
from perceptron.core.records import replace
from perceptron.data.formats.arrays.reader import array_shards
from perceptron.executors.memory.prepared import InMemory
from perceptron.learners.dense import devices
from perceptron.learners.dense.given_centres import model_of_centres
from perceptron.learning.learner import new_learner
from perceptron.models.files import open_model
from perceptron.prediction.predictor import predictor_for
from tests.cli.tools import call
from tests.learners.dense.matrices import matrices_of

ALL = "kmeans+fuzzy+pca"


def blobs(rows=3000, width=11, centres=6, spread=4.0):
    return make_blobs(rows, width, centers=centres, cluster_std=spread, random_state=0)[0]


def fit(rows, kind, shard_count=3, rounds=50, start=None, weights=None, seed=0, **options):
    """The predictor of the model's first part. `start` is the centres to start from."""
    spec, shards = array_shards(rows, shard_count)
    if weights is not None:
        ends = np.cumsum([shard.example_count for shard in shards])
        shares = np.split(np.asarray(weights, float), ends[:-1])
        shards = [
            replace(shard, weights=share.data, total_weight=share.sum())
            for shard, share in zip(shards, shares, strict=True)
        ]
    init = None if start is None else model_of_centres(start, spec, None)
    return predictor_for(
        InMemory(new_learner(kind, options, seed, "adaptive", init), spec, shards, rounds, init=init).train()
    )


def inertia(fitted, rows):
    return cdist(rows, fitted.centres, "sqeuclidean").min(axis=1).sum()


def assert_same_parts(fitted, other, **tolerance):
    theirs = matrices_of(other.model)
    for name, matrix in matrices_of(fitted.model).items():
        assert_allclose(matrix, theirs[name], **tolerance)


def assert_same_components(fitted, rows, tolerance):
    peer = PCA(len(fitted.variances), svd_solver="full").fit(rows.astype(float))
    signs = np.sign(np.vecdot(fitted.components, peer.components_))
    assert_allclose(fitted.components * signs[:, None], peer.components_, atol=tolerance)
    assert_allclose(fitted.variances, peer.explained_variance_, rtol=tolerance)
    assert_allclose(fitted.shares_of_variance, peer.explained_variance_ratio_, rtol=tolerance)
    assert_allclose(fitted.mean, peer.mean_, atol=tolerance)
    return peer, signs


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(devices.Device, "tile_values", 1)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-11), (np.float32, 1e-4)])
@pytest.mark.parametrize("rounds", [1, 4, 100])
def test_kmeans_is_lloyds(dtype, tolerance, rounds):
    rows = blobs().astype(dtype)
    fitted = fit(rows, "kmeans", rounds=rounds, start=rows[:7], tol=0)
    peer = KMeans(7, init=rows[:7], n_init=1, max_iter=rounds, tol=0).fit(rows)
    assert_allclose(fitted.centres, peer.cluster_centers_, atol=tolerance)
    labels, distances = fitted.predict(fitted.reader.shard_to_predict(rows), True)
    assert (labels == peer.labels_).all()
    assert_allclose(distances, cdist(rows, fitted.centres), atol=1e-6)
    assert fitted.model.training.round == peer.n_iter_
    assert fitted.model.training.converged == (rounds == 100)


def test_empty_clusters_take_the_farthest_rows():
    rows = blobs()
    start = np.vstack([rows[:4], np.full((2, 11), 1000.0)])
    fitted, peer = fit(rows, "kmeans", rounds=1, start=start), KMeans(6, init=start, n_init=1, max_iter=1).fit(rows)
    assert_allclose(np.sort(fitted.centres, axis=0), np.sort(peer.cluster_centers_, axis=0), atol=1e-11)


def test_an_empty_cluster_stays_where_it_is_if_no_row_can_be_spared():
    start = np.array([[0.0], [1.0], [50.0]])
    assert fit(np.array([[0.0], [1.0]] * 4), "kmeans", start=start).centres.tolist() == start.tolist()


@pytest.mark.parametrize("fuzzifier", [1.3, 2, 3])
def test_fuzzy_is_scikit_fuzzys(fuzzifier):
    rows = blobs(1500)
    start = rows[:5]  # so some distances are 0
    shares = skfuzzy.cmeans_predict(rows.T, start, fuzzifier, 0, 1, seed=0)[0]
    centres, shares, _, distances, *_ = skfuzzy.cmeans(rows.T, 5, fuzzifier, 0, 6, init=shares)
    fitted = fit(rows, "fuzzy", rounds=6, start=start, fuzzifier=fuzzifier, tol=0)
    assert_allclose(fitted.centres, centres, atol=1e-7)
    shard = fitted.reader.shard_to_predict(rows)
    assert_allclose(fitted.predict(shard, True).scores, shares.T, atol=1e-7)
    assert fitted.measure(shard)[0] == pytest.approx((shares**fuzzifier * distances**2).sum())


@pytest.mark.parametrize(("fuzzifier", "scale"), [(1.001, 1), (10, 1), (2, 1e-12), (2, 1e12)])
def test_fuzzy_stays_finite_in_single_precision(fuzzifier, scale):
    rows = blobs(300, spread=0.1)
    fitted = fit((rows * scale).astype(np.float32), "fuzzy", rounds=3, k=6, fuzzifier=fuzzifier)
    assert cdist(rows, fitted.centres / scale).min(axis=1).max() < 1


@pytest.mark.parametrize(
    ("shape", "offset", "dtype", "tolerance"),
    [
        ((2000, 12), 0, np.float64, 1e-9),
        ((2000, 12), 1e9, np.float64, 1e-5),
        ((2000, 12), 1e4, np.float32, 1e-4),
        ((20, 5000), 1e6, np.float64, 1e-7),
    ],
)
def test_pca_is_scikit_learns(shape, offset, dtype, tolerance):
    rows = (blobs(*shape) + offset).astype(dtype)
    fitted = fit(rows, "pca", k=4)
    peer, signs = assert_same_components(fitted, rows, tolerance)
    scores = fitted.answers(fitted.reader.shard_to_predict(rows))
    assert_allclose(scores * signs, peer.transform(rows.astype(float)), atol=100 * tolerance)


@pytest.mark.parametrize("rows", [blobs(5, 30), blobs(30, 5), np.ones((4, 6)), np.ones((6, 4))])
def test_components_are_orthonormal_even_with_no_variance_left(rows):
    components = fit(rows, "pca", k=8).components
    assert_allclose(components @ components.T, np.eye(min(rows.shape)), atol=1e-12)


def test_clusters_keep_their_precision_under_a_large_mean():
    rows = blobs()
    near, far = (fit(rows + offset, "kmeans", rounds=5, start=rows[:6] + offset) for offset in (0, 1e9))
    assert_allclose(far.centres - 1e9, near.centres, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "variable"), [("sst_ndjfm_anom.nc", "sst"), ("ostia_monthly.nc", "surface_temperature")]
)
def test_sea_temperatures(corpus, name, variable):
    with netCDF4.Dataset(path := corpus(f"netcdf/{name}")) as file:
        field = file[variable][:]
    rows = np.ma.compress_cols(field.reshape(len(field), -1)).astype(float)
    flags = ["--input", path, "--type", ALL, "--k", 4, "--tol", 0]
    call("train-mp", *flags, "--iter", 1, "--output", "start")
    call("train-mp", *flags, "--iter", 5, "--output", "model", "--init", "start")
    start = predictor_for(open_model("start")).centres
    parts = {name: predictor_for(part) for name, part in open_model("model").parts().items()}
    assert_same_components(parts["pca"], rows, 1e-6)
    lloyd = KMeans(4, init=start, n_init=1, max_iter=5, tol=0).fit(rows)
    assert_allclose(parts["kmeans"].centres, lloyd.cluster_centers_, atol=1e-4)
    shares = 1 / cdist(start, rows, "sqeuclidean")
    assert_allclose(parts["fuzzy"].centres, skfuzzy.cmeans(rows.T, 4, 2, 0, 5, init=shares)[0], atol=1e-4)


def test_neither_the_shards_nor_the_order_of_the_rows_matter():
    rows = blobs(9000, 3)  # more than the sample holds
    rows[::3] = rows[:30].repeat(100, axis=0)
    fitted = fit(rows, ALL, shard_count=1, rounds=3, k=9)
    assert_same_parts(fitted, fit(rows[::-1], ALL, shard_count=40, rounds=3, k=9), atol=1e-9)
    assert not np.allclose(fitted.centres, fit(rows, "kmeans", rounds=3, k=9, seed=1).centres)


def test_shards_may_outnumber_rows():
    assert_same_parts(fit(blobs(6), ALL, shard_count=1, k=2), fit(blobs(6), ALL, shard_count=9, k=2), atol=1e-12)


def test_together_gives_what_each_gives_alone():
    for name, matrix in matrices_of(fit(blobs(), ALL, k=5, components=2).model).items():
        alone = fit(blobs(), name, k=2 if name == "pca" else 5)
        assert np.array_equal(matrix, matrices_of(alone.model)[name])


def test_the_start_is_as_good_as_kmeans_plus_plus():
    rows = blobs(12000, 4, centres=30, spread=0.5)
    ours = [inertia(fit(rows, "kmeans", rounds=10, k=30, seed=seed), rows) for seed in range(3)]
    assert np.mean(ours) <= np.mean([KMeans(30, random_state=seed).fit(rows).inertia_ for seed in range(3)])


def test_the_start_finds_a_tiny_remote_group():
    rows = np.vstack([blobs(100_000, 2, centres=3, spread=0.3), [[900, 900], [901, 900]]])
    assert cdist([[900.5, 900]], fit(rows, "kmeans", rounds=1, k=4).centres).min() < 1e-6


@pytest.mark.parametrize("shape", [(600, 5), (12, 40)])
def test_a_weight_is_a_repeat(shape):
    rows, weights = blobs(*shape), np.random.default_rng(0).integers(4, size=shape[0])
    repeated = fit(rows.repeat(weights, axis=0), ALL, rounds=4, k=3)
    assert_same_parts(fit(rows, ALL, rounds=4, weights=weights, k=3), repeated, atol=1e-9)


@pytest.mark.parametrize("weights", [None, np.linspace(0, 2, 1300)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-10), (np.float32, 1e-3)])
def test_the_array_api_alone_gives_what_the_kernels_give(monkeypatch, dtype, tolerance, weights):
    rows = blobs(1300).astype(dtype)
    compiled = fit(rows, ALL, shard_count=2, rounds=3, weights=weights, k=4)
    monkeypatch.setitem(devices.DEVICES, "cpu", lambda: devices.Device(array_api_strict))
    assert_same_parts(fit(rows, ALL, shard_count=2, rounds=3, weights=weights, k=4), compiled, atol=tolerance)


def test_shards_are_views_of_the_array():
    rows = blobs(10)
    rows.flags.writeable = False
    assert all(np.shares_memory(shard.dense, rows) for shard in array_shards(rows, 3)[1])


@pytest.mark.parametrize(
    ("rows", "kind", "weights", "cause"),
    [
        (np.eye(3).repeat(9, axis=0), "kmeans", None, "--k=8 needs as many different rows, and there are 3"),
        (np.ones((1, 3)), "pca", None, "at least two rows"),
        (np.eye(9), "pca", np.zeros(9), "every row has a weight of 0"),
        (np.eye(9), "fuzzy", np.zeros(9), "every row has a weight of 0"),
    ],
)
def test_too_little_data_is_refused(rows, kind, weights, cause):
    with pytest.raises(UserError, match=cause):
        fit(rows, kind, weights=weights)
