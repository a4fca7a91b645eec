"""Processes that run a driver's local jobs one after another, so that Python starts once and not for every job.

Make still decides which job runs when. A recipe is the small program hand_over, which sends its job down a socket that
all the workers read. The socket has no name: only the driver's own descendants can reach it.
"""

import os
import shlex
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from functools import cache
from typing import Self

from perceptron.core import store
from perceptron.core.kernels.buffers import keep_freed_memory
from perceptron.executors.make.lifetimes import end_with_parent
from perceptron.executors.make.recipe import open_run, run_recipe

_HAND_OVER = os.path.join(os.path.dirname(__file__), "hand_over")
_LONGEST_REQUEST = 1 << 16
_STDERR = 2
_SETTINGS = {"OPENBLAS_NUM_THREADS": "1"}  # the jobs fill the cores already


class Workers:
    """They start and end with the `with` block, and never outlive the driver. `count` may be 0."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._processes: list[subprocess.Popen[bytes]] = []
        self._requests: socket.socket | None = None

    def __enter__(self) -> Self:
        if self.count:
            self._start()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def launcher(self) -> str:
        """Returns what goes before a job's command. If any worker has ended, they are all started again."""
        if sum(process.poll() is None for process in self._processes) < self.count:
            self._start()
        assert self._requests
        return shlex.join([_HAND_OVER, str(self._requests.fileno())])

    def _start(self) -> None:
        self.stop()
        self._requests, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._requests.set_inheritable(True)
        driver = os.getpid()

        def set_up_signals() -> None:
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the driver to answer
            end_with_parent(driver)

        # We keep no copy of their end. So if they all die, requests fail and do not wait.
        with theirs:
            for _ in range(self.count):
                worker = subprocess.Popen(
                    [sys.executable, "-E", "-P", "-m", __name__, str(theirs.fileno())],
                    env=_SETTINGS | os.environ,
                    pass_fds=[theirs.fileno()],
                    preexec_fn=set_up_signals,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                )
                self._processes.append(worker)

    def stop(self) -> None:
        for process in self._processes:
            process.kill()
        while self._processes:
            self._processes.pop().wait()
        if self._requests:
            self._requests.close()
            self._requests = None


def _serve(requests: socket.socket) -> None:
    store.remember_verified()
    keep_freed_memory()
    run_at, own_stderr = cache(open_run), os.dup(_STDERR)
    while True:
        request, descriptors, *_ = socket.recv_fds(requests, _LONGEST_REQUEST, 2)
        if not request:
            return
        reply, messages = descriptors
        arguments = os.fsdecode(request).split("\0")[:-1]
        os.dup2(messages, _STDERR)
        status = run_recipe(arguments, run_at)
        sys.stderr.flush()
        os.dup2(own_stderr, _STDERR)
        os.close(messages)
        with suppress(BrokenPipeError):  # the recipe was killed meanwhile
            os.write(reply, bytes([status]))
        os.close(reply)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
