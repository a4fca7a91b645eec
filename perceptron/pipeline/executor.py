"""Running one job. A run has thousands, each in a process of its own, so nothing here imports much."""

from __future__ import annotations

import os
import sys
from contextlib import suppress

from perceptron.core.errors import DamagedFile, UserError, explain
from perceptron.core.records import replace
from perceptron.pipeline import training_jobs
from perceptron.pipeline.jobs import Job
from perceptron.pipeline.logs import FAILED, Event, Log
from perceptron.pipeline.run import Run

# Starts the line by which a job tells the driver its failure, since a full disk leaves no log.
FAILURE_PREFIX = "job failed: "


def execute(run: Run, job: Job) -> Event | None:
    """Does the job, unless it is done already, and logs that. Returns its failure, or None if it succeeded.

    It leaves nothing behind in the process, so it can be called again, for any job of any run.
    """
    log = Log(run.path(job))
    failure = log.new_event(FAILED)
    try:
        log.note_start()
        if not run.is_done(job):  # a job that outlived an earlier make may have done it meanwhile
            _do(run, job)
        training_jobs.clear_up(run, job, log)
        log.note_finish()
        return None
    except DamagedFile as error:
        if run.is_done(job):  # by another copy of it, which has removed the changes that both were merging
            return None
        failure = replace(failure, message=str(error), rebuildable=run.discard(error.path))
    except (UserError, OSError, MemoryError) as error:
        failure = replace(failure, message=explain(error))
    except Exception as error:
        import traceback

        failure = replace(failure, message=f"internal error: {error!r}", traceback=traceback.format_exc().splitlines())
    with suppress(OSError):
        log.note(failure)
    return failure


def _do(run: Run, job: Job) -> None:
    if job.stage.folder == "train":
        training_jobs.do(run, job)
    else:
        from perceptron.pipeline import preparing_jobs

        preparing_jobs.do(run, job)


def run_recipe(tool: str, arguments: list[str]) -> int:
    """The tools' private mode, which make's recipes call: `TOOL --plan=FILE --output=TARGET`. Returns an exit status.

    These flags may change in any release.
    """
    plan_path, target = (argument.partition("=")[2] for argument in arguments)
    name = os.path.basename(target)
    try:
        failure = execute(_open_run(plan_path), _job_for(tool, name))
        message = failure.message if failure else None
    except (UserError, OSError) as error:
        message = explain(error)
    except KeyboardInterrupt:
        return 130
    if message is None:
        return 0
    print(f"{FAILURE_PREFIX}{name} on {os.uname().nodename}: {message}", file=sys.stderr, flush=True)
    return 2


def _open_run(plan_path: str) -> Run:
    if not os.path.exists(plan_path):
        work = os.path.dirname(os.path.dirname(plan_path))
        raise UserError(f"this host cannot see WORK ({work}); every host needs it at the same path")
    return Run.open(plan_path)


def _job_for(tool: str, file_name: str) -> Job:
    job = Job.from_file_name(file_name)
    if job is None or job.stage.tool != tool:
        raise UserError(f"{tool} does not make {file_name}")
    return job
