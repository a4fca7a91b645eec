"""TYPE=tron and TYPE=lbfgs with a rank on each of several hosts."""

import sys
from pathlib import Path

import pytest

from perceptron.workspace.logs import FINISHED
from tests.cluster.hosts import wait_until
from tests.make.runs import logged_events
from tests.support import libsvm_text, make, make_command, tagged_text, write

JOB = {"TYPE": "tron", "INPUT": "rows.svm", "SHARD": 4, "RANKS": 2, "OPTS": "--tol 1e-7", "OUTPUT": "model"}


@pytest.fixture(autouse=True)
def rows(in_own_folder):
    write("rows.svm", libsvm_text(600))


@pytest.fixture(autouse=True)
def over_the_network(hosts, slurm, monkeypatch):
    """The test hosts have one kernel, so MPI would take them for one machine and try to share memory."""
    for environment in hosts.environment, slurm.environment:
        monkeypatch.setitem(environment, "UCX_TLS", "tcp,self")


def over_ssh(hosts, names):
    mpiexec = Path(sys.executable).with_name("mpiexec")
    return f"{mpiexec} -launcher ssh -launcher-exec {hosts.ssh} -hosts {','.join(names)}"


def hosts_of_ranks():
    return [event.host for event in logged_events(FINISHED) if event.job.startswith("solve.")]


def assert_same_as_local(**variables):
    make(**JOB | variables | {"OUTPUT": "local.model"}, WORK="local")
    assert Path("model").read_bytes() == Path("local.model").read_bytes()


def test_ranks_on_three_hosts_give_the_local_model(hosts):
    hosts.run(hosts.master, *make_command(**JOB | {"RANKS": 3}, MPIEXEC=over_ssh(hosts, hosts.names)))
    assert sorted(hosts_of_ranks()) == hosts.names
    assert_same_as_local(RANKS=3)


def test_a_crf_on_three_hosts_gives_the_local_model(hosts):
    crf = {"TYPE": "lbfgs", "INPUT": write("train.txt", tagged_text(60)), "RANKS": 3, "OPTS": "--l1 0.1"}
    hosts.run(hosts.master, *make_command(**JOB | crf, MPIEXEC=over_ssh(hosts, hosts.names)))
    assert sorted(hosts_of_ranks()) == hosts.names
    assert_same_as_local(**crf)


def test_srun_launches_ranks(hosts, slurm):
    slurm.connect()
    try:
        command = make_command(**JOB, RUN=slurm.launcher, MPIEXEC="srun --mpi=pmi2")
        hosts.run(hosts.master, "salloc", "-N2", "-n2", *command, env=slurm.environment)
    finally:
        slurm.disconnect()
    assert len(set(hosts_of_ranks())) == 2
    assert_same_as_local()


def test_a_run_resumes_on_other_hosts_after_one_is_killed(hosts):
    # With so weak a penalty and so many rows, the solver is still at work well after its second round.
    slow = {"INPUT": write("many.svm", libsvm_text(30_000, classes=8, width=3000)), "OPTS": "--c 1000 --tol 1e-5"}
    slow |= {"KEEP": "all", "RETRIES": 0}
    command = make_command(**JOB | slow, MPIEXEC=over_ssh(hosts, ["node1", "node2"]))
    first = hosts.start(hosts.master, *command, log="first.log")
    wait_until(lambda: list(Path("work").glob("train-*/state.2")), "the second round")
    hosts.kill("node2")
    assert first.wait(60) == 2
    assert "in the solver" in Path("first.log").read_text()
    wait_until(lambda: not any(name.startswith("python") for name in hosts.programs("node1")), "the other rank to end")
    assert not Path("model").exists()
    before = {path: path.stat().st_mtime_ns for path in Path("work").glob("train-*/state.*")}

    hosts.run(hosts.master, *make_command(**JOB | slow, MPIEXEC=over_ssh(hosts, ["node1", "node3"])))
    assert sorted(hosts_of_ranks()) == ["node1", "node3"]
    assert before == {path: path.stat().st_mtime_ns for path in before}
    assert_same_as_local(**slow)
