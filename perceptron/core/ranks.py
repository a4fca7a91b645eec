"""The processes that run one job together. One rank alone needs no MPI."""

import os
import sys
from typing import Any, TypeVar

from perceptron.core.errors import UserError
from perceptron.core.threads import core_count

Value = TypeVar("Value")


class Ranks:
    def __init__(self, count: int = 1, threads: int = 0) -> None:
        self.count = count
        self.number = 0  # of this rank, from 0
        self.threads = threads or core_count()
        if count == 1:
            return
        from mpi4py import MPI

        self.world = MPI.COMM_WORLD
        if self.world.size != count:  # as when one MPI's launcher meets another's library
            raise UserError(
                f"RANKS is {count}, but MPI started a job of {self.world.size}; "
                f"MPIEXEC must be the launcher of the MPI that mpi4py loads ({MPI.get_vendor()[0]})"
            )
        self.number = self.world.rank
        # Ranks on one host divide its cores, unless the launcher has bound each to cores of its own.
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else {0}
        neighbours = self.world.Split_type(MPI.COMM_TYPE_SHARED).allgather(cores)
        ranks_on_these_cores = sum(bool(cores & theirs) for theirs in neighbours)
        self.threads = max(1, self.threads // ranks_on_these_cores)

    @property
    def is_first(self) -> bool:
        return self.number == 0

    def allreduce(self, array: Any) -> None:
        """Replaces each rank's array by the sum of all."""
        if self.count > 1:
            from mpi4py import MPI

            self.world.Allreduce(MPI.IN_PLACE, array)

    def allgather(self, value: Value) -> list[Value]:
        """Each rank's value, on every rank."""
        return self.world.allgather(value) if self.count > 1 else [value]

    def broadcast(self, value: Value) -> Value:
        """The first rank's value, on every rank."""
        return self.world.bcast(value) if self.count > 1 else value


def stop_other_ranks(status: int) -> None:
    """Ends an MPI job after this rank has failed, since the others would wait for it for ever."""
    if mpi := sys.modules.get("mpi4py.MPI"):
        mpi.COMM_WORLD.Abort(status)
