"""Takes the place of mpiexec for `cores.py`. It runs the ranks in turn, each up to its next exchange with the others.

Such a phase would last as long as its slowest rank, if each had a core. What the phases took goes to phases.json.
"""

import ctypes
import json
import os
import pickle
import subprocess
import sys
import time
from math import ceil, log2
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
        (their_in, our_out), (our_in, their_out) = os.pipe(), os.pipe()
        passed = their_in, their_out, wire
        command = [sys.executable, "-E", "-m", "tests.bench.modelled_rank", count, number, *passed, *job_words]
        ranks.append(subprocess.Popen(list(map(str, command)), cwd=ROOT, pass_fds=passed))
        os.close(their_in), os.close(their_out)
        links.append((os.fdopen(our_in, "rb"), os.fdopen(our_out, "wb")))
        arrivals.append(pickle.load(links[-1][0]))

    phases = []
    while True:
        seconds, (operation, *_), sent = zip(*arrivals, strict=True)
        phases.append(
            {"seconds": seconds, "bytes": 0 if operation == "end" else bytes_through_busiest(operation, sent)}
        )
        if operation == "end":
            break
        arrivals, in_use = [], os.fstat(wire).st_size
        for number, (from_rank, to_rank) in enumerate(links):
            pickle.dump([spans[number] for spans in sent], to_rank)
            to_rank.flush()
            arrivals.append(pickle.load(from_rank))
        ctypes.CDLL(None).fallocate(wire, _PUNCH_HOLE, ctypes.c_long(0), ctypes.c_long(in_use))
    status = max(rank.wait() for rank in ranks)
    Path("phases.json").write_text(json.dumps({"began": began, "ended": time.time(), "phases": phases, "peaks": sent}))
    sys.exit(status)


if __name__ == "__main__":
    main(int(sys.argv[2]), sys.argv[-3:])  # after `-n COUNT`, the job's command ends in its stage, plan and output
