"""What a model has learned from, so that continuing from it counts no record twice.

A record is a row or a sentence. A model keeps the digest of each data set, and a sample of the records' hashes. The
sample is the lowest hashes, so two samples cover the same records as far as both reach, and show what two data sets
have in common.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import inf, sqrt
from typing import NamedTuple

from perceptron.core.errors import require
from perceptron.core.kernels.buffers import are_finite, array_of, zeros
from perceptron.core.kernels.sorted_keys import add_tables
from perceptron.core.records import F32, U64, ArrayGroup, Record, replace

SAMPLE_SIZE = 4096
# Fresh records may equal old ones by chance. Repeats must exceed that by this many standard deviations.
_BEYOND_CHANCE = 3


class Sample(ArrayGroup):
    """The SAMPLE_SIZE lowest hashes of some records, or all of them if there are fewer."""

    hashes: U64  # ascending
    counts: F32  # [hashes]: how many records have each. 0 marks those that were taken out

    @classmethod
    def empty(cls) -> Sample:
        return cls(hashes=zeros("Q", 0), counts=zeros("f", 0))

    @property
    def reach(self) -> float:
        """The hash up to which it has every record."""
        return self.hashes[-1] if len(self.hashes) >= SAMPLE_SIZE else inf

    def counts_up_to(self, reach: float) -> dict[int, float]:
        return {hash: count for hash, count in zip(self.hashes, self.counts, strict=True) if count and hash <= reach}

    def without(self, other: Sample) -> Sample:
        rest = pooled([self, replace(other, counts=array_of("f", [-count for count in other.counts]))])
        return replace(rest, counts=array_of("f", [max(count, 0) for count in rest.counts]))

    def check(self) -> None:
        require(len(self.hashes) == len(self.counts) <= SAMPLE_SIZE, "its sample of records has the wrong size")
        require(are_finite(self.counts) and min(self.counts, default=0) >= 0, "its sample of records is out of range")
        require(list(self.hashes) == sorted(set(self.hashes)), "its sample of records is out of order")


def pooled(samples: Iterable[Sample]) -> Sample:
    """The sample of all their records together."""
    hashes, counts = add_tables([(each.hashes, each.counts) for each in [Sample.empty(), *samples]], 1)
    return Sample(hashes=hashes[:SAMPLE_SIZE], counts=counts[:SAMPLE_SIZE])


class Shared(NamedTuple):
    """The records that two data sets have in common, as a share of each."""

    of_old: float
    of_new: float


def shared_records(old: Sample, new: Sample) -> Shared:
    """Estimates what the new data repeats of the old, not counting records that are only equal by chance."""
    reach = min(old.reach, new.reach)
    counts = [sample.counts_up_to(reach) for sample in (old, new)]
    old_size, new_size = (sum(each.values()) for each in counts)
    if not (old_size and new_size):
        return Shared(0, 0)
    smaller, larger = counts if old_size <= new_size else reversed(counts)
    size = min(old_size, new_size)
    # By Good and Turing's estimate, fresh records are unlike all of a set as often as its own records occur just once.
    unlike_rate = sum(count == 1 for count in larger.values()) / max(old_size, new_size)
    unlike = sum(count for hash, count in smaller.items() if hash not in larger)
    if unlike >= size * unlike_rate - _BEYOND_CHANCE * sqrt(size * unlike_rate * (1 - unlike_rate)):
        return Shared(0, 0)
    in_both = size - unlike / unlike_rate
    return Shared(in_both / old_size, in_both / new_size)


class Repeats(Record):
    """How the data to train on repeats what the starting model has learned from."""

    of_earlier: float = 0.0  # the share of `History.earlier` that it has again
    of_latest: float = 0.0  # likewise
    brings_nothing: bool = False  # it has no new record, and too few of the old ones to take their place


class History(Record):
    """The latest data is what the model was last trained on. The earlier data is what it remembered then."""

    latest: Sample
    latest_digests: list[int]  # a mix of models has one for each part
    earlier: Sample = Sample.empty()
    earlier_digests: list[int] = []
    earlier_examples: float = 0.0

    def all_records(self) -> Sample:
        return pooled([self.earlier, self.latest])

    def has_data(self, digest: int) -> bool:
        """Whether this is the digest of one of its data sets, or of all of them together."""
        digests = self.earlier_digests + self.latest_digests
        return digest in [*digests, _digest_of_all(self.latest_digests), _digest_of_all(digests)]

    def repeats_in(self, sample: Sample, digest: int, is_step_of_mixing: bool) -> Repeats:
        """In a step of mixing, one part of the latest data stands for all of it, since the others are mixed in."""
        if (digest in self.latest_digests and is_step_of_mixing) or digest == _digest_of_all(self.latest_digests):
            return Repeats(of_latest=1)
        if digest == _digest_of_all(self.earlier_digests + self.latest_digests):
            return Repeats(of_earlier=1, of_latest=1)
        earlier, latest = (shared_records(old, sample).of_old for old in (self.earlier, self.latest))
        seen = self.all_records()
        # A sample may miss a few new records. So data that has all of the earlier data is worth training on.
        is_seen = shared_records(seen, sample).of_new == 1 and (seen.reach == inf or earlier < 1)
        brings_nothing = (self.has_data(digest) or is_seen) and latest < 1
        return Repeats(of_earlier=earlier, of_latest=latest, brings_nothing=brings_nothing)

    def followed_by(self, new: History, repeats: Repeats, latest_examples: int) -> History:
        """The history of a model that goes on to the `new` data, and remembers the rest."""
        kept = [
            (self.earlier, self.earlier_digests, self.earlier_examples, repeats.of_earlier),
            (self.latest, self.latest_digests, latest_examples, repeats.of_latest),
        ]
        kept = [each for each in kept if each[-1] < 1]
        return replace(
            new,
            earlier=pooled(sample.without(new.latest) if share else sample for sample, _, _, share in kept),
            earlier_digests=[digest for _, digests, _, _ in kept for digest in digests],
            earlier_examples=sum((1 - share) * examples for _, _, examples, share in kept),
        )

    def check(self) -> None:
        self.latest.check()
        self.earlier.check()
        require(0 <= self.earlier_examples < inf, "its number of earlier examples is out of range")


def united(histories: Sequence[History]) -> History:
    """The history of a mix of models. Data that several of them have learned from counts once."""
    by_latest = {tuple(each.latest_digests): each for each in histories}.values()
    by_earlier = {tuple(each.earlier_digests): each for each in histories}.values()
    return History(
        latest=pooled(each.latest for each in by_latest),
        latest_digests=sorted({digest for each in by_latest for digest in each.latest_digests}),
        earlier=pooled(each.earlier for each in by_earlier),
        earlier_digests=sorted({digest for each in by_earlier for digest in each.earlier_digests}),
        earlier_examples=sum(each.earlier_examples for each in by_earlier),
    )


def _digest_of_all(digests: list[int]) -> int | None:
    return sum(digests) % 2**64 if digests else None
