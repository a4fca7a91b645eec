"""Joining the ranks that the user's own mpiexec has started, so that any failure stops them all with one message."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from perceptron.core import extras
from perceptron.core.errors import UserError, explain
from perceptron.core.ranks import OtherRankFailed, Ranks

# How the launchers of MPICH, Open MPI and Slurm tell a rank how many they have started.
_COUNTS = "PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"


@contextmanager
def launched_ranks() -> Iterator[Ranks]:
    host = os.uname().nodename
    launched = next((int(os.environ[name]) for name in _COUNTS if os.environ.get(name, "").isdecimal()), None)
    try:
        extras.require("mpi")
        from perceptron.core.mpi import MpiRanks

        ranks = MpiRanks()
    except (UserError, ImportError, RuntimeError) as error:  # mpi4py raises the last if it finds no MPI
        if not launched:
            raise UserError(f"MPI cannot start: {error}") from None
        print(f"train-mp: on {host}, MPI cannot start: {explain(error)}", file=sys.stderr, flush=True)
        signal.raise_signal(signal.SIGKILL)  # after any other end, the launcher would let the rest wait for ever
    ranks.check_count(launched or ranks.count, "the number of ranks", "mpiexec")
    try:
        with ranks.stopping_together():
            yield ranks
    except OtherRankFailed:
        sys.exit(2)
    except (UserError, OSError, MemoryError) as error:
        raise UserError(f"on {host} (rank {ranks.number}): {explain(error)}") from None
