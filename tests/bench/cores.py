"""What cores give: two real ones, and a model of a hundred, which is made on those two."""

import json
import os
import resource
import shlex
import shutil
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np

from tests.bench.generated import write_clicks, write_wide_clicks
from tests.bench.harness import HERE, RUNS, Contender, corpus, one_process, ours, race
from tests.bench.tagging import TEMPLATE, ten_times
from tests.support import ROOT, make, run

BYTES_A_SECOND = 10e9 / 8
SECONDS_AN_EXCHANGE = 0.0003  # for the latency of the few small collectives that each takes


def on_two_cores(flags, **variables):
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0)), ROOT / "bin" / "train-mp", *flags, "--output", "one"]
    in_shards = [ROOT / "bin" / "train-mp", *flags, "--shard", "10", "--output", "in-shards"]

    def same_as_graph(path):
        return lambda: "the graph's bytes" if Path(path).read_bytes() == Path("graph").read_bytes() else "OTHER BYTES"

    race(
        Contender("train-mp, on one core", pinned, leaves=("one",)),
        ours("make", OUTPUT="graph", **variables),
        *(ours(f"make RANKS={n}", same_as_graph("ranks"), OUTPUT="ranks", RANKS=n, **variables) for n in (1, 2)),
        Contender("train-mp --shard 10", in_shards, same_as_graph("in-shards"), ("in-shards",)),
    )


def ranks():
    """the graph, RANKS=1 and RANKS=2 beside train-mp on one core: ten copies of CoNLL-2000, then 3 million clicks"""
    large = ten_times(corpus("conll2000/train.txt.gz"))
    on_two_cores(["--input", large, "--template", TEMPLATE], INPUT=large, TEMPLATE=TEMPLATE)
    write_clicks("clicks", 3_000_000, 1)
    on_two_cores(["--input", "clicks.vw", "--type", "logistic"], INPUT="clicks.vw", TYPE="logistic")


def seconds_to_start_mpi():
    """What mpiexec and MPI's own start and end add to a process, as measured with two ranks."""

    def seconds(*command):
        started = time.perf_counter()
        run(*command)
        return time.perf_counter() - started

    with_mpi = Path(sys.executable).with_name("mpiexec"), "-n", 2, sys.executable, "-c", "import mpi4py.MPI"
    return median(seconds(*with_mpi) - seconds(sys.executable, "-c", "") for _ in range(RUNS))


def run_modelled(rank_count, variables):
    """Runs the real command, with a shard for each rank. Returns what the launcher tells, and the driver's seconds."""
    shutil.rmtree("work", ignore_errors=True)
    Path("ours").unlink(missing_ok=True)
    os.sync()
    launcher, started = shlex.join([sys.executable, "-IS", str(HERE / "modelled_mpiexec.py")]), time.time()
    make(**variables, OUTPUT="ours", SHARD=rank_count, RANKS=rank_count, MPIEXEC=launcher)
    ended, told = time.time(), json.loads(Path("phases.json").read_text())
    return told | {"driver": told["began"] - started + ended - told["ended"]}


def modelled(rank_count, run_count, **variables):
    """Returns the seconds by kind, and the largest rank's memory. A rank's time in a phase is the runs' median."""
    runs = [run_modelled(rank_count, variables) for _ in range(run_count)]
    by_phase_and_rank = np.median([[phase["seconds"] for phase in told["phases"]] for told in runs], axis=0)
    seconds = {
        "the driver": median(told["driver"] for told in runs),
        "starting MPI": seconds_to_start_mpi(),
        "the slowest ranks": by_phase_and_rank.max(axis=1).sum(),
        "the network": sum(phase["bytes"] / BYTES_A_SECOND + SECONDS_AN_EXCHANGE for phase in runs[0]["phases"]),
    }
    return seconds, max(runs[0]["peaks"])


def processor_seconds_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def curve(rows, rank_counts, run_count):
    write_wide_clicks("wide", rows, 1, folded=True)
    peer, before = one_process("--input", "wide.vw", "--type", "logistic", "--c", "1"), processor_seconds_of_children()
    race(peer)
    # The model leaves out waiting for the disk, so this must too.
    one = min(peer.medians[0], (processor_seconds_of_children() - before) / len(peer.runs))
    print(f"input {os.path.getsize('wide.vw') / 1e6:.0f} MB, model {os.path.getsize('one') / 1e6:.0f} MB, {one:.2f} s")
    for count in rank_counts:
        seconds, peak = modelled(count, run_count, INPUT="wide.vw", TYPE="logistic", OPTS="--c 1")
        total = sum(seconds.values())
        print(f"{count:5} cores, modelled: {total:.2f} s, {one / total:.1f} times as fast as one process")
        parts = ", ".join(f"{kind} {each:.2f}" for kind, each in seconds.items())
        print(f"      {parts}; the largest rank has {peak / 1e6:.0f} MB", flush=True)


def cores():
    """TYPE=logistic on 3 million wide rows, on a model of 10 and 100 ranks with a core each, beside one train-mp"""
    curve(3_000_000, [10, 100], run_count=3)


def cores_large():
    """the same on 30 million rows, for 100 ranks"""
    curve(30_000_000, [100], run_count=1)
