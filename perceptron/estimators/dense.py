"""The estimators that need no labels."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from perceptron.core.options import SHARD, Option
from perceptron.data.formats.arrays.reader import array_shards
from perceptron.data.shard import Shard
from perceptron.data.specs import InputSpec
from perceptron.estimators.base import Estimator
from perceptron.estimators.rows import checked_matrix, frame_shards, matrix_shards, shards_to_predict
from perceptron.learners.dense.flags import COMPONENTS, DEVICE, FUZZIFIER, MOST_K, SCALE, TOL, K
from perceptron.learners.dense.given_centres import model_of_centres
from perceptron.learners.dense.predictors import ClusterPredictor, DensePredictor, PcaPredictor
from perceptron.models.model import Model
from perceptron.prediction.predictor import shared_predictor
from perceptron.serving.rows import is_frame


class DenseEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    _flags_kept = (SCALE,)

    def fit(self, X: Any, y: Any = None) -> Self:
        """X is an array, a sparse matrix or a data frame."""
        self._refuse_formula_without_frame(X)
        learner = self._learner()
        spec: InputSpec
        # Our threads fill the cores, so each gets one BLAS thread.
        with threadpool_limits(1), self._threads() as parallel_map:
            if is_frame(X):
                validate_data(self, X, skip_check_array=True)
                rows_of_shards = self._records_of_shards(len(X), learner)
                table, weights = self._table, self._loaded_weights(X)
                spec, shards = frame_shards(X, rows_of_shards, learner.needs, parallel_map, table, weights)
                column_names = spec.columns
            elif sparse.issparse(X := checked_matrix(self, X, reset=True)):
                spec, shards = matrix_shards(
                    X, self._records_of_shards(X.shape[0], learner), learner.needs, parallel_map
                )
                column_names = list(map(str, range(X.shape[1])))
            else:
                spec, shards = array_shards(X, self._setting(SHARD, "n_shards"), parallel_map, learner.option(SCALE))
                column_names = None
            learner.check(spec, None)
            self._train(learner, spec, shards, parallel_map, self._starting_model(spec, column_names))
        return self

    def _starting_model(self, spec: InputSpec, column_names: list[str] | None) -> Model | None:
        return None

    def _predictor(self) -> DensePredictor:
        check_is_fitted(self)
        predictor = shared_predictor(self._model.parts()[self._type])
        assert isinstance(predictor, DensePredictor)
        return predictor

    @property
    def _n_features_out(self) -> int:
        return len(self._predictor().labels)

    def _shards(self, X: Any) -> Iterator[Shard]:
        return shards_to_predict(self, self._predictor(), X)

    def _figure(self, X: Any) -> float:
        """The one that `eval-mp` prints."""
        predictor = self._predictor()
        return predictor.figure(np.sum([predictor.measure(shard) for shard in self._shards(X)], axis=0)).value

    def _with_zero_columns(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """A sparse matrix's columns of zeros are none of the model's, so they are put back here."""
        if self._model.input.format != "libsvm":
            return values
        columns = list(map(int, self._predictor().column_names))
        spread = np.zeros((*values.shape[:-1], getattr(self, "n_features_in_", max(columns) + 1)))
        spread[..., columns] = values
        return spread


class Clustering(ClusterMixin, DenseEstimator):
    init: Any
    n_clusters: int

    def fit(self, X: Any, y: Any = None) -> Self:
        self.labels_ = super().fit(X).predict(X)
        return self

    def predict(self, X: Any) -> NDArray[np.int32]:
        predictor = self._predictor()
        labels = [predictor.predict(shard, with_scores=False).labels for shard in self._shards(X)]
        return np.concatenate(labels).astype(np.int32)

    def transform(self, X: Any) -> NDArray[np.float64]:
        predictor = self._predictor()
        scores: list[Any] = [predictor.predict(shard, with_scores=True).scores for shard in self._shards(X)]
        return np.concatenate(scores)

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the objective on X."""
        return -self._figure(X)

    def _predictor(self) -> ClusterPredictor:
        predictor = super()._predictor()
        assert isinstance(predictor, ClusterPredictor)
        return predictor

    def _starting_model(self, spec: InputSpec, column_names: list[str] | None) -> Model | None:
        if self.init is None or isinstance(self.init, str):
            if self.init not in (None, "k-means++"):
                raise ValueError(f"init must be an array of centres, or 'k-means++', not {self.init!r}")
            return None
        centres = check_array(self.init, input_name="init")
        if centres.shape != (self.n_clusters, self.n_features_in_):
            raise ValueError(f"init must have the shape {self.n_clusters, self.n_features_in_}, not {centres.shape}")
        return model_of_centres(centres, spec, column_names)

    def _set_attributes(self) -> None:
        self.cluster_centers_ = self._with_zero_columns(self._predictor().centres)


