"""Takes the place of mpiexec for `cores.py`. It runs the ranks in turn, each up to its next exchange with the others.

Such a phase would last as long as its slowest rank, if each had a core. What the phases took goes to phases.json.
"""

import ctypes
import json
import os
import subprocess
import sys
import time
from math import ceil, log2
from multiprocessing import Pipe
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
_PUNCH_HOLE = 3  # the mode of fallocate that frees a part of a file


def bytes_through_busiest(operation, sent):
    """`sent[a][b]` is the span that rank a sends to rank b. MPI spreads a broadcast through a tree."""
    sizes = [[0 if a == b else size for b, (_, size) in enumerate(spans)] for a, spans in enumerate(sent)]
    most_received = max(map(sum, zip(*sizes, strict=True)))
    if operation == "broadcast":
        return most_received * ceil(log2(len(sent)))
    return max(most_received, *map(sum, sizes))


def main(count, job_words):
    began, wire, links, ranks, arrivals = time.time(), os.memfd_create("wire"), [], [], []
    for number in range(count):
        ours, theirs = Pipe()
        command = [sys.executable, "-E", "-m", "tests.bench.modelled_rank", count, number, theirs.fileno(), wire]
        ranks.append(subprocess.Popen([*map(str, command), *job_words], cwd=ROOT, pass_fds=[theirs.fileno(), wire]))
        theirs.close()
        links.append(ours)
        arrivals.append(ours.recv())

    phases = []
    while True:
        seconds, (operation, *_), sent = zip(*arrivals, strict=True)
        phases.append(
            {"seconds": seconds, "bytes": 0 if operation == "end" else bytes_through_busiest(operation, sent)}
        )
        if operation == "end":
            break
        arrivals, in_use = [], os.fstat(wire).st_size
        for number, link in enumerate(links):
            link.send([spans[number] for spans in sent])
            arrivals.append(link.recv())
        ctypes.CDLL(None).fallocate(wire, _PUNCH_HOLE, ctypes.c_long(0), ctypes.c_long(in_use))
    status = max(rank.wait() for rank in ranks)
    Path("phases.json").write_text(json.dumps({"began": began, "ended": time.time(), "phases": phases, "peaks": sent}))
    sys.exit(status)


if __name__ == "__main__":
    main(int(sys.argv[2]), sys.argv[-3:])  # after `-n COUNT`, the job's command ends in its stage, plan and output
