"""Refusing, before it starts, training that cannot fit in memory."""

import os
import resource
from contextlib import suppress
from pathlib import Path

from perceptron.core.errors import UserError, counted, in_units
from perceptron.data.schema import Totals

_CONTROL_GROUPS = Path("/sys/fs/cgroup")


def memory_limit() -> int:
    """The most bytes that a process can have here: the machine's, or less if a container, Slurm or ulimit says so."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    with suppress(OSError):
        own_group = Path(Path("/proc/self/cgroup").read_text().rpartition("::/")[2].strip())
        for group in [own_group, *own_group.parents]:
            with suppress(OSError, ValueError):  # a group with no limit has no such file, or the word max in it
                limits.append(int((_CONTROL_GROUPS / group / "memory.max").read_text()))
    return min(limit for limit in limits if limit > 0)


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
