"""For the master of nfs.py. It has a worker change a folder twice at one instant of the server's clock.

A listing made between the two changes then looks current for ever. It prints what our waiting makes of that.
"""

import os
import subprocess
import sys
from pathlib import Path

from perceptron.workspace.visibility import looks_at, names_in

# Real changes coincide when they fall in one tick of the clock. Setting it back makes that likely.
MAKE_THEN_RENAME = """
import os, sys, time
instant = time.time_ns()
for line in sys.stdin:
    time.clock_settime_ns(time.CLOCK_REALTIME, instant)
    first, second = line.strip() + '/first', line.strip() + '/second'
    os.rename(first, second) if os.path.exists(first) else os.mknod(first)
    print(flush=True)
"""


def main(launcher):
    assert Path(launcher).with_name("export").is_mount(), "it would set the clock, so it is for the virtual machine"
    command = [launcher, sys.executable, "-c", MAKE_THEN_RENAME]
    worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    for attempt in range(100):
        folder = os.path.abspath(str(attempt))
        os.mkdir(folder)
        for _ in range(2):
            worker.stdin.write(f"{folder}\n".encode())
            worker.stdout.readline()
            names = names_in(folder)
        if "second" not in names:
            return "found" if any("second" in names_in(folder) for _ in looks_at(f"{folder}/second")) else "never found"
    return "never stale"


if __name__ == "__main__":
    print(main(sys.argv[1]))
