"""Running make on mk/graph.mk."""

import ctypes
import os
import re
import select
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial

from perceptron.core.errors import UserError
from perceptron.core.extras import HOME, RULES
from perceptron.core.threads import core_count
from perceptron.pipeline.engines import Launchers
from perceptron.pipeline.failures import Diagnosis, is_for_the_user
from perceptron.pipeline.run import Run

# The graph's own goals: the schema, and all the rounds.
PREPARED, TRAINED = "prepared", "trained"
_TICK_SECONDS = 0.1
_PR_SET_PDEATHSIG = 1  # Linux's option for a signal when the parent dies


def rule_flags(*names: str) -> list[str]:
    """The flags that have make read these files of mk/."""
    return [word for name in names for word in ("-f", os.path.join(RULES, f"{name}.mk"))]


def find_make() -> str:
    make = shutil.which("make" if sys.platform == "linux" else "gmake")
    if not make:
        raise UserError("GNU Make 4.2.1 or later is needed; install it with apt, conda or brew")
    return make


def end_with_parent(parent: int) -> None:
    """A driver or a graph that outlived `kill -9` of make would hold the lock, or race the next run."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
    if os.getppid() != parent:  # it died while this process was starting
        os._exit(128 + signal.SIGTERM)


def make_letters() -> str:
    """Make's own one-letter flags, such as n for a dry run."""
    return re.split(r"[ -]", os.environ.get("MAKEFLAGS", ""))[0]


def _flags_for_graph() -> str:
    """The user's, less those that would ignore a failure (-i), redo finished work (-B) or override variables (-e)."""
    letters = make_letters()
    return re.sub("[iBe]", "", letters) + os.environ.get("MAKEFLAGS", "").removeprefix(letters)


class Graph:
    def __init__(self, run: Run, launchers: Launchers, verbose: bool) -> None:
        self.run = run
        self.launchers = launchers
        self.verbose = verbose
        # mk/engines.mk reads these. They are not variables on make's command line, where a $ would be expanded.
        self.environment = os.environ | {
            "MAKEFLAGS": _flags_for_graph(),
            "PERCEPTRON_RULES": RULES,
            "PERCEPTRON_TOOLS": f"{shlex.quote(sys.executable)} -E {shlex.quote(os.path.join(HOME, 'bin', ''))}",
            "PERCEPTRON_PLAN": shlex.quote(run.plan_path),
            "PERCEPTRON_LAUNCHER": launchers.job,
            "PERCEPTRON_MERGE_LAUNCHER": launchers.merge,
            "PERCEPTRON_MERGE_AFFINITY": launchers.after_merge,
            "PERCEPTRON_RANK_LAUNCHER": launchers.ranks,
        }

    def _variables(self) -> list[str]:
        """Those that mk/graph.mk lists at its top."""
        plan, folders = self.run.plan, self.run.plan.folders
        variables = {
            "SHARD": plan.shard_count,
            "ITER": plan.round_limit,
            "steps": plan.step_count,
            "held_out": " ".join(map(str, plan.held_out_shards)),
            "split": folders.split,
            "data": folders.data,
            "schema": folders.schema,
            "train": folders.train,
            "model": folders.model,
            "dev": folders.dev or "",
            "test": folders.test or "",
            "stop": os.path.relpath(self.run.stop_path, self.run.work),
            "has_solver": "yes" if plan.has_solver else "",
            "needs_survey": "yes" if plan.needs_survey else "",
            "may_end_early": "yes" if self.run.may_end_early else "",
        }
        return [f"{name}={value}" for name, value in variables.items()]

    def _command(self, goals: list[str], flags: list[str]) -> list[str]:
        make = os.environ.get("PERCEPTRON_MAKE") or find_make()  # the make that started the driver, if one did
        make = os.path.abspath(make) if "/" in make else make
        return [make, *flags, *rule_flags("engines", "common", "graph"), *self._variables(), *goals]

    def show(self, goals: list[str]) -> None:
        """Prints the jobs that the goals need. It is `make -n`, whose flag the environment carries."""
        folder = self.run.work if os.path.isdir(self.run.work) else RULES
        if subprocess.run(self._command(goals, []), cwd=folder, env=self.environment, close_fds=False).returncode:
            raise UserError("make could not list the jobs")

    def make(self, goals: list[str], tick: Callable[[], None], say: Callable[[str], None]) -> None:
        """Calls `tick` several times a second, and `say` with each line that jobs or their launcher print.

        Raises JobFailed if make fails.
        """
        flags = [] if self.verbose else ["-s"]
        if not re.search(r"(^| )-j", os.environ.get("MAKEFLAGS", "")):
            flags.append(f"-j{core_count()}")
        diagnosis, lines = Diagnosis(self.run, self.launchers.job), []
        with subprocess.Popen(
            self._command(goals, flags),
            cwd=self.run.work,
            env=self.environment,
            close_fds=False,  # which lets the jobserver's descriptors through. Those of the locks are not inheritable
            preexec_fn=partial(end_with_parent, os.getpid()),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as make:
            try:
                for line in _output_lines(make, tick):
                    lines.append(line)
                    if self.verbose or is_for_the_user(line):
                        say(line)
            except BaseException:
                make.terminate()
                raise
        tick()
        if make.returncode:
            raise diagnosis.of(lines)


def _output_lines(make: subprocess.Popen[bytes], tick: Callable[[], None]) -> Iterator[str]:
    assert make.stdout
    unfinished_line = b""
    while True:
        is_readable, _, _ = select.select([make.stdout], [], [], _TICK_SECONDS)
        if is_readable:
            text = os.read(make.stdout.fileno(), 1 << 16)
            if not text:
                return
            *lines, unfinished_line = (unfinished_line + text).split(b"\n")
            yield from (line.decode(errors="replace") for line in lines)
        elif make.poll() is not None:
            return  # only a job that outlives make still holds the pipe
        tick()
