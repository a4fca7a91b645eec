"""Whether a run's jobs fit in memory, which is known once there is a schema."""

from perceptron.core.errors import UserError
from perceptron.learning.memory import check_fits, memory_limit, shortage
from perceptron.pipeline.run import Run


def _job_bytes(run: Run, key_count: int) -> int:
    """The least that its largest job needs."""
    totals = run.totals
    features = key_count if run.range_count == 1 else max(*totals.shard_widths, key_count // run.range_count)
    return run.learner.training_bytes(totals, features)


def check_run_fits(run: Run, key_count: int, jobs_are_local: bool) -> str | None:
    """Refuses a run that cannot fit. Other hosts may have more memory, so for their jobs it returns a warning."""
    totals = run.totals
    check_fits(run.learner.model_bytes(totals, key_count) if run.range_count > 1 else 0, totals, key_count)
    remedy = "raise SHARD" if run.range_count > 1 else None
    message = shortage(_job_bytes(run, key_count), totals, key_count, remedy)
    if message and jobs_are_local:
        raise UserError(message)
    return message


def jobs_that_fit(run: Run, key_count: int) -> int:
    """At once, on this host."""
    return max(1, memory_limit() // max(1, _job_bytes(run, key_count)))
