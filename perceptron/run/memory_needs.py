"""Whether a run's jobs fit in memory, which is known once there is a schema."""

from perceptron.core.errors import UserError
from perceptron.learning.memory_limit import check_fits, memory_limit, shortage
from perceptron.workspace.run import Run


def _job_bytes(run: Run, key_count: int) -> int:
    """The least that its largest job needs."""
    totals = run.totals
    features = (
        key_count if run.graph.range_count == 1 else max(*totals.shard_widths, key_count // run.graph.range_count)
    )
    return features * run.learner.memory_per_feature(totals, key_count).training


def check_run_fits(run: Run, key_count: int, jobs_are_local: bool) -> str | None:
    """Refuses a run that cannot fit. Other hosts may have more memory, so for their jobs it returns a warning."""
    totals = run.totals
    memory = run.learner.memory_per_feature(totals, key_count)
    check_fits(memory.model * key_count, totals, key_count, memory.remedy)  # the driver joins the model on this host
    more_shards = "raise SHARD" if run.graph.range_count > 1 else None
    message = shortage(_job_bytes(run, key_count), totals, key_count, memory.remedy, more_shards)
    if message and jobs_are_local:
        raise UserError(message)
    return message


def jobs_that_fit(run: Run, key_count: int) -> int:
    """At once, on this host."""
    return max(1, memory_limit() // max(1, _job_bytes(run, key_count)))
