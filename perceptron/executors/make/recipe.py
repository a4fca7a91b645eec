"""`bin/run-job`, which every recipe calls: it does one job of a run, and logs how that went.

A launched job is a process of its own, so nothing here imports much.
"""

import errno
import os
import resource
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from perceptron import jobs
from perceptron.core.errors import DamagedFile, MissingFile, UserError, explain
from perceptron.core.privacy import restrict_new_files
from perceptron.core.ranks import OtherRankFailed, Ranks
from perceptron.core.records import replace
from perceptron.core.threads import core_count
from perceptron.executors.make.make_flags import given_job_limit
from perceptron.graph.jobs import FINISH, IN_MEMORY, SCHEMA, STAGES_ON_RANKS, START, TOTALS, Job
from perceptron.workspace.inputs import check_unchanged
from perceptron.workspace.logs import FAILED, Event, JobLog
from perceptron.workspace.run import Run
from perceptron.workspace.visibility import once_visible

# Starts the line by which a job tells the driver its failure, since a full disk leaves no log.
FAILURE_PREFIX = "job failed: "
# The status of ranks that have failed and know that all do. After any other, the rest must be killed.
STOPPED_TOGETHER = 3
# What a shared file system answers while its server is in trouble.
_TRANSIENT_ERRORS = (errno.EIO, errno.ESTALE, errno.ETIMEDOUT)
_MOST_DESCRIPTORS = 10_240  # where the system says that it sets no limit. macOS says so, and may refuse more


def execute(run: Run, job: Job) -> Event | None:
    """Does the job, unless it is done already, and logs that. Returns its failure, or None if it succeeded.

    It leaves nothing behind in the process, so it can be called again, for any job of any run. Of several ranks, only
    one returns the failure, and the others raise OtherRankFailed.
    """
    log = JobLog(run.path(job))
    failure = log.new_event(FAILED)
    try:
        if job.stage in STAGES_ON_RANKS:
            run.ranks = _ranks_for(run, job)
        with run.ranks.stopping_together():
            once_visible(log.path, log.note_start)
            _do(run, job)
        log.note_finish()
        return None
    except OtherRankFailed:
        raise
    except MissingFile as error:
        failure = replace(failure, message=str(error), transient=True, missing=error.path)
    except DamagedFile as error:
        failure = replace(failure, message=str(error), rebuildable=run.discard(error.path))
    except OSError as error:
        failure = replace(failure, message=explain(error), transient=error.errno in _TRANSIENT_ERRORS)
    except (UserError, MemoryError) as error:
        failure = replace(failure, message=explain(error))
    except Exception as error:
        import traceback

        failure = replace(failure, message=f"internal error: {error!r}", traceback=traceback.format_exc().splitlines())
    with suppress(OSError):
        log.note(failure)
    return failure


def _ranks_for(run: Run, job: Job) -> Ranks:
    if run.plan.rank_count == 1:
        most_threads = given_job_limit() if job.stage is IN_MEMORY else None  # to -j, a solver is one job
        return Ranks(min(core_count(), most_threads or core_count()))
    from perceptron.core.mpi import MpiRanks

    ranks = MpiRanks()
    ranks.check_count(run.plan.rank_count, "RANKS", "MPIEXEC")
    return ranks


def _do(run: Run, job: Job) -> None:
    if job.stage is IN_MEMORY:
        from perceptron.executors.memory.job import train_in_memory

        train_in_memory(run)
    elif not os.path.exists(run.path(job)):  # a job that outlived an earlier make may have done it meanwhile
        jobs.do(run, job)
        _check_starting_files(run, job)


def _check_starting_files(run: Run, job: Job) -> None:
    """These jobs map INIT, of which each may need only a little. If that was overwritten meanwhile, they are wrong."""
    if run.plan.starting_files and job.stage in (TOTALS, SCHEMA, START, FINISH):
        try:
            check_unchanged(run.plan.starting_files)
        except UserError:
            run.discard(run.path(job))
            raise


def allow_many_open_files() -> None:
    """A job may hold a part of every shard or range, each of which keeps a descriptor while it is mapped."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (_MOST_DESCRIPTORS if most == resource.RLIM_INFINITY else most, most))


def open_run(plan_path: str) -> Run:
    try:
        return once_visible(plan_path, lambda: Run.open(plan_path))
    except MissingFile:
        work = os.path.dirname(os.path.dirname(plan_path))
        raise UserError(f"this host cannot see WORK ({work}); every host needs it at the same path") from None


def run_recipe(arguments: list[str], run_at: Callable[[str], Run] = open_run) -> int:
    """Takes the words of `graph.makefile.job_command`, and returns an exit status."""
    stage, plan_path, target = arguments[0], *(argument.partition("=")[2] for argument in arguments[1:])
    name = os.path.basename(target)
    allow_many_open_files()
    try:
        run = run_at(plan_path)
        restrict_new_files(run.plan.privacy_mask)  # no launcher can be trusted to pass on a umask
        messages = (failure.message for job in _jobs_for(run, stage, name) if (failure := execute(run, job)))
        message = next(messages, None)
    except (UserError, OSError) as error:
        message = explain(error)
    except OtherRankFailed:
        return STOPPED_TOGETHER
    except KeyboardInterrupt:
        return 130
    if message is None:
        return 0
    print(f"{FAILURE_PREFIX}{name} on {os.uname().nodename}: {message}", file=sys.stderr, flush=True)
    return STOPPED_TOGETHER if "mpi4py.MPI" in sys.modules else 2


def _jobs_for(run: Run, stage: str, file_name: str) -> list[Job]:
    """A job that `make -n` printed before the ranges were known stands for the jobs of all of them."""
    job = Job.from_file_name(file_name)
    if job is None or job.stage.name != stage:
        raise UserError(f"{file_name} is not the output of a {stage} job")
    if job.stage.unit not in ("range", "group"):
        return [job]
    try:
        return [each for each in run.graph.jobs(job.stage, job.round) if job.number in (0, each.number)]
    except DamagedFile:  # the totals. The job meets that again, and logs it
        return [job]


def main() -> NoReturn:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the jobs fill the cores already
    if len(sys.argv) != 4:
        print("usage: run-job STAGE --plan=FILE --output=TARGET, as `make -n` prints it", file=sys.stderr)
        sys.exit(2)
    sys.exit(run_recipe(sys.argv[1:]))
