"""Ranks that MPI has started. Importing this module joins them."""

import os
import signal
import time
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mpi4py import MPI

from perceptron.core.errors import UserError
from perceptron.core.files import remove_drafts
from perceptron.core.kernels.buffers import uninitialised
from perceptron.core.packing import UNIT_BYTES, packed, unpacked
from perceptron.core.ranks import FIRST, OtherRankFailed, Ranks, Value

# MPI waits by spinning. After this long we sleep instead, which leaves the core to a thread that has work.
_SPINNING_SECONDS = 0.001
_NAP_SECONDS = 0.0001


class MpiRanks(Ranks):
    """Before each exchange the ranks check in, which is how they learn that one has failed."""

    def __init__(self) -> None:
        super().__init__()
        self._world = MPI.COMM_WORLD
        self._unit = MPI.BYTE.Create_contiguous(UNIT_BYTES).Commit()
        self.count, self.number = self._world.size, self._world.rank
        # Ranks on one host divide its cores, unless the launcher has bound each to cores of its own.
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else {0}
        neighbours = self._world.Split_type(MPI.COMM_TYPE_SHARED).allgather(cores)
        self.threads = max(1, self.threads // sum(bool(cores & theirs) for theirs in neighbours))

    def check_count(self, launched: int, setting: str, launcher: str) -> None:
        """One MPI's launcher with another's library starts ranks that each believe that they are alone."""
        if self.count != launched:
            raise UserError(
                f"{setting} is {launched}, but MPI started a job of {self.count}; "
                f"{launcher} must be the launcher of the MPI that mpi4py loads ({MPI.get_vendor()[0]})"
            )

    def allreduce(self, array: Any) -> None:
        self._check_in()
        self._world.Allreduce(MPI.IN_PLACE, array)

    def allgather(self, value: Value) -> list[Value]:
        content, counts = packed({self.number: value}, self.count)
        self._check_in()
        counts = self._world.allgather(counts[self.number])
        received = self._room_for(counts)
        self._world.Allgatherv([content, self._unit], [received, counts, self._unit])
        return list(unpacked(received, counts).values())

    def broadcast(self, value: Any, source: int = FIRST) -> Any:
        is_source = self.number == source
        content, counts = packed({FIRST: value} if is_source else {}, 1)
        self._check_in()
        counts = self._world.bcast(counts, source)
        received = self._room_for([] if is_source else counts)
        self._world.Bcast([content if is_source else received, self._unit], source)
        return value if is_source else unpacked(received, counts)[FIRST]

    def exchange(self, outgoing: dict[int, Value]) -> dict[int, Value]:
        for_others: dict[int, object] = {rank: value for rank, value in outgoing.items() if rank != self.number}
        content, counts_sent = packed(for_others, self.count)
        self._check_in()
        counts = array("q", counts_sent)
        self._world.Alltoall(MPI.IN_PLACE, counts)
        received = self._room_for(list(counts))
        self._world.Alltoallv([content, counts_sent, self._unit], [received, list(counts), self._unit])
        incoming = unpacked(received, list(counts))
        if self.number in outgoing:
            incoming[self.number] = outgoing[self.number]
        return dict(sorted(incoming.items()))

    def _room_for(self, unit_counts: list[int]) -> memoryview:
        room = uninitialised(sum(unit_counts) * UNIT_BYTES)
        self._check_in()  # since a rank may have lacked the memory
        return room

    def _check_in(self) -> None:
        if self._first_to_fail(has_failed=False) is not None:
            raise OtherRankFailed

    def _first_to_fail(self, has_failed: bool) -> int | None:
        lowest = array("i", [self.number if has_failed else self.count])
        request, spins_until = (
            self._world.Iallreduce(MPI.IN_PLACE, lowest, MPI.MIN),
            time.monotonic() + _SPINNING_SECONDS,
        )
        while not request.Test():
            if time.monotonic() > spins_until:
                time.sleep(_NAP_SECONDS)
        return lowest[0] if lowest[0] < self.count else None

    @contextmanager
    def stopping_together(self) -> Iterator[None]:
        try:
            yield
            self._check_in()
        except OtherRankFailed:
            raise
        except KeyboardInterrupt:  # it may have come during an exchange, so there can be no other
            remove_drafts()
            os._exit(128 + signal.SIGINT)
        except Exception:
            if self._first_to_fail(has_failed=True) == self.number:
                raise
            raise OtherRankFailed from None
