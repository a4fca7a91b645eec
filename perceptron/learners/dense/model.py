"""Cluster centres and principal components. One model may have several such parts, as its type lists them.

A matrix is stored by rows, with a column for each of the model's keys.
"""

import numpy as np

from perceptron.core.errors import require
from perceptron.core.kernels.buffers import are_finite
from perceptron.core.records import F64, ArrayGroup, Record
from perceptron.data.specs import EXPANDING, LARGEST_VALUE, ArraySpec, TableSpec
from perceptron.learners.dense.columns import column_factors
from perceptron.learners.dense.flags import K
from perceptron.models.model import Model

# Training stays well within these, and beyond them a squared distance could overflow.
_FARTHEST_IN_ARRAY = 10 * LARGEST_VALUE  # arrays are trained in single precision
_FARTHEST = 1e50


class Clusters(ArrayGroup):
    centres: F64  # [clusters, columns]
    sizes: F64 | None = None  # [clusters]: how many rows each had in the last round


class Components(ArrayGroup):
    components: F64  # [components, columns], each of unit length
    mean: F64  # [columns]
    variances: F64  # [components]
    total_variance: F64  # [1]: of all the columns together


class DenseTraining(Record):
    round: int
    converged: bool


class DenseModel(Model):
    origin: F64  # [columns]: a point near the mean, about which distances are computed so that they lose no precision
    kmeans: Clusters | None = None
    fuzzy: Clusters | None = None
    pca: Components | None = None
    training: DenseTraining

    def check(self) -> None:
        super().check()
        width = len(self.keys)
        require(0 < width == len(self.origin) and are_finite(self.origin), "its origin does not fit its columns")
        require(self.training.round >= 0, "its number of rounds is out of range")
        if isinstance(self.input, ArraySpec):
            require(self.keys[-1] + 1 == width == self.input.column_count, "its columns do not fit its array")
        if isinstance(self.input, TableSpec):
            require(
                not (self.input.crosses() or self.input.used_as(*EXPANDING)), "its formula does not suit its learner"
            )

        for name, part in ("kmeans", self.kmeans), ("fuzzy", self.fuzzy), ("pca", self.pca):
            require((part is not None) == (name in self.parts()), "its arrays are not those of its type")
            require(
                part is None or all(map(are_finite, filter(None, part.field_values().values()))),
                "a number is not finite",
            )
        for clusters in filter(None, [self.kmeans, self.fuzzy]):
            require(len(clusters.centres) == K.value_in(self.options) * width, "its centres do not fit its columns")
            require(clusters.sizes is None or len(clusters.sizes) == K.value_in(self.options), "its sizes do not fit")
        if pca := self.pca:
            require(0 < len(pca.components) == len(pca.variances) * width, "its components do not fit its columns")
            require(len(pca.mean) == width and len(pca.total_variance) == 1, "its mean does not fit its columns")
        self._check_distances()

    def _check_distances(self) -> None:
        origin, factors = np.asarray(self.origin), column_factors(self.input, self.keys)
        points = [clusters.centres for clusters in (self.kmeans, self.fuzzy) if clusters]
        points += [self.pca.mean] if self.pca else []
        with np.errstate(over="ignore", invalid="ignore"):
            vectors = [(np.reshape(each, (-1, len(origin))) - origin) * factors for each in points]
            origin = origin * factors
        vectors += [np.asarray(self.pca.components)] if self.pca else []
        farthest = _FARTHEST
        if isinstance(self.input, ArraySpec):
            vectors.append(origin)  # only a table's origin may be anywhere, since its reader subtracts it
            farthest = _FARTHEST_IN_ARRAY
        require(all(np.abs(vector).max() <= farthest for vector in vectors), "a coordinate is out of range")
