"""A driver, a graph or a worker that outlived `kill -9` of make would hold the lock, or race the next run."""

import ctypes
import os
import signal
import sys

_PR_SET_PDEATHSIG = 1  # Linux's option for a signal when the parent dies


def end_with_parent(parent: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
    if os.getppid() != parent:  # it died while this process was starting
        os._exit(128 + signal.SIGTERM)
