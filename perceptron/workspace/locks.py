"""Locks that die with their holder. Only drivers hold them, so a job that outlives its run blocks nobody."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from perceptron.core.errors import UserError

# Long enough for a run that was just killed to be gone.
_GRACE_SECONDS = 1.0


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def _opened(path: str) -> Iterator[int]:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def claimed(path: str, refusal: str, shared: bool = False) -> Iterator[int]:
    with _opened(path) as descriptor:
        deadline = time.monotonic() + _GRACE_SECONDS
        while not _try_lock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                raise UserError(refusal)
            time.sleep(0.02)
        yield descriptor


@contextmanager
def claimed_without_trace(path: str, refusal: str) -> Iterator[None]:
    """Removes its file afterwards, so whoever waited meanwhile must lock the next one."""
    while True:
        with claimed(path, refusal) as descriptor:
            if os.path.exists(path) and os.path.samestat(os.stat(path), os.fstat(descriptor)):
                try:
                    yield
                finally:
                    with suppress(OSError):
                        os.remove(path)
                return


@contextmanager
def awaited(path: str, while_waiting: Callable[[], bool]) -> Iterator[bool]:
    """Waits for the lock, unless `while_waiting` says that it is no longer needed. Tells whether it is held."""
    with _opened(path) as descriptor:
        while not (held := _try_lock(descriptor, fcntl.LOCK_EX)) and while_waiting():
            time.sleep(0.05)
        yield held


def is_held(path: str) -> bool:
    if not os.path.exists(path):
        return False
    with open(path) as file:
        return not _try_lock(file.fileno(), fcntl.LOCK_SH)