@dataclass(eq=False, repr=False)
class KMeans(Clustering):
    """Lloyd's algorithm from a k-means++ start, or from the centres `init`. `transform` gives the distances."""

    _type = "kmeans"
    _parameters = {K: "n_clusters", TOL: "tol", DEVICE: "device"}

    n_clusters: int = 8
    _: KW_ONLY
    init: Any = None
    tol: float = 1e-4
    device: str = "cpu"
    n_shards: int = 10
    n_iter: int = 300
    n_jobs: int | None = -1
    random_state: Any = 0

    def fit(self, X: Any, y: Any = None) -> Self:
        self.inertia_ = super().fit(X)._figure(X)
        return self


@dataclass(eq=False, repr=False)
class FuzzyKMeans(Clustering):
    """Bezdek's fuzzy c-means. `transform` gives each row's memberships."""

    _type = "fuzzy"
    _parameters = {K: "n_clusters", FUZZIFIER: "fuzzifier", TOL: "tol", DEVICE: "device"}

    n_clusters: int = 8
    _: KW_ONLY
    fuzzifier: float = 2.0
    init: Any = None
    tol: float = 1e-4
    device: str = "cpu"
    n_shards: int = 10
    n_iter: int = 300
    n_jobs: int | None = -1
    random_state: Any = 0


@dataclass(eq=False, repr=False)
class PCA(DenseEstimator):
    """Exact principal components, in one pass. With `n_components=None` it keeps them all."""

    _type = "pca"
    _parameters = {K: "n_components", DEVICE: "device"}

    n_components: int | None = 8
    _: KW_ONLY
    device: str = "cpu"
    n_shards: int = 10
    n_jobs: int | None = -1
    random_state: Any = 0

    @classmethod
    def _fitted_as(cls, model: Model) -> Self:
        pca = super()._fitted_as(model)
        return pca.set_params(n_components=COMPONENTS.value_in(model.options) or pca.n_components)

    def _flag_value(self, flag: Option[Any]) -> Any:
        return MOST_K if flag is K and self.n_components is None else super()._flag_value(flag)

    def transform(self, X: Any) -> NDArray[np.float64]:
        predictor = self._predictor()
        return np.concatenate([predictor.answers(shard) for shard in self._shards(X)])

    def inverse_transform(self, X: Any) -> NDArray[np.float64]:
        predictor = self._predictor()
        return check_array(X) @ self._with_zero_columns(predictor.components / predictor.factors) + self.mean_

    def score(self, X: Any, y: Any = None) -> float:
        """The share of X's variance that the components explain."""
        return self._figure(X)

    def _predictor(self) -> PcaPredictor:
        predictor = super()._predictor()
        assert isinstance(predictor, PcaPredictor)
        return predictor

    def _set_attributes(self) -> None:
        predictor = self._predictor()
        self.components_ = self._with_zero_columns(predictor.components)
        self.mean_ = self._with_zero_columns(predictor.mean)
        self.n_components_ = len(predictor.variances)
        self.explained_variance_ = predictor.variances
        self.explained_variance_ratio_ = predictor.shares_of_variance
