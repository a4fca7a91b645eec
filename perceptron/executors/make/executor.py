"""Having make do a run's jobs: this writes the Makefile, runs make on it, and passes on what the jobs print."""

import os
import select
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial

from perceptron.core.errors import UserError
from perceptron.core.extras import HOME
from perceptron.core.files import NewFile
from perceptron.core.threads import core_count
from perceptron.executors.make import make_flags
from perceptron.executors.make.failures import MakeFailed, failures_in, is_for_the_user, tells_of_failure
from perceptron.executors.make.launchers import Launchers
from perceptron.executors.make.lifetimes import end_with_parent
from perceptron.executors.make.workers import Workers
from perceptron.graph.jobs import SCHEMA, Stage
from perceptron.graph.makefile import job_command, makefile
from perceptron.graph.rules import Backlog, Graph, Rule
from perceptron.workspace.run import Run

_TICK_SECONDS = 0.1
_RUN_JOB = shlex.join([sys.executable, "-E", os.path.join(HOME, "bin", "run-job")])


def find_make() -> str:
    make = shutil.which("make" if sys.platform == "linux" else "gmake")
    if not make:
        raise UserError("GNU Make 4.2.1 or later is needed; install it with apt, conda or brew")
    return make


class MakeExecutor:
    """It may serve one run after another, none of which has more than `most_jobs` to run at once."""

    def __init__(self, launchers: Launchers, most_jobs: int, verbose: bool) -> None:
        self.launchers = launchers
        self.jobs_that_fit = sys.maxsize  # in this host's memory, at once
        self._verbose = verbose
        has_workers = launchers.are_local and sys.platform == "linux"  # macOS has no local SOCK_SEQPACKET
        self.workers = Workers(min(self.job_limit, most_jobs) if has_workers else 0)

    @property
    def job_limit(self) -> int:
        """How many jobs may run at once."""
        given = make_flags.given_job_limit() or core_count()
        return min(given, core_count()) if self.launchers.are_local else given

    def recipe(self, run: Run, stage: Stage, target: str, worker: str = "") -> str:
        return self.launchers.around(job_command(_RUN_JOB, shlex.quote(run.plan_path), stage, target), stage, worker)

    def write_makefile(self, run: Run, graph: Graph, backlog: Backlog, worker: str = "") -> None:
        text = makefile(graph, backlog, partial(self.recipe, run, worker=worker), bool(self.launchers.ranks))
        with NewFile(run.makefile_path) as file:
            file.write(os.fsencode(text))

    def execute(self, run: Run, backlog: Backlog, tick: Callable[[], None], say: Callable[[str], None]) -> None:
        """Calls `tick` at once and then several times a second, and `say` with each line that the jobs print.

        Raises MakeFailed if make fails.
        """
        worker = self.workers.launcher() if self.workers.count else ""
        self.write_makefile(run, run.graph if Rule(SCHEMA) in backlog else run.plan, backlog, worker)
        lines, have_ranks_failed = [], False
        with subprocess.Popen(
            self._command(run),
            cwd=run.work,
            env=os.environ | {"MAKEFLAGS": make_flags.flags_for_graph()},
            close_fds=False,  # for the jobserver and the workers. The descriptors of the locks are not inheritable
            preexec_fn=partial(end_with_parent, os.getpid()),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as make:
            try:
                for line in _output_lines(make, tick):
                    lines.append(line)
                    # What follows is only their launcher's account of stopping them.
                    have_ranks_failed |= bool(self.launchers.ranks) and tells_of_failure(line)
                    if self._verbose or (is_for_the_user(line) and not have_ranks_failed):
                        say(line)
            except BaseException:
                make.terminate()
                raise
        if make.returncode:
            self.workers.stop()  # one may be at a job whose recipe was killed
            if make.returncode < 0:
                raise MakeFailed("make was killed; run it again to resume", [])
            if failures := failures_in(run, backlog, lines, self.launchers.given):
                raise MakeFailed(str(failures[0]), failures)

    def _command(self, run: Run) -> list[str]:
        make = os.environ.get("PERCEPTRON_MAKE") or find_make()  # the make that started the driver, if one did
        flags, worker_count = [] if self._verbose else ["-s"], self.workers.count
        if make_flags.given_job_limit() is None:
            # Twice as many as there are workers wait their turn, so that none is idle while make starts a recipe.
            for_workers = 2 * worker_count if self.jobs_that_fit >= worker_count else self.jobs_that_fit
            flags.append(f"-j{for_workers or core_count()}")
        return [
            os.path.abspath(make) if "/" in make else make,
            *flags,
            "-f",
            os.path.relpath(run.makefile_path, run.work),
        ]


def _output_lines(make: subprocess.Popen[bytes], tick: Callable[[], None]) -> Iterator[str]:
    assert make.stdout
    unfinished_line = b""
    while True:
        tick()
        is_readable, _, _ = select.select([make.stdout], [], [], _TICK_SECONDS)
        if is_readable:
            text = os.read(make.stdout.fileno(), 1 << 16)
            if not text:
                return
            *lines, unfinished_line = (unfinished_line + text).split(b"\n")
            yield from (line.decode(errors="replace") for line in lines)
        elif make.poll() is not None:
            return  # only a job that outlives make still holds the pipe
