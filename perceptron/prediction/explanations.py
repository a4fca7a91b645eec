"""Which features caused a prediction: its score, divided into their shares."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from perceptron.core.errors import one_field

Ids = NDArray[np.integer]
Explanation = dict[str, Any]  # `score`; `features`, which is their shares by name; and the share of all `others`

_NUMBER = "{:.7g}"


class Shares(NamedTuple):
    """The terms of some scores, in any order. One feature may have several terms in a score."""

    owners: Ids  # [terms]: whose score it is part of
    features: Ids  # [terms]
    values: NDArray[np.float64]  # [terms]
    names_of: Callable[[Ids], list[str]]  # of features

    def regrouped(self, new_owners: Ids) -> "Shares":
        """`new_owners` has one for each old owner, or -1 to drop its terms."""
        owners = new_owners[self.owners]
        kept = owners >= 0
        return Shares(owners[kept], self.features[kept], self.values[kept], self.names_of)

    def explanations(self, owner_count: int, top: int, by_size: bool = False) -> list[Explanation]:
        """Each has the `top` shares that raise its score most or, `by_size`, that move it most either way."""
        stride = int(self.features.max(initial=0)) + 1
        pairs, pair_of = np.unique(self.owners.astype(np.int64) * stride + self.features, return_inverse=True)
        values = np.bincount(pair_of, self.values, len(pairs))
        owners, features = np.divmod(pairs[values != 0], stride)
        values = values[values != 0]
        scores = np.bincount(owners, values, owner_count).tolist()

        order = np.lexsort((-np.abs(values) if by_size else -values, owners))
        chosen = order[np.arange(len(order)) - np.searchsorted(owners, owners) < top]
        distinct, name_of = np.unique(features[chosen], return_inverse=True)
        shares = list(zip(np.array(self.names_of(distinct), object)[name_of], values[chosen].tolist(), strict=True))
        bounds = np.searchsorted(owners[chosen], np.arange(owner_count + 1)).tolist()
        listed = (dict(shares[first:end]) for first, end in pairwise(bounds))
        return [
            {"score": score, "features": named, "others": _rest(score, named)}
            for score, named in zip(scores, listed, strict=True)
        ]


def _rest(score: float, shares: dict[str, float]) -> float:
    """It is 0 where the difference is only that of adding in another order."""
    rest = score - sum(shares.values())
    return 0.0 if abs(rest) < 1e-12 * sum(map(abs, shares.values())) else rest


def as_fields(explanation: Explanation) -> str:
    """The score, and then each name and its share, between tabs."""
    shares = [*explanation["features"].items(), ("(others)", explanation["others"])]
    fields = (f"{one_field(name)}\t{_NUMBER.format(share)}" for name, share in shares)
    return "\t".join([_NUMBER.format(explanation["score"]), *fields])
