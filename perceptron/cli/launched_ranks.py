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
_COUNTS_OF_MPI = "PMI_SIZE", "OMPI_COMM_WORLD_SIZE"
_COUNTS = *_COUNTS_OF_MPI, "SLURM_STEP_NUM_TASKS"


def _launched_count(variables: tuple[str, ...]) -> int:
    """Returns 0 if no launcher has started this process."""
    return next((int(os.environ[name]) for name in variables if os.environ.get(name, "").isdecimal()), 0)


def _stop_all_ranks(message: str) -> None:
    """For a rank that has not joined the others. Unless it is killed, the launcher lets them wait for ever."""
    print(f"train-mp: on {os.uname().nodename}, {message}", file=sys.stderr, flush=True)
    signal.raise_signal(signal.SIGKILL)


def refuse_if_launched() -> None:
    """For a command without --mpi, whose model would have only this host's data."""
    if (count := _launched_count(_COUNTS_OF_MPI)) > 1:
        _stop_all_ranks(
            f"this is one of {count} MPI ranks, but it lacks --mpi; give that to all, "
            f"or unset {' and '.join(_COUNTS_OF_MPI)} if each is to train a model of its own"
        )


@contextmanager
def launched_ranks() -> Iterator[Ranks]:
    ranks, host = _joined(), os.uname().nodename
    hosts = tuple(f"{name}:" for name in ranks.allgather(host))
    try:
        with ranks.stopping_together():
            yield ranks
    except OtherRankFailed:
        sys.exit(2)
    except (UserError, OSError, MemoryError) as error:
        message = explain(error)  # which may be about another host's file, and then starts with that host
        raise UserError(
            message if message.startswith(hosts) else f"on {host} (rank {ranks.number}): {message}"
        ) from None


def _joined() -> Ranks:
    launched = _launched_count(_COUNTS)
    # Python's handlers could not run while MPI waits for the other ranks.
    handlers = {number: signal.signal(number, signal.SIG_DFL) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        extras.require("mpi")
        from perceptron.core.mpi import MpiRanks

        ranks = MpiRanks()
    except (UserError, ImportError, RuntimeError) as error:  # mpi4py raises the last if it finds no MPI
        if launched:
            _stop_all_ranks(f"MPI cannot start: {explain(error)}")
        raise UserError(f"MPI cannot start: {error}") from None
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    ranks.check_count(launched or ranks.count, "the number of ranks", "mpiexec")
    return ranks
