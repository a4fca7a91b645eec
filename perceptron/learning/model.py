"""What every model provides."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perceptron.core.kernels.names import split_names, take_names
from perceptron.core.store import Bundle, Meta
from perceptron.data.formats import reader_for

_FEW_LABELS = 32


class Prediction(NamedTuple):
    labels: NDArray[np.uint32]  # [examples], indexing the model's labels
    scores: NDArray[np.floating] | None  # [examples, labels]


class Model:
    probabilistic = False
    supervised = True
    classifies = True  # else a prediction is only its scores

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.reader = reader_for(bundle.meta["input"])
        self.labels: list[str] = bundle.meta["labels"]
        self.options = dict(bundle.meta["options"])

    def predict(self, shard: Bundle, scores: bool) -> Prediction:
        """For a prepared shard. Without `scores`, the model may leave them out."""
        raise NotImplementedError

    def portion(self, usual: int) -> int:
        """How much input to predict at once. Each example has a score for every label, so many labels mean less."""
        return usual // max(1, len(self.labels) // _FEW_LABELS if self.supervised else 1)

    def parts(self) -> "Mapping[str, Model]":
        """The models that its file holds, by type."""
        return {self.bundle.meta["type"]: self}

    def measure(self, shard: Bundle) -> NDArray[np.float64]:
        """For a model that is not `supervised`: sums over a prepared shard, from which its `figures` follow."""
        raise NotImplementedError

    def figures(self, sums: NDArray[np.float64]) -> Meta:
        raise NotImplementedError

    def entries(self, top: int | None) -> Iterator[tuple[str, str, float]]:
        """(feature, label, weight): all of them, or the `top` largest."""
        raise NotImplementedError

    def highlights(self, top: int) -> dict[str, list[tuple[str, str, float]]]:
        """For the report: short lists like those of `entries`, by title."""
        return {"The largest weights": list(self.entries(top))}

    def feature_names(self, rows: NDArray[np.integer]) -> list[str]:
        return split_names(*take_names(self.bundle["names"], self.bundle["name_ends"], rows.astype(np.uint32)))
