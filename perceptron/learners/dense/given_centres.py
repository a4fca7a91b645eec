"""Centres that the user chose, as a model to start from."""

import numpy as np

from perceptron.data.formats.arrays.shards import dense_shard
from perceptron.data.keys import name_in_training, named_features
from perceptron.data.shard import NamedFeatures
from perceptron.data.specs import InputSpec
from perceptron.learners.dense.columns import keys_of
from perceptron.learners.dense.flags import K
from perceptron.learners.dense.model import Clusters, DenseModel, DenseTraining
from perceptron.learners.dense.state import flat


def model_of_centres(centres: np.ndarray, spec: InputSpec, column_names: list[str] | None) -> DenseModel:
    """`centres` is [clusters, columns]. The columns need names unless the input is an array."""
    features: NamedFeatures = dense_shard(centres)
    if column_names is not None:
        names = [name_in_training(name) for name in column_names]
        features, centres = named_features(names), centres[:, np.argsort(keys_of(names))]
    return DenseModel(
        type="kmeans",
        options={K.name: len(centres)},
        input=spec,
        labels=[],
        examples=0,
        keys=features.keys,
        names=features.names,
        name_ends=features.name_ends,
        origin=flat(np.zeros(centres.shape[1])),
        kmeans=Clusters(centres=flat(centres)),
        training=DenseTraining(round=0, converged=False),
    )
