"""From the labels of a document's tokens to its entities, with their offsets."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perceptron.data.documents import Document
from perceptron.data.shard import Shard
from perceptron.evaluation.chunks import ChunkFinder, Chunks, Ids
from perceptron.prediction.explanations import Shares
from perceptron.sequence.kernels.posteriors import Posteriors

Entity = dict[str, Any]


class EntityFinder:
    def __init__(self, labels: list[str]) -> None:
        self._finder, numbers = ChunkFinder(labels), np.arange(len(labels))
        self._joins = (~self._finder.divides(numbers[:, None], numbers[None, :])).view(np.uint8)

    def entities(
        self, shard: Shard, labels: NDArray[np.uint32], posteriors: Posteriors, shares: Shares | None, top: int
    ) -> list[list[Entity]]:
        """For each document. With `shares`, each entity has the `top` of those of its tokens."""
        documents = shard.documents or []
        chunks = self._finder.find(labels, np.asarray(shard.bounds))
        firsts, lasts = chunks.first_tokens.astype(np.uint32), chunks.last_tokens.astype(np.uint32)
        confidences = np.clip(posteriors.chunk_probabilities(labels, firsts, lasts, self._joins), 0, 1).tolist()
        kinds = [self._finder.kind_names[kind] for kind in chunks.kinds.tolist()]
        explanations = (
            shares.regrouped(_chunk_of_token(chunks, len(labels))).explanations(len(kinds), top) if shares else None
        )

        offsets = np.cumsum([0, *(len(document.words) for document in documents)])
        bounds, firsts, lasts = np.searchsorted(firsts, offsets).tolist(), firsts.tolist(), lasts.tolist()
        found = []
        for document, offset, own in zip(documents, offsets.tolist(), pairwise(bounds), strict=False):
            starts, ends = document.tokens
            entities = [
                {
                    "start": starts[firsts[chunk] - offset],
                    "end": ends[lasts[chunk] - offset],
                    "label": kinds[chunk],
                    "confidence": confidences[chunk],
                    **(explanations[chunk] if explanations else {}),
                }
                for chunk in range(*own)
            ]
            found.append(_as_held(entities, document) if shard.holds_labels else entities)
        return found


def _chunk_of_token(chunks: Chunks, token_count: int) -> Ids:
    """-1 for a token in none."""
    tokens = np.arange(token_count)
    next_to_end = np.searchsorted(chunks.last_tokens, tokens)
    return np.where(np.append(chunks.first_tokens, token_count)[next_to_end] <= tokens, next_to_end, -1)


def _as_held(entities: list[Entity], document: Document) -> list[Entity]:
    """In IOB2, the labels of a span's own tokens do not keep the tagger from going on past its end."""
    held = {span.start: {"end": span.end, "confidence": 1.0} for span in document.spans}
    return [entity | held.get(entity["start"], {}) for entity in entities]
