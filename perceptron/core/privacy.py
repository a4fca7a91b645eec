"""What a command writes is no more readable than what it has read.

Permissions are given as a mask, like a umask: the bits of the group and of others that must be off.
"""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress


def privacy_mask(inputs: Iterable[os.stat_result], outputs: Iterable[str]) -> int:
    """The permissions that these outputs must lack."""
    groups, mask = set(map(_group_for, outputs)), 0
    for status in inputs:
        if not status.st_mode & stat.S_IROTH:
            is_for_the_same_group = status.st_mode & stat.S_IRGRP and groups <= {status.st_gid}
            mask |= stat.S_IRWXO if is_for_the_same_group else stat.S_IRWXO | stat.S_IRWXG
    return mask


def _group_for(path: str) -> int:
    """The group that a new file at or below this path gets."""
    path = os.path.realpath(path)
    while not os.path.isdir(path):
        path = os.path.dirname(path)
    status = os.stat(path)
    return status.st_gid if status.st_mode & stat.S_ISGID else os.getegid()


def restrict_new_files(mask: int) -> None:
    """It holds for all that this process and its children make from now on."""
    os.umask(os.umask(0o077) | mask)


def restrict(path: str, mask: int) -> None:
    """Closes a file or folder that was made while its data was less private. Another user's is left as it is."""
    with suppress(FileNotFoundError, PermissionError):
        mode = os.stat(path).st_mode
        if mode & mask and (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
            os.chmod(path, stat.S_IMODE(mode) & ~mask)
