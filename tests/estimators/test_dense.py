from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import cluster, decomposition
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import perceptron
from perceptron import PCA, FuzzyKMeans, KMeans, LogisticRegression
from tests.make.runs import make

X, Y = make_blobs(300, n_features=12, centers=3, cluster_std=4, random_state=0)
X[:, 4] = 0
FORMS = [np.asarray, np.asfortranarray, sparse.csr_array, lambda X: pd.DataFrame(X, columns=[*"lkjihgfedcba"])]


@pytest.mark.parametrize("form", FORMS)
def test_kmeans_from_given_centres_is_scikit_learns(form):
    ours, theirs = KMeans(3, init=X[:3], tol=0).fit(form(X)), cluster.KMeans(3, init=X[:3], tol=0).fit(X)
    assert ours.cluster_centers_ == pytest.approx(theirs.cluster_centers_, abs=1e-5)
    assert ours.labels_.tolist() == theirs.labels_.tolist()
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    assert ours.transform(form(X)) == pytest.approx(theirs.transform(X), abs=1e-4)


@pytest.mark.parametrize("form", FORMS)
def test_pca_is_scikit_learns(form):
    ours, theirs = PCA(3).fit(form(X)), decomposition.PCA(3).fit(X)
    for name in "components_", "mean_", "explained_variance_", "explained_variance_ratio_":
        assert getattr(ours, name) == pytest.approx(getattr(theirs, name), abs=1e-4)
    assert ours.inverse_transform(ours.transform(form(X))) == pytest.approx(
        theirs.inverse_transform(theirs.transform(X)), abs=1e-4
    )


def test_the_parts_of_a_model_from_make_are_the_estimators_models():
    np.save("rows.npy", X)
    make(INPUT="rows.npy", TYPE="fuzzy+pca", SHARD=2, ITER=3, OPTS="--k 3", OUTPUT="made")
    with pytest.raises(ValueError, match="has no part kmeans"):
        perceptron.load("made", "kmeans")
    for part, estimator in ("fuzzy", FuzzyKMeans(3, n_iter=3)), ("pca", PCA(3)):
        assert perceptron.load("made", part).transform(X) == pytest.approx(estimator.fit(X).transform(X))
    make("report")
    assert "Share of the variance explained" in Path("report.html").read_text()


def test_pipeline_and_grid_search():
    pipeline = make_pipeline(PCA(n_shards=1), LogisticRegression(n_shards=1))
    search = GridSearchCV(pipeline, {"pca__n_components": [1, 2]}, cv=2).fit(X, Y)
    assert search.best_params_ == {"pca__n_components": 2}
