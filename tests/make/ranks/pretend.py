"""The job of RANKS on threads that pretend to be ranks, which start much sooner than MPI does."""

from contextlib import contextmanager
from unittest.mock import patch

from perceptron.core.ranks import Ranks
from perceptron.executors.make import recipe
from perceptron.executors.memory import job
from perceptron.workspace.run import Run
from tests.pretend_ranks import on_ranks


@contextmanager
def on_pretend_ranks(threads=1):
    """It holds for a driver in this process. Gives a list, which gets each rank that has run."""
    train_in_memory, used = job.train_in_memory, []

    def on_each(run):
        def as_rank(ranks):
            own = Run.open(run.plan_path)
            own.ranks = ranks
            used.append(ranks)
            train_in_memory(own)

        on_ranks(run.plan.rank_count, as_rank, threads)

    with patch.object(job, "train_in_memory", on_each), patch.object(recipe, "_ranks_for", lambda run, job: Ranks()):
        yield used
