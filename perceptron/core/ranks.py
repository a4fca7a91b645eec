"""The processes that do one job together. One rank alone needs no MPI; `core/mpi.py` has several."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from perceptron.core.threads import core_count

Value = TypeVar("Value")

FIRST = 0  # the rank that decides, reports, and does any job that is not divided


class OtherRankFailed(Exception):
    """That rank tells the user why, so this one ends in silence."""


class Ranks:
    """Every rank must call the same methods in the same order."""

    count = 1
    number = FIRST  # of this rank

    def __init__(self, threads: int = 0) -> None:
        self.threads = threads or core_count()

    @property
    def is_first(self) -> bool:
        return self.number == FIRST

    def allreduce(self, array: Any) -> None:
        """Replaces each rank's array by the sum of all."""

    def allgather(self, value: Value) -> list[Value]:
        """Each rank's value, on every rank. It is for small values."""
        return [value]

    def broadcast(self, value: Any, source: int = FIRST) -> Any:
        """One rank's value, on every rank. The values that the others give are ignored."""
        return value

    def exchange(self, outgoing: dict[int, Value]) -> dict[int, Value]:
        """Sends each value to the rank that is its key. Returns what this rank was sent, by the senders in order."""
        return outgoing

    @contextmanager
    def stopping_together(self) -> Iterator[None]:
        """If the block fails on any ranks, the first of those raises its error, and all others OtherRankFailed."""
        yield
