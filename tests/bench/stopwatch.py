"""Runs a command, and prints its seconds, the peak memory of its largest process, and that of all at once.

It is a small process of its own because a child's peak memory starts from its parent's.
"""

import os
import select
import sys
import time
from contextlib import suppress


def resident(pid):
    """Bytes, of a process and all below it. Pages that they share count once for each."""
    with suppress(OSError), open(f"/proc/{pid}/statm") as sizes, open(f"/proc/{pid}/task/{pid}/children") as children:
        return int(sizes.read().split()[1]) * os.sysconf("SC_PAGESIZE") + sum(map(resident, children.read().split()))
    return 0


started, together = time.perf_counter(), 0
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
ended = os.pidfd_open(child)
while not select.select([ended], [], [], 0.05)[0]:
    together = max(together, resident(child))
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - started, usage.ru_maxrss << 10, max(together, usage.ru_maxrss << 10))
sys.exit(os.waitstatus_to_exitcode(status))
