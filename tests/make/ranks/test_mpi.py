"""Real MPI on this host: what it carries, and how ranks stop."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from perceptron.learning.memory_limit import memory_limit
from tests.make.executors.test_retries import processes_here
from tests.make.runs import Background, expected_model, in_work, model, train, wait_until
from tests.support import ENVIRONMENT, ROOT, libsvm_text, run, write

MPIEXEC = Path(sys.executable).with_name("mpiexec")
TRAIN_MP = sys.executable, ROOT / "bin" / "train-mp", "--mpi", "--output", "model"


def rank_in(folder, *words):
    return "-n", 1, "-wdir", os.path.abspath(folder), *TRAIN_MP, *words


def test_two_ranks_give_the_graphs_model():
    assert train(RANKS=2, SHARD=3, ITER=3).stderr == ""
    assert model() == expected_model(SHARD=3, ITER=3)


def test_bad_input_on_one_rank_stops_all_with_one_message():
    said = train(INPUT=write("rows.svm", libsvm_text(50) + "1 1:oops\n"), RANKS=2, status=2).stderr
    assert re.fullmatch(r"perceptron: rows.svm:51: 'oops' is not .*\n  in training in memory, on \S+; log: \S+\n", said)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ('set -- $(echo "$@" | sed s,$PWD/work/,/unmounted/,)', "this host cannot see WORK"),
        ('shift; set -- /unmounted/python "$@"', "a rank could not start"),
        ("kill -9 $$", "a rank was stopped, perhaps for lack of memory"),
    ],
    ids=["work", "python", "killed"],
)
@pytest.mark.long
def test_a_rank_that_fails_before_it_joins_is_named_without_the_launchers_noise(fault, cause):
    # The words before the job's command are `-n 2 /bin/sh -c SCRIPT rank`.
    write("host.sh", f'[ "$PMI_RANK" = 0 ] || {{ {fault}; }}; exec "$@"')
    write("mpiexec.sh", f"""script=$5; shift 6; exec '{MPIEXEC}' -n 2 sh -c "$script" rank sh host.sh "$@" """)
    said = train(RANKS=2, MPIEXEC="sh mpiexec.sh", RETRIES=0, status=2).stderr
    assert f"perceptron: {cause}" in said and f"in training in memory, on {os.uname().nodename};" in said
    assert "TERMINAT" not in said


def rank_processes():
    return [
        pid for pid, command in processes_here().items() if re.match(rb"[^\0]*python[^\0]*\0-E\0[^\0]*run-job", command)
    ]


@pytest.mark.long
def test_a_killed_rank_is_started_again_and_the_run_goes_on():
    with Background(RANKS=2, SHARD=4, ITER=300) as running:
        wait_until(lambda: in_work("train-*/round.20"))
        os.kill(max(rank_processes()), signal.SIGKILL)
        status, output = running.finish()
    assert status == 0 and "a rank was stopped, perhaps for lack of memory; retry 1 of 2" in output
    assert model() == expected_model(SHARD=4, ITER=300)


@pytest.mark.parametrize("whom", ["ctrl-c", "group", "make", "driver"])
@pytest.mark.long
def test_no_rank_outlives_a_killed_make(whom):
    with Background(RANKS=2, ITER=9999) as running:
        wait_until(lambda: in_work("train-*/round.2"))
        assert len(rank_processes()) == 2
        running.kill(whom)
        wait_until(lambda: not processes_here())
        assert "Traceback" not in running.finish()[1]
    assert not in_work("train-*/round.9999")


def test_a_copy_on_another_host_counts_once_and_a_namesake_counts_too():
    files = {"a": libsvm_text(40), "b": libsvm_text(30, seed=1)}, {"a": libsvm_text(40), "b": libsvm_text(20, seed=2)}
    for host, own in enumerate(files):
        os.makedirs(f"{host}/data")
        for name, text in own.items():
            write(f"{host}/data/{name}.svm", text)
    words = "--input", "data", "--debug", "--iter", 1
    assert run(MPIEXEC, *rank_in("0", *words), ":", *rank_in("1", *words)).stderr.startswith("90 rows,")
    assert os.path.exists("0/model") and not os.path.exists("1/model")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--input", "bad.svm"], r"HOST:/\S+/bad.svm:1: 'oops' is not a finite number"),
        (["--input", "rows.svm", "--seed", "1"], r"on HOST \(rank 1\): --seed is not as on rank 0.*"),
        (["--input", "rows.svm", "--itr", "1"], r"on HOST \(rank 1\): unrecognized arguments: --itr.*"),
    ],
    ids=["input", "flags", "usage"],
)
@pytest.mark.long
def test_train_mp_stops_with_one_message_that_names_the_host(words, message):
    write("rows.svm", libsvm_text(40)), write("bad.svm", "1 1:oops\n")
    done = run(MPIEXEC, *rank_in(".", "--input", "rows.svm"), ":", *rank_in(".", *words), status=2)
    assert re.fullmatch(f"train-mp: {message.replace('HOST', os.uname().nodename)}\n", done.stdout + done.stderr)
    assert not os.path.exists("model")


def last_words(*command):
    """Of a job whose rank kills itself. MPICH's launcher says so with 9, or dies while it answers another rank."""
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, env=ENVIRONMENT, timeout=60)
    assert done.returncode in (signal.SIGKILL, -signal.SIGPIPE) and "Traceback" not in done.stderr, done
    return done.stderr


@pytest.mark.long
def test_train_mp_stops_if_mpi_cannot_start_on_one_host():
    without_mpi = "-env", "MPI4PY_LIBMPI", "/absent/libmpi.so"
    words = "--input", "train.txt"
    command = MPIEXEC, *rank_in(".", *words), ":", *without_mpi, *rank_in(".", *words)
    assert f"train-mp: on {os.uname().nodename}, MPI cannot start: " in last_words(*command)


@pytest.mark.parametrize("first", [[], ["--mpi"]], ids=["none", "some"])
@pytest.mark.long
def test_a_rank_without_the_flag_stops_all_and_writes_nothing(first):
    rank = "-n", 1, sys.executable, ROOT / "bin" / "train-mp", "--input", "train.txt", "--output", "model"
    said = last_words(MPIEXEC, *rank, *first, ":", *rank)
    assert "one of 2 MPI ranks, but it lacks --mpi" in said and not os.path.exists("model")


def test_another_mpis_launcher_is_refused():
    done = run(*TRAIN_MP, "--input", "train.txt", status=2, env=os.environ | {"OMPI_COMM_WORLD_SIZE": "2"})
    assert "the number of ranks is 2, but MPI started a job of 1" in done.stderr and not os.path.exists("model")


@pytest.mark.long
def test_a_message_may_exceed_two_gigabytes():
    if memory_limit() < 12e9:
        pytest.skip("it needs 12 GB of memory")
    script = """
import mmap
from perceptron.core.mpi import MpiRanks
ranks, size = MpiRanks(), 2**31 + 1000
large = memoryview(mmap.mmap(-1, size, mmap.MAP_PRIVATE))
large[-3:] = b"end" if ranks.is_first else b"..."
for send in (lambda: ranks.exchange({1: large} if ranks.is_first else {}).get(0), lambda: ranks.broadcast(large)):
    got = send()
    if not ranks.is_first:
        print(len(got) == size, bytes(got[-3:]))
    del got
"""
    assert run(MPIEXEC, "-n", 2, sys.executable, "-c", script).stdout == "True b'end'\n" * 2
