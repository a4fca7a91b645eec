"""Waiting for a file that another host has written. A shared file system may go on saying that it is not there."""

import errno
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

from perceptron.core.errors import MissingFile

Result = TypeVar("Result")

# NFS remembers a missing name for up to a minute.
_SHARED_SECONDS = 70
_LOCAL_SECONDS = 3
_LOCAL_FILE_SYSTEMS = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "tmpfs", "overlay"}
_FIRST_PAUSE, _LONGEST_PAUSE = 0.01, 1.0


def looks_at(*paths: str) -> Iterator[None]:
    """Yields at once, and then again whenever it is worth another look, until the time is up."""
    yield
    deadline, pause = time.monotonic() + _patience(paths[0]), _FIRST_PAUSE
    while time.monotonic() < deadline:
        for path in paths:
            _refresh_folders(path)
        yield
        time.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)


def once_visible(path: str, read: Callable[[], Result]) -> Result:
    """Calls `read`, which opens the file, until that is there. Raises MissingFile if it never is."""
    for _ in looks_at(path):
        try:
            return read()
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ESTALE):
                raise
    raise MissingFile(path)


def names_in(folder: str) -> set[str]:
    """To learn whether a file is there yet, use this: a listing is fresh, and leaves no memory of a missing name."""
    try:
        return set(os.listdir(folder))
    except FileNotFoundError:
        return set()


def _folders_above(path: str) -> list[str]:
    parent = os.path.dirname(path)
    return [] if parent == path else [*_folders_above(parent), parent]


def _refresh_folders(path: str) -> None:
    """Opening a folder has NFS ask the server whether it has changed.

    NFS 3 goes by the folder's time, and so misses a change in the same tick as the one before. So the listing that it
    remembers is dropped too.
    """
    for folder in _folders_above(path):
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                if hasattr(os, "posix_fadvise"):  # macOS lacks it
                    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
            finally:
                os.close(descriptor)


def _patience(path: str) -> float:
    """Returns how many seconds to wait. A file system that is not known to be local may be shared."""
    folders = {os.fsencode(folder) for folder in _folders_above(os.path.realpath(path))}
    with suppress(OSError), open("/proc/self/mounts", "rb") as table:
        # The table has a mount's folder, with a space written as \040, and then its type.
        mounts = {fields[1].replace(rb"\040", b" "): fields[2].decode() for fields in map(bytes.split, table)}
        nearest = max(folders.intersection(mounts), key=len, default=b"")
        if mounts.get(nearest) in _LOCAL_FILE_SYSTEMS:
            return _LOCAL_SECONDS
    return _SHARED_SECONDS
