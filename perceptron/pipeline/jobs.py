"""The tools' private mode, which the graph calls: `TOOL --plan=FILE --output=TARGET [--init=STATE] [CHANGE ...]`.

These flags may change in any release. There are thousands of jobs in a run, so nothing here imports much.
"""

from __future__ import annotations

import os
import sys

from perceptron.core.errors import DamagedFile, UserError, explain
from perceptron.pipeline import rounds
from perceptron.pipeline.logs import Log
from perceptron.pipeline.run import Job, Run

# Starts the line by which a job tells the driver its failure, since a full disk leaves no log.
FAILURE_PREFIX = "job failed: "


def run_job(arguments: list[str]) -> int:
    """The exit status."""
    status = _run_job(arguments)
    if ranks := sys.modules.get("perceptron.core.ranks"):
        ranks.leave(status)
    return status


def _run_job(arguments: list[str]) -> int:
    flags = dict(argument[2:].split("=", 1) for argument in arguments if argument.startswith("--"))
    job = Job(flags["output"], flags.get("init"), [word for word in arguments if not word.startswith("--")])
    log = Log(os.path.join(os.path.dirname(os.path.dirname(flags["plan"])), job.target))
    if not os.path.exists(flags["plan"]):
        work = os.path.dirname(os.path.dirname(flags["plan"]))
        return _fail(log, f"this host cannot see WORK ({work}); every host needs it at the same path", logged=False)
    run = None
    try:
        log.start()
        run = Run.open(flags["plan"])
        # A job that outlived an earlier make may have done this meanwhile.
        if not job.is_done(run):
            _do(run, job)
        rounds.clear_up(run, job, log)
        log.finish()
        return 0
    except DamagedFile as error:
        if run and job.is_done(run):
            return 0
        return _fail(log, str(error), rebuildable=bool(run and run.discard(error.path)))
    except (UserError, OSError, MemoryError) as error:
        return _fail(log, explain(error))
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        import traceback

        return _fail(log, f"internal error: {error!r}", traceback=traceback.format_exc().splitlines())


def _do(run: Run, job: Job) -> None:
    if job.kind in rounds.STAGES:
        rounds.STAGES[job.kind](run, job)
    else:
        from perceptron.pipeline import preparing

        preparing.STAGES[job.kind](run, job)


def _fail(log: Log, message: str, logged: bool = True, **details: object) -> int:
    print(f"{FAILURE_PREFIX}{log.job['job']} on {log.job['host']}: {message}", file=sys.stderr, flush=True)
    try:
        if logged:
            log.note("failed", message=message, **details)
    except OSError:
        pass
    return 2
