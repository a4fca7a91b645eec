"""The estimators that need no labels."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils.validation import check_array, validate_data
from threadpoolctl import threadpool_limits

from perceptron.core.options import SHARD
from perceptron.core.store import Bundle
from perceptron.data.formats.arrays import array_shards
from perceptron.dense.learner import starting_model
from perceptron.estimators.base import Estimator
from perceptron.estimators.frames import is_frame
from perceptron.estimators.rows import checked_matrix, frame_shards, matrix_shards, shards_to_predict


class Unsupervised(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    def fit(self, X: Any, y: Any = None) -> Self:
        """X is an array, a sparse matrix or a data frame."""
        learner, count = self._learner(), self._setting(SHARD, "n_shards")
        names = None  # of the columns, where the model goes by them
        # One BLAS thread for each of ours.
        with threadpool_limits(1), self._threads() as each:
            if is_frame(X):
                validate_data(self, X, skip_check_array=True)
                reader, shards = frame_shards(X, count, learner, each)
                names = reader.spec["columns"]
            elif sparse.issparse(X := checked_matrix(self, X, reset=True)):
                reader, shards = matrix_shards(X, self._dealt(X.shape[0], learner), learner, each)
                names = [*map(str, range(X.shape[1]))]
            else:
                reader, shards = array_shards(X, count, each=each)
            self._train(learner, reader, shards, each, self._start(names))
        return self

    def transform(self, X: Any) -> NDArray[np.float64]:
        model = self._model
        return np.concatenate([model.predict(shard, True).scores for shard in self._shards(X)])

    def _start(self, names: list[str] | None) -> Bundle | None:
        return None

    @property
    def _model(self) -> Any:
        return super()._model.parts()[self._type]

    @property
    def _n_features_out(self) -> int:
        return len(self._model.labels)

    def _shards(self, X: Any) -> Iterator[Bundle]:
        return shards_to_predict(self, self._model, X)

    def _figure(self, X: Any) -> float:
        """The one that `eval-mp` prints."""
        model = self._model
        (figure,) = model.figures(sum(map(model.measure, self._shards(X)))).values()
        return float(figure)

    def _by_column(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """A sparse matrix's columns of zeros are none of the model's."""
        model = self._model
        if model.reader.spec["format"] != "libsvm":
            return values
        columns = [*map(int, model.columns)]
        spread = np.zeros((*values.shape[:-1], getattr(self, "n_features_in_", max(columns) + 1)))
        spread[..., columns] = values
        return spread


class Clustering(ClusterMixin, Unsupervised):
    init: Any
    n_clusters: int

    def fit(self, X: Any, y: Any = None) -> Self:
        self.labels_ = super().fit(X).predict(X)
        return self

    def predict(self, X: Any) -> NDArray[np.int32]:
        model = self._model
        return np.concatenate([model.predict(shard, False).labels for shard in self._shards(X)]).astype(np.int32)

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the objective on X."""
        return -self._figure(X)

    def _start(self, names: list[str] | None) -> Bundle | None:
        if self.init is None:
            return None
        if isinstance(self.init, str):
            raise ValueError(f"init must be an array of centres, or None for k-means++, not {self.init!r}")
        centres = check_array(self.init, input_name="init")
        if centres.shape != (self.n_clusters, self.n_features_in_):
            raise ValueError(f"init must have the shape {self.n_clusters, self.n_features_in_}, not {centres.shape}")
        return starting_model(centres, names)

    def _describe(self) -> None:
        self.cluster_centers_ = self._by_column(self._model.centres)


class KMeans(Clustering):
    """Lloyd's algorithm from a k-means++ start, or from the centres `init`. `transform` gives the distances."""

    _type = "kmeans"
    _flags = {"k": "n_clusters", "tol": "tol", "device": "device"}

    def __init__(
        self, n_clusters: int = 8, *, init: Any = None, tol: float = 1e-4, device: str = "cpu",
        n_shards: int = 10, n_iter: int = 300, n_jobs: int | None = -1, random_state: Any = 0,
    ) -> None:  # fmt: skip
        self.n_clusters, self.init, self.tol, self.device = n_clusters, init, tol, device
        self.n_shards, self.n_iter, self.n_jobs, self.random_state = n_shards, n_iter, n_jobs, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        self.inertia_ = super().fit(X)._figure(X)
        return self


class FuzzyKMeans(Clustering):
    """Bezdek's fuzzy c-means. `transform` gives each row's memberships."""

    _type = "fuzzy"
    _flags = {"k": "n_clusters", "fuzzifier": "fuzzifier", "tol": "tol", "device": "device"}

    def __init__(
        self, n_clusters: int = 8, *, fuzzifier: float = 2.0, init: Any = None, tol: float = 1e-4, device: str = "cpu",
        n_shards: int = 10, n_iter: int = 300, n_jobs: int | None = -1, random_state: Any = 0,
    ) -> None:  # fmt: skip
        self.n_clusters, self.fuzzifier, self.init, self.tol, self.device = n_clusters, fuzzifier, init, tol, device
        self.n_shards, self.n_iter, self.n_jobs, self.random_state = n_shards, n_iter, n_jobs, random_state


class PCA(Unsupervised):
    """Exact principal components, in one pass."""

    _type = "pca"
    _flags = {"k": "n_components", "device": "device"}

    def __init__(
        self, n_components: int = 8, *, device: str = "cpu",
        n_shards: int = 10, n_iter: int = 1, n_jobs: int | None = -1, random_state: Any = 0,
    ) -> None:  # fmt: skip
        self.n_components, self.device = n_components, device
        self.n_shards, self.n_iter, self.n_jobs, self.random_state = n_shards, n_iter, n_jobs, random_state

    def inverse_transform(self, X: Any) -> NDArray[np.float64]:
        return check_array(X) @ self._by_column(self._model.components) + self.mean_

    def score(self, X: Any, y: Any = None) -> float:
        """The share of X's variance that the components explain."""
        return self._figure(X)

    def _describe(self) -> None:
        model = self._model
        self.components_, self.mean_ = self._by_column(model.components), self._by_column(model.mean)
        self.n_components_, self.explained_variance_ = len(model.variances), np.array(model.variances)
        self.explained_variance_ratio_ = model.variances / (model.total_variance or 1)
