"""A model of many cores, made on few.

RUN holds every job until no more arrive. That wave of jobs is then run one at a time, each in a new process. With a
core for each job, a wave would take as long as its longest job, so the model's time is the sum of those.
"""

import os
import resource
import select
import shlex
import shutil
import socket
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from perceptron.graph.jobs import Job
from tests.bench.generated import write_wide_clicks
from tests.bench.harness import one_process, race
from tests.support import ENVIRONMENT, ROOT, make_command

VARIABLES = {"INPUT": "wide.vw", "TYPE": "logistic", "OPTS": "--c 1", "OUTPUT": "ours"}
HAND_OVER = ROOT / "perceptron" / "executors" / "make" / "hand_over"
QUIET_SECONDS = 0.5


def next_wave(requests):
    """Each job is its words, and the pipe on which its recipe waits for an exit status."""
    wave = []
    while select.select([requests], [], [], QUIET_SECONDS)[0]:
        request, (reply, messages), *_ = socket.recv_fds(requests, 1 << 16, 2)
        os.close(messages)
        wave.append((os.fsdecode(request).split("\0")[:-1], reply))
    return wave


def processor_seconds(words):
    job = os.posix_spawn(sys.executable, [sys.executable, "-E", str(ROOT / "bin" / "run-job"), *words], ENVIRONMENT)
    _, status, usage = os.wait4(job, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime


def modelled(core_count, rounds):
    """With a shard for each core: the seconds by stage, and those that pass before the first job and after the last.

    Of ten rounds, only so many are run. The second stands in for the others, which do the same work.
    """
    shutil.rmtree("work", ignore_errors=True)
    Path("ours").unlink(missing_ok=True)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    requests, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    launcher = shlex.join([str(HAND_OVER), str(theirs.fileno())])
    command = make_command(f"-j{core_count}", **VARIABLES, SHARD=core_count, ITER=rounds, RUN=launcher)
    seconds, waits = Counter(), []
    os.sync()
    with requests, theirs:
        make = subprocess.Popen(command, env=ENVIRONMENT, pass_fds=[theirs.fileno()], stdout=subprocess.DEVNULL)
        ended = os.pidfd_open(make.pid)
        while True:
            released = time.monotonic()
            ready = select.select([requests, ended], [], [])[0]
            waits.append(time.monotonic() - released)
            if ended in ready:
                break
            wave = next_wave(requests)
            longest, words = max((processor_seconds(words), words) for words, _ in wave)
            job = Job.from_file_name(os.path.basename(words[-1]))
            seconds[job.stage.name] += longest * (1 + 10 - rounds if job.round == 2 else 1)
            for _, reply in wave:
                os.write(reply, b"\0")
                os.close(reply)
    os.close(ended)
    assert make.wait() == 0
    return seconds, waits[0], waits[-1]


def curve(rows, rounds_by_cores, folded=True):
    write_wide_clicks("wide", rows, 1, folded)
    peer = one_process("--input", "wide.vw", "--type", "logistic", "--c", "1")
    race(peer)
    input_bytes = os.path.getsize("wide.vw")
    print(f"input {input_bytes / 1e6:.0f} MB, model {os.path.getsize('one') / 1e6:.0f} MB")
    for core_count, rounds in rounds_by_cores.items():
        by_stage, before, after = modelled(core_count, rounds)
        jobs, one = sum(by_stage.values()), peer.medians[0]
        work_bytes = sum(path.stat().st_size for path in Path("work").rglob("*"))
        print(
            f"{core_count:5} cores, modelled: {jobs:.2f} s in jobs, {one / jobs:.1f} times as fast as one process; "
            f"{one / (before + jobs + after):.1f} times with {before:.2f} s before the first job and {after:.2f} s "
            f"after the last; WORK is {work_bytes / input_bytes:.1f} times the input"
        )
        print("      " + ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in by_stage.items()), flush=True)


def cores():
    """TYPE=logistic on 3 million wide rows, on a model of 10, 100 and 1,000 cores, beside one train-mp"""
    curve(3_000_000, {10: 10, 100: 10, 1000: 3})


def cores_narrow():
    """the same with the tail of Zipf's law left out, which halves the features, for 100 cores"""
    curve(3_000_000, {100: 10}, folded=False)


def cores_large():
    """the same on 30 million rows, for 100 cores"""
    curve(30_000_000, {100: 3})
