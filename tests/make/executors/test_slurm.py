"""The flags that are added to srun. tests/cluster shows what the one about memory does under a real Slurm."""

import os
from pathlib import Path

import pytest

from perceptron.run.driver import launchers_of
from tests.make.runs import settings_of
from tests.support import write


@pytest.fixture(autouse=True)
def allocation(in_own_folder, monkeypatch):
    for name, code in {"srun": "exit 1", "scontrol": "echo node1; echo node2"}.items():
        Path(write(name, f"#!/bin/sh\n{code}\n")).chmod(0o755)
    monkeypatch.setenv("PATH", f"{os.getcwd()}:{os.environ['PATH']}")
    monkeypatch.setenv("SLURM_JOB_NODELIST", "node[1-2]")


def job_and_merge(run, merge_on=None):
    """What goes before their commands, less the change of folder."""
    launchers = launchers_of(settings_of(RUN=run, MERGE_ON=merge_on))
    return [launcher.partition(" && ")[2] for launcher in (launchers.job, launchers.merge)]


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        ("srun", "srun --mem=0 --gres=none"),
        ("srun -N1 -n1 --exact", "srun --mem=0 --gres=none -N1 -n1 --exact"),
        ("nice './srun' -n1 env -i", "nice './srun' --mem=0 --gres=none -n1 env -i"),
        ("srun --mem-bind=local", "srun --mem=0 --gres=none --mem-bind=local"),
        ("srun env wrapper --memory=1G", "srun --mem=0 --gres=none env wrapper --memory=1G"),
    ],
)
def test_steps_in_an_allocation_reserve_no_memory(run, expected):
    assert job_and_merge(run) == [expected, expected]


def test_nor_do_pinned_merges():
    assert job_and_merge("srun -n1", "node2") == [
        "srun --mem=0 --gres=none -n1",
        "srun --mem=0 --gres=none -w node2 -n1",
    ]


@pytest.mark.parametrize("flag", ["--mem=2G", "--mem 2G", "'--mem=2G'", "--mem-per-cpu=1G", "--mem-per-gpu 1G"])
def test_the_users_own_flag_stands_alone(flag):
    assert job_and_merge(f"srun -n1 {flag}") == [f"srun --gres=none -n1 {flag}"] * 2


def test_outside_an_allocation_no_job_asks_for_a_whole_nodes_memory(monkeypatch):
    monkeypatch.delenv("SLURM_JOB_NODELIST")
    assert job_and_merge("srun -n1") == ["srun -n1"] * 2


def test_another_launcher_gets_no_flag():
    assert job_and_merge("nice") == ["nice"] * 2


@pytest.mark.parametrize("flag", ["--gres=gpu:1", "--gres gpu:1", "--gpus-per-task=1", "-G1", "--overlap"])
def test_the_users_own_flag_about_gpus_stands_alone(flag):
    assert job_and_merge(f"srun {flag}") == [f"srun --mem=0 {flag}"] * 2


def test_steps_that_need_the_gpu_share_it():
    assert launchers_of(settings_of(RUN="srun", TYPE="kmeans", OPTS="--device cuda")).job.endswith("--overlap")


def test_srun_stops_all_ranks_when_one_fails():
    launchers = launchers_of(settings_of(TYPE="tron", RANKS=2, MPIEXEC="srun --mpi=pmi2"))
    assert "srun --kill-on-bad-exit --mpi=pmi2 -n 2 " in launchers.ranks
