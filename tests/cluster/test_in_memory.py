"""Rounds in memory with a rank on each of several hosts: under make, and by train-mp with nothing shared."""

import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.cluster.hosts import wait_until
from tests.cluster.test_ranks import over_ssh, over_the_network  # noqa: F401
from tests.linear.optima import Problem
from tests.make.runs import expected_model, logged_events, model
from tests.support import ROOT, libsvm_text, make_command, tagged_text, write

JOB = {"INPUT": "train.txt", "SHARD": 6, "OUTPUT": "model"}
MANY_ROUNDS = 400  # so that the run is still going when a host is killed


@pytest.fixture(autouse=True)
def sentences(in_own_folder):
    write("train.txt", tagged_text(120))


def hosts_of_ranks(event="finished"):
    return sorted(each.host for each in logged_events(event) if each.job.startswith("ranks."))


def test_ranks_over_ssh_give_the_graphs_model(hosts):
    hosts.run(hosts.master, *make_command(**JOB, RANKS=3, MPIEXEC=over_ssh(hosts, hosts.names)))
    assert hosts_of_ranks() == hosts.names
    assert model() == expected_model(SHARD=6, ITER=10)


def test_ranks_under_slurm_give_the_graphs_model(hosts, slurm):
    slurm.connect()
    try:
        command = make_command(**JOB, RANKS=3, MPIEXEC="srun --mpi=pmi2 -c 2")
        hosts.run(hosts.master, "salloc", "-N3", "-n3", "-c2", *command, env=slurm.environment)
    finally:
        slurm.disconnect()
    assert hosts_of_ranks() == hosts.names
    assert model() == expected_model(SHARD=6, ITER=10)


@pytest.mark.parametrize("then", [2, None], ids=["two-ranks", "graph"])
def test_a_run_whose_host_is_killed_resumes_on_others(hosts, then):
    job = JOB | {"ITER": MANY_ROUNDS, "RETRIES": 0}
    first = hosts.start(hosts.master, *make_command(**job, RANKS=3, MPIEXEC=over_ssh(hosts, hosts.names)), log="log")
    wait_until(lambda: list(Path("work").glob("train-*/round.10")), "the tenth round")
    hosts.kill("node2")
    assert first.wait(60) == 2 and not Path("model").exists()
    wait_until(lambda: not any(name.startswith("python") for name in hosts.programs("node1")), "the other ranks to end")
    (first_round,) = Path("work").glob("train-*/round.1")
    before = first_round.stat().st_mtime_ns

    ranks = {"RANKS": then, "MPIEXEC": over_ssh(hosts, ["node1", "node3"])} if then else {}
    hosts.run(hosts.master, *make_command(**job, **ranks), timeout=600)
    assert first_round.stat().st_mtime_ns == before and len(list(Path("work").glob("train-*"))) == 1
    assert not any(event.job.startswith("change.1.") for event in logged_events("started"))
    assert model() == expected_model(SHARD=6, ITER=MANY_ROUNDS)


def test_a_host_that_cannot_see_work_is_named(hosts):
    os.mkdir("work")
    with hosts.hiding("node3", os.path.abspath("work")):
        command = make_command(**JOB, RANKS=3, MPIEXEC=over_ssh(hosts, hosts.names))
        said = hosts.run(hosts.master, *command, status=2).stderr
    assert "this host cannot see WORK" in said and "in training in memory, on node3;" in said


@pytest.fixture
def private(hosts):
    """Each worker has its own folder `private`. Two have one label each, and the third has no data."""
    os.mkdir("private")
    text = libsvm_text(3000)
    with ExitStack() as stack:
        for host in hosts.names:
            stack.enter_context(hosts.hiding(host, os.path.abspath("private")))
        for host, label in zip(hosts.names, "01", strict=False):
            rows = "".join(line for line in text.splitlines(keepends=True) if line[0] == label)
            hosts.run(host, "sh", "-c", "mkdir private/data && cat >private/data/rows.svm", stdin=rows)
        yield Problem(text, bias=1)


def train_mp(kind, *words):
    flags = "--input", "private/data", "--work", "private/work", "--output", "model", "--c", 1, "--bias", 1
    return [ROOT / "bin" / "train-mp", "--mpi", "--type", kind, *flags, *words]


@pytest.mark.parametrize(("kind", "within"), [("logistic", 0.01), ("tron", 1e-5), ("lbfgs", 1e-4)])
def test_three_hosts_whose_data_and_work_are_private(hosts, private, kind, within):
    done = hosts.run(hosts.master, *over_ssh(hosts, hosts.names).split(), "-n", 3, *train_mp(kind))
    assert "warning: --input has no data on node3 (rank 2)\n" in done.stderr
    assert private.of("model") == pytest.approx(private.least_by_liblinear(), rel=within)
    assert not os.listdir("private")


def test_private_hosts_under_slurm(hosts, slurm, private):
    slurm.connect()
    try:
        hosts.run(hosts.master, "srun", "--mpi=pmi2", "-N3", "-n3", *train_mp("tron"), env=slurm.environment)
    finally:
        slurm.disconnect()
    assert private.of("model") == pytest.approx(private.least_by_liblinear(), rel=1e-5)


def test_private_hosts_resume_after_one_is_killed(hosts, private):
    launcher = *over_ssh(hosts, hosts.names).split(), "-n", 3
    words = "--iter", MANY_ROUNDS, "--debug"
    hosts.run(hosts.master, *launcher, *train_mp("logistic", *words, "--work", "private/undisturbed"))
    expected = model()
    os.remove("model")

    first = hosts.start(hosts.master, *launcher, *train_mp("logistic", *words), log="log")
    wait_until(lambda: "round  20/" in Path("log").read_text(), "the twentieth round")
    hosts.kill("node2")
    assert first.wait(60) and not Path("model").exists()
    wait_until(lambda: not any(name.startswith("python") for name in hosts.programs("node1")), "the other ranks to end")
    hosts.start_sshd("node2")

    def first_round():
        return hosts.run("node1", "sh", "-c", "stat -c %y private/work/train-*/round.1").stdout

    before = first_round()
    hosts.run(hosts.master, *launcher, *train_mp("logistic", *words))
    assert model() == expected and first_round() == before
