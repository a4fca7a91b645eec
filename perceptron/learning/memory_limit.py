"""Refusing, before it starts, training that cannot fit in memory."""

import os
import resource
from contextlib import suppress

from perceptron.core.errors import UserError, counted, in_units
from perceptron.data.schema import Totals

_CONTROL_GROUPS = "/sys/fs/cgroup"


def memory_limit() -> int:
    """The most bytes that a process can have here: the machine's, or less if a container, Slurm or ulimit says so."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    with suppress(OSError), open("/proc/self/cgroup") as groups:
        own_group = groups.read().rpartition("::/")[2].strip().split("/")
        for depth in range(len(own_group) + 1):
            path = os.path.join(_CONTROL_GROUPS, *own_group[:depth], "memory.max")
            # A group with no limit has no such file, or the word max in it.
            with suppress(OSError, ValueError), open(path) as limit:
                limits.append(int(limit.read()))
    return min(each for each in limits if each > 0)


def shortage(needed_bytes: int, totals: Totals, key_count: int, *remedies: str | None) -> str | None:
    """The message, if a process cannot have so much memory here."""
    if needed_bytes <= (limit := memory_limit()):
        return None
    features, labels = counted(totals.input_feature_count(key_count), "feature"), counted(len(totals.labels), "label")
    return (
        f"{features} and {labels} need at least {in_units(needed_bytes)} of memory in one process, and there is "
        f"{in_units(limit)} here; {''.join(f'{remedy}, or ' for remedy in remedies if remedy)}"
        "drop rare features with MIN_COUNT (--min-count)"
    )


def check_fits(needed_bytes: int, totals: Totals, key_count: int, *remedies: str | None) -> None:
    if message := shortage(needed_bytes, totals, key_count, *remedies):
        raise UserError(message)
