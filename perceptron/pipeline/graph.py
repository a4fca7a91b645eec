"""Running make on mk/graph.mk, and saying what went wrong when it fails."""

import ctypes
import os
import re
import select
import shlex
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from perceptron.core.errors import UserError, listing
from perceptron.core.extras import HOME
from perceptron.core.store import to_json
from perceptron.core.threads import core_count
from perceptron.pipeline.engines import hosts_without
from perceptron.pipeline.jobs import FAILURE_PREFIX
from perceptron.pipeline.logs import describe, log_path, read_log
from perceptron.pipeline.run import Run

RULES = os.path.join(HOME, "mk")
_TICK_SECONDS = 0.1
_FAILED_TARGET = re.compile(r"\*\*\* \[(?:.*: )?(\S+/\S+)\] (.*)")
_CHATTER = re.compile(r"\S*make(\[\d+\])?: ")


class JobFailed(UserError):
    def __init__(self, message: str, rebuildable: bool) -> None:
        super().__init__(message)
        self.rebuildable = rebuildable


def rule_flags(*names: str) -> list[str]:
    return [word for name in names for word in ("-f", os.path.join(RULES, f"{name}.mk"))]


def end_with_parent(parent: int) -> None:
    """A driver or a graph that outlived `kill -9` of make would hold the lock, or race the rerun."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(1, signal.SIGTERM)  # PR_SET_PDEATHSIG
    if os.getppid() != parent:  # it died while this process was starting
        os._exit(128 + signal.SIGTERM)


def make_letters() -> str:
    """Make's own one-letter flags, such as n for a dry run."""
    return re.split(r"[ -]", os.environ.get("MAKEFLAGS", ""))[0]


class Graph:
    def __init__(self, run: Run, launch_variables: dict[str, str], verbose: bool) -> None:
        self.run = run
        self.verbose = verbose
        self.environment = os.environ | launch_variables
        # The graph must stop at a failure (-i), keep finished work (-B), and trust its own variables (-e).
        flags = re.sub("[iBe]", "", make_letters()) + os.environ.get("MAKEFLAGS", "").removeprefix(make_letters())
        self.environment |= {
            "MAKEFLAGS": flags,
            "PERCEPTRON_RULES": RULES,
            "PERCEPTRON_TOOLS": f"{shlex.quote(sys.executable)} -E {shlex.quote(os.path.join(HOME, 'bin', ''))}",
            "PERCEPTRON_PLAN": shlex.quote(run.plan_path),
        }
        self.variables = {
            "dev": "",
            "test": "",
            **run.names,
            "stop": run.stop,
            "solves": "yes" * bool(run.plan["ranks"]),
            "surveyed": "yes" * run.plan["surveyed"],
            "may_end_early": "yes" * run.may_end_early,
        }
        self.variables |= {"SHARD": run.plan["shard"], "ITER": run.plan["rounds"], "JOBS": run.plan["jobs"]}

    def _command(self, goals: list[str], *flags: str) -> list[str]:
        variables = [f"{name}={value}" for name, value in self.variables.items()]
        make = os.environ["PERCEPTRON_MAKE"]
        make = os.path.abspath(make) if "/" in make else make
        return [make, *flags, *rule_flags("engines", "common", "graph"), *variables, *goals]

    def show(self, goals: list[str]) -> None:
        """Prints the jobs that the goals need. It is `make -n`, whose flag the environment carries."""
        folder = self.run.work if os.path.isdir(self.run.work) else RULES
        if subprocess.run(self._command(goals), cwd=folder, env=self.environment, close_fds=False).returncode:
            raise UserError("make could not list the jobs")

    def make(self, goals: list[str], tick: Callable[[], None], say: Callable[[str], None]) -> None:
        """Calls `tick` several times a second, and `say` with each line that jobs or their launcher print."""
        chosen = re.search(r"(^| )-j", os.environ.get("MAKEFLAGS", ""))
        command = self._command(goals, *([] if chosen else [f"-j{core_count()}"]), *([] if self.verbose else ["-s"]))
        lines: list[str] = []
        logged_before = self._log_sizes()
        # close_fds=False lets the jobserver's descriptors through. The locks' are not inheritable.
        with subprocess.Popen(
            command, cwd=self.run.work, env=self.environment, close_fds=False,
            preexec_fn=partial(end_with_parent, os.getpid()),
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        ) as make:  # fmt: skip
            assert make.stdout
            try:
                unfinished = b""
                while True:
                    if select.select([make.stdout], [], [], _TICK_SECONDS)[0]:
                        if not (text := os.read(make.stdout.fileno(), 1 << 16)):
                            break
                        *whole, unfinished = (unfinished + text).split(b"\n")
                        for line in (line.decode(errors="replace") for line in whole):
                            lines.append(line)
                            if self.verbose or not (_CHATTER.match(line) or FAILURE_PREFIX in line):
                                say(line)
                    elif make.poll() is not None:
                        break  # only a job that outlives it still holds the pipe
                    tick()
            except BaseException:
                make.terminate()
                raise
        tick()
        if make.returncode:
            raise self._failure(lines, logged_before)

    def _log_sizes(self) -> dict[str, int]:
        sizes = {}
        for log in self.run.unfinished_logs():
            with suppress(FileNotFoundError):  # a job that outlived its make merged it
                sizes[log] = os.path.getsize(log)
        return sizes

    def _failure(self, lines: list[str], logged_before: dict[str, int]) -> JobFailed:
        found = next(filter(None, map(_FAILED_TARGET.search, lines)), None)
        if not found:
            return JobFailed("\n".join([*filter(_CHATTER.match, lines), "make stopped; run it again to resume"]), False)
        target, status = found.groups()
        name, log = os.path.basename(target), log_path(self.run.path(target))
        events = read_log(log, start=logged_before.get(log, 0))  # an earlier failure does not explain this one
        last = next((event for event in reversed(events) if event["job"] == name), {})
        said = re.compile(re.escape(f"{FAILURE_PREFIX}{name} on ") + r"(\S+): (.*)")
        if told := next(filter(None, map(said.search, lines)), None):
            host, cause = told.groups()
        elif last.get("event") == "failed":
            host, cause = last["host"], last["message"]
        elif last:
            host = last["host"]
            cause = f"a job was stopped ({status}), perhaps for lack of memory; run make again to resume"
        else:
            host, cause = self._blind_hosts() or (
                "an unknown host",
                f"a job could not start ({status}); check RUN, and that every host can see WORK and {HOME}",
            )
        if last.get("event") != "failed":
            self._note_failure(log, name, host, cause)
        message = f"{cause}\n  in {describe(target)}, on {host}; log: {os.path.relpath(log)}"
        return JobFailed(message, bool(last.get("rebuildable")) and last.get("message") == cause)

    def _blind_hosts(self) -> tuple[str, str] | None:
        """(hosts, cause), if some workers cannot see what every job needs."""
        needed = {f"WORK ({self.run.work})": self.run.plan_path, HOME: RULES, sys.executable: sys.executable}
        for what, path in needed.items():
            if hosts := hosts_without(path, self.environment["PERCEPTRON_LAUNCHER"]):
                return listing(hosts), f"a worker cannot see {what}; every host needs it at the same path"
        return None

    @staticmethod
    def _note_failure(log: str, name: str, host: str, cause: str) -> None:
        """Logs the failure of a job that could not do so itself."""
        with suppress(OSError):
            os.makedirs(os.path.dirname(log), exist_ok=True)
            with open(log, "a") as file:
                print(to_json({"job": name, "host": host, "event": "failed", "message": cause}), file=file)
