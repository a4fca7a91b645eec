"""Running make on mk/graph.mk."""

import os
import re
import select
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial

from perceptron.core.errors import UserError
from perceptron.core.extras import HOME, RULES
from perceptron.core.threads import core_count
from perceptron.pipeline.engines import launchers_for
from perceptron.pipeline.failures import diagnose, is_for_the_user
from perceptron.pipeline.jobs import SCHEMA
from perceptron.pipeline.lifetimes import end_with_parent
from perceptron.pipeline.run import Run
from perceptron.pipeline.settings import Settings
from perceptron.pipeline.tasks import Task
from perceptron.pipeline.workers import Workers

_TICK_SECONDS = 0.1


def rule_flags(*names: str) -> list[str]:
    """The flags that have make read these files of mk/."""
    return [word for name in names for word in ("-f", os.path.join(RULES, f"{name}.mk"))]


def find_make() -> str:
    make = shutil.which("make" if sys.platform == "linux" else "gmake")
    if not make:
        raise UserError("GNU Make 4.2.1 or later is needed; install it with apt, conda or brew")
    return make


def make_letters() -> str:
    """Make's own one-letter flags, such as n for a dry run."""
    return re.split(r"[ -]", os.environ.get("MAKEFLAGS", ""))[0]


def _flags_for_graph() -> str:
    """The user's, less those that would ignore a failure (-i), redo finished work (-B) or override variables (-e)."""
    letters = make_letters()
    return re.sub("[iBe]", "", letters) + os.environ.get("MAKEFLAGS", "").removeprefix(letters)


def _given_job_limit() -> int | None:
    """The number after the user's -j."""
    found = re.search(r"(?:^| )-j(\d*)", os.environ.get("MAKEFLAGS", ""))
    return int(found[1] or sys.maxsize) if found else None


def job_limit(settings: Settings) -> int:
    """How many jobs may run at once."""
    given = _given_job_limit() or core_count()
    return min(given, core_count()) if _are_jobs_local(settings) else given


def take_share_of_jobs(count: int) -> None:
    """From now on this process runs so many jobs at once, apart from any other make."""
    flags = re.sub(r"(^| )(-j\d*|--jobserver-\S+)(?= |$)", "", os.environ.get("MAKEFLAGS", ""))
    before, dashes, variables = flags.partition(" -- ")
    os.environ["MAKEFLAGS"] = f"{before.removesuffix(' --')} -j{count}{dashes}{variables}"


def _are_jobs_local(settings: Settings) -> bool:
    return not (settings.launcher or "").strip() and not os.environ.get("GXP_MAKELEVEL")


def worker_count(settings: Settings) -> int:
    if not _are_jobs_local(settings) or sys.platform != "linux":
        return 0
    most_jobs = settings.shard_count + 1  # the steps of a round, and the scoring of the one before
    return min(core_count(), most_jobs, _given_job_limit() or most_jobs)


class Graph:
    def __init__(self, run: Run, settings: Settings, workers: Workers) -> None:
        self.run = run
        self.launcher = (settings.launcher or "").strip() or None
        self.jobs_are_local = _are_jobs_local(settings)
        self.jobs_that_fit = sys.maxsize  # in this host's memory, at once
        self._workers = workers
        self._verbose = settings.verbose
        launchers = launchers_for(settings)
        # mk/engines.mk reads these. They are not variables on make's command line, where a $ would be expanded.
        self._environment = os.environ | {
            "MAKEFLAGS": _flags_for_graph(),
            "PERCEPTRON_TOOLS": f"{shlex.quote(sys.executable)} -E {shlex.quote(os.path.join(HOME, 'bin', ''))}",
            "PERCEPTRON_PLAN": shlex.quote(run.plan_path),
            "PERCEPTRON_LAUNCHER": launchers.job,
            "PERCEPTRON_MERGE_LAUNCHER": launchers.merge,
            "PERCEPTRON_MERGE_AFFINITY": launchers.after_merge,
            "PERCEPTRON_RANK_LAUNCHER": launchers.ranks,
        }

    def _variables(self, task: Task, has_totals: bool) -> list[str]:
        """Those that mk/graph.mk lists at its top."""
        run, plan, folders = self.run, self.run.plan, self.run.plan.folders
        variables = {
            "round": task.round,
            "scored_round": task.scored_round or "",
            "SHARD": plan.shard_count,
            "steps": plan.step_count,
            "sections": len(plan.sections),
            "schema_ranges": run.schema_range_count if has_totals else 1,
            "ranges": run.range_count if has_totals else 1,
            "held_out": " ".join(map(str, plan.held_out_shards)),
            "needs_survey": "yes" if plan.needs_survey else "",
            "split": folders.split,
            "data": folders.data,
            "schema": folders.schema,
            "train": folders.train,
            "features": run.stem(SCHEMA) if has_totals else SCHEMA.file,
            "model": folders.model,
            "dev": folders.dev or "",
            "test": folders.test or "",
        }
        return [f"{name}={value}" for name, value in variables.items()]

    def _command(self, task: Task, flags: list[str], has_totals: bool) -> list[str]:
        make = os.environ.get("PERCEPTRON_MAKE") or find_make()  # the make that started the driver, if one did
        make = os.path.abspath(make) if "/" in make else make
        return [make, *flags, *rule_flags("engines", "common", "graph"), *self._variables(task, has_totals), task.goal]

    def show(self, task: Task, has_totals: bool) -> None:
        """Prints the jobs that the task needs. It is `make -n`, whose flag the environment carries."""
        folder = self.run.work if os.path.isdir(self.run.work) else RULES
        command = self._command(task, ["-s"], has_totals)
        if subprocess.run(command, cwd=folder, env=self._environment, close_fds=False).returncode:
            raise UserError("make could not list the jobs")

    def make(self, task: Task, tick: Callable[[], None], say: Callable[[str], None]) -> None:
        """Calls `tick` at once and then several times a second, and `say` with each line that the jobs print.

        Raises MakeFailed if make fails.
        """
        has_totals = task.goal != "totalled"
        flags, environment = [] if self._verbose else ["-s"], self._environment
        given_limit, most_jobs = _given_job_limit(), core_count()
        if self._workers.count:
            launcher = self._workers.launcher()
            environment = environment | {"PERCEPTRON_LAUNCHER": launcher, "PERCEPTRON_MERGE_LAUNCHER": launcher}
            # Further jobs wait their turn, so that no worker is idle while make starts a recipe.
            most_jobs = 2 * self._workers.count if self.jobs_that_fit >= self._workers.count else self.jobs_that_fit
        if given_limit is None:
            flags.append(f"-j{most_jobs}")

        lines = []
        with subprocess.Popen(
            self._command(task, flags, has_totals),
            cwd=self.run.work,
            env=environment,
            close_fds=False,  # for the jobserver and the workers. The descriptors of the locks are not inheritable
            preexec_fn=partial(end_with_parent, os.getpid()),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as make:
            try:
                for line in _output_lines(make, tick):
                    lines.append(line)
                    if self._verbose or is_for_the_user(line):
                        say(line)
            except BaseException:
                make.terminate()
                raise
        if make.returncode:
            self._workers.stop()  # one may be at a job whose recipe was killed
            raise diagnose(self.run, lines, self.launcher)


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
