"""Models that are a weight for each feature and label. `kernels/decoder.pyx` describes their cells."""

from collections.abc import Iterator

import numpy as np

from perceptron.core.store import Bundle
from perceptron.data.dataset import index
from perceptron.evaluation.scorer import allowed_transitions
from perceptron.learning.model import Model, Prediction
from perceptron.linear.kernels.decoder import Decoder

_ENTRIES_AT_ONCE = 1 << 16


class LinearModel(Model):
    def predict(self, shard: Bundle, scores: bool) -> Prediction:
        if not self.reader.sequences:
            table = self.margins(shard)
            return Prediction(table.argmax(axis=1).astype(np.uint32), table)
        allowed = allowed_transitions(self.labels).view(np.uint8) if self.options.get("bio") else None
        return Prediction(np.asarray(self._decoder(shard).tag(allowed)), self.margins(shard) if scores else None)

    def margins(self, shard: Bundle) -> np.ndarray:
        """[examples, labels], without transitions."""
        return np.asarray(self._decoder(shard).label_scores()).reshape(-1, len(self.labels))

    def _decoder(self, shard: Bundle) -> Decoder:
        cells, weights = self.bundle["cells"], self.bundle["weight"]
        return Decoder(shard | index(shard, self.bundle), cells, weights, len(self.labels), self.options["bias"])

    def entries(self, top: int | None) -> Iterator[tuple[str, str, float]]:
        weights = np.asarray(self.bundle["weight"])
        order = np.argsort(-np.abs(weights), kind="stable")[: np.count_nonzero(weights)][:top]
        for start in range(0, len(order), _ENTRIES_AT_ONCE):
            chosen = order[start : start + _ENTRIES_AT_ONCE]
            cells = np.asarray(self.bundle["cells"])[chosen]
            for name, cell, weight in zip(
                self.feature_names(cells >> 32), cells.tolist(), weights[chosen], strict=True
            ):
                previous, label = cell >> 16 & 0xFFFF, self.labels[cell & 0xFFFF]
                yield name, f"{self.labels[previous - 1]} -> {label}" if previous else label, weight


class LogisticModel(LinearModel):
    """With two labels only the second has weights, which is the usual binary form."""

    probabilistic = True

    def predict(self, shard: Bundle, scores: bool) -> Prediction:
        labels, margins = super().predict(shard, scores)
        if not scores or margins is None:
            return Prediction(labels, None)
        odds = np.exp(margins.astype(np.float64) - margins.max(axis=1, keepdims=True))
        return Prediction(labels, odds / odds.sum(axis=1, keepdims=True))
