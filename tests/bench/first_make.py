"""How long a new user waits."""

import shutil
import time

from tests.support import ROOT, run

EARLIER_RELEASE = "8151aff"
RUNS = 3


def seconds_in_fresh_clone(commit):
    run("git", "clone", "-q", ROOT, "clone")
    run("git", "checkout", "-q", commit, cwd="clone")
    start = time.perf_counter()
    run("make", "SHARD=10", "ITER=10", cwd="clone")
    seconds = time.perf_counter() - start
    shutil.rmtree("clone")
    return seconds


def first_make():
    """seconds for `make SHARD=10 ITER=10` in a fresh clone: an earlier release, and the last commit"""
    for _ in range(RUNS):
        earlier, latest = map(seconds_in_fresh_clone, (EARLIER_RELEASE, "HEAD"))
        print(f"{EARLIER_RELEASE} {earlier:.1f}   HEAD {latest:.1f}   ratio {latest / earlier:.2f}", flush=True)
