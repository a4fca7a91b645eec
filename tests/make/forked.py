"""The driver in a fork of the test's process. Starting Python takes most of the time of a small run, and this saves it.

The driver, the graph's make, the recipes and the workers are the real ones. Only the outer make is left out.
"""

import gc
import os
import pkgutil
import signal
import socket
import sys
import traceback
import warnings
from contextlib import suppress
from functools import cache
from importlib import import_module
from tempfile import TemporaryFile
from types import SimpleNamespace

import perceptron
from perceptron import cli
from perceptron.executors.make import workers
from perceptron.workspace.fingerprints import code_digest
from tests.make.in_process import environment_for

_PATIENCE_SECONDS = 120


@cache
def _import_what_jobs_need():
    for module in pkgutil.walk_packages(perceptron.__path__, "perceptron."):
        if not module.name.startswith(("perceptron.__main__", "perceptron.report")):
            import_module(module.name)
    code_digest()


class _Fork:
    """As much of a Popen as `Workers` uses."""

    def __init__(self, work):
        self.status = None
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of pytest's own threads
            self.pid = os.fork()
        if self.pid:
            return
        try:
            gc.freeze()  # or else a collection would copy all the pages
            work()
            os._exit(0)
        except SystemExit as stop:
            os._exit(stop.code)
        finally:
            traceback.print_exc()
            os._exit(1)

    def poll(self, flags=os.WNOHANG):
        if self.status is None:
            pid, status = os.waitpid(self.pid, flags)
            self.status = os.waitstatus_to_exitcode(status) if pid else None
        return self.status

    def wait(self):
        return self.poll(0)

    def kill(self):
        if self.status is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)


def _forked_worker(command, preexec_fn, **_):
    def serve():
        preexec_fn()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        requests = int(command[-1])
        # As a new process has, so that it holds no lock of the driver's.
        os.closerange(3, requests)
        os.closerange(requests + 1, os.sysconf("SC_OPEN_MAX"))
        workers._serve(socket.socket(fileno=requests))

    return _Fork(serve)


def drive(target, variables, env, job_flag="", status=0, preexec_fn=None):
    """What `make TARGET` does with these variables. A launcher can pass its job to a worker by $HAND_OVER."""
    _import_what_jobs_need()
    given = environment_for(variables) | {"MAKEFLAGS": f" {job_flag}" if "-" in job_flag else job_flag}
    parent = os.getpid()

    def driver():
        signal.alarm(_PATIENCE_SECONDS)
        os.environ.clear()
        os.environ.update(env | given)
        os.dup2(out.fileno(), 1)
        os.dup2(errors.fileno(), 2)
        sys.stdout, sys.stderr = (open(number, "w", buffering=1, closefd=False) for number in (1, 2))  # noqa: SIM115
        sys.argv = ["perceptron", "--parent", str(parent), "--target", target]
        workers.subprocess = SimpleNamespace(Popen=_forked_worker, DEVNULL=None)
        if preexec_fn:
            preexec_fn()
        with workers.Workers(1 if "RUN" in variables else 0) as for_launcher:
            os.environ["HAND_OVER"] = for_launcher.launcher() if for_launcher.count else ""
            cli.perceptron()

    with TemporaryFile("w+") as out, TemporaryFile("w+") as errors:
        found = _Fork(driver).wait()
        out.seek(0)
        errors.seek(0)
        done = SimpleNamespace(stdout=out.read(), stderr=errors.read())
    assert found == status, f"exit {found}\n{done.stdout}{done.stderr}"
    assert "Traceback" not in done.stderr, done.stderr
    return done
