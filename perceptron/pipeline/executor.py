"""Running one job. A launched job is a process of its own, so nothing here imports much."""

from __future__ import annotations

import errno
import os
import resource
import sys
from collections.abc import Callable
from contextlib import suppress

from perceptron.core.errors import DamagedFile, MissingFile, UserError, explain
from perceptron.core.privacy import restrict_new_files
from perceptron.core.records import replace
from perceptron.pipeline.jobs import FINISH, SCHEMA, START, TOTALS, Job
from perceptron.pipeline.logs import FAILED, Event, JobLog
from perceptron.pipeline.run import Run
from perceptron.pipeline.visibility import once_visible

# Starts the line by which a job tells the driver its failure, since a full disk leaves no log.
FAILURE_PREFIX = "job failed: "
# What a shared file system answers while its server is in trouble.
_TRANSIENT_ERRORS = (errno.EIO, errno.ESTALE, errno.ETIMEDOUT)
_MOST_DESCRIPTORS = 1 << 16  # where the system sets no limit


def execute(run: Run, job: Job) -> Event | None:
    """Does the job, unless it is done already, and logs that. Returns its failure, or None if it succeeded.

    It leaves nothing behind in the process, so it can be called again, for any job of any run.
    """
    log = JobLog(run.path(job))
    failure = log.new_event(FAILED)
    try:
        once_visible(log.path, log.note_start)
        if not os.path.exists(run.path(job)):  # a job that outlived an earlier make may have done it meanwhile
            _do(run, job)
            _check_starting_files(run, job)
        log.note_finish()
        return None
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


def _do(run: Run, job: Job) -> None:
    if job.stage.folder == "train":
        from perceptron.pipeline import training_jobs

        training_jobs.do(run, job)
    else:
        from perceptron.pipeline import preparing_jobs

        preparing_jobs.do(run, job)


def _check_starting_files(run: Run, job: Job) -> None:
    """These jobs map INIT, of which each may need only a little. If that was overwritten meanwhile, they are wrong."""
    if run.plan.starting_files and job.stage in (TOTALS, SCHEMA, START, FINISH):
        from perceptron.pipeline.inputs import check_unchanged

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


def run_recipe(tool: str, arguments: list[str], run_at: Callable[[str], Run] = open_run) -> int:
    """The tools' private mode, which make's recipes call: `TOOL --plan=FILE --output=TARGET`. Returns an exit status.

    These flags may change in any release.
    """
    plan_path, target = (argument.partition("=")[2] for argument in arguments)
    name = os.path.basename(target)
    allow_many_open_files()
    try:
        run = run_at(plan_path)
        restrict_new_files(run.plan.privacy_mask)  # no launcher can be trusted to pass on a umask
        failure = execute(run, _job_for(tool, name))
        message = failure.message if failure else None
    except (UserError, OSError) as error:
        message = explain(error)
    except KeyboardInterrupt:
        return 130
    if message is None:
        return 0
    print(f"{FAILURE_PREFIX}{name} on {os.uname().nodename}: {message}", file=sys.stderr, flush=True)
    return 2


def _job_for(tool: str, file_name: str) -> Job:
    job = Job.from_file_name(file_name)
    if job is None or job.stage.tool != tool:
        raise UserError(f"{tool} does not make {file_name}")
    return job
