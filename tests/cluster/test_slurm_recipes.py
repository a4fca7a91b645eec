"""The Slurm commands of docs/clusters.md, under a Slurm that allocates memory and binds tasks to cores."""

import os
import re
from pathlib import Path

import pytest

from tests.cluster.slurm import CORES_PER_HOST
from tests.manual.shells import MAKE
from tests.support import ROOT, libsvm_text, tagged_text, write

# Before its job, each step waits a while for another on its node. The wait must end, since some jobs run alone.
MEET = """
mark=waiting.$(hostname)
touch "$mark.$SLURM_STEP_ID"
for _ in $(seq 20); do
    [ "$(ls "$mark".* | wc -l)" -gt 1 ] && touch met
    [ -e met ] && break
    sleep 0.1
done
rm "$mark.$SLURM_STEP_ID"
"""


@pytest.fixture(params=["--mem=1G", "--mem-per-cpu=500M", ""], ids=["per node", "per core", "neither"])
def memory(request):
    return request.param


@pytest.fixture(autouse=True)
def connected(hosts, slurm):
    slurm.connect()
    yield
    slurm.disconnect()


def recipe(pattern):
    """The manual's one command that matches, with WORK in the current folder."""
    [line] = re.findall(f"^{pattern}.*", (ROOT / "docs" / "clusters.md").read_text(), re.MULTILINE)
    return line.replace("/shared/run", "work")


def run_with_prolog(slurm, command, prolog, **environment):
    """Slurm runs the shell code `prolog` as part of each task, before the task's own command."""
    Path("programs").mkdir()
    for name, code in {"make": f'exec {MAKE} "$@"', "prolog": prolog}.items():
        Path(write(f"programs/{name}", f"#!/bin/sh\n{code}\n")).chmod(0o755)
    programs = os.path.abspath("programs")
    environment |= {"PATH": f"{programs}:{slurm.environment['PATH']}", "SLURM_TASK_PROLOG": f"{programs}/prolog"}
    slurm.hosts.run(slurm.hosts.master, "sh", "-c", command, env=slurm.environment | environment)


@pytest.mark.parametrize(("program", "flags"), [("salloc", ""), ("sbatch", "--wait")], ids=["salloc", "sbatch"])
def test_a_node_runs_several_jobs_at_once(slurm, program, flags, memory):
    write("train.txt", tagged_text(100))
    command = recipe(f"{program} -n").replace(program, f"{program} {flags} {memory}").replace("SHARD=", "ITER=1 SHARD=")
    run_with_prolog(slurm, command, MEET)
    assert Path("output.mp").exists()
    assert Path("met").exists()


def test_a_rank_gets_the_cores_of_its_host_and_other_jobs_share_them(slurm, memory):
    if len(os.sched_getaffinity(0)) < CORES_PER_HOST:
        pytest.skip(f"this machine has fewer than {CORES_PER_HOST} cores to bind a rank to")
    write("clicks.svm", libsvm_text(600))
    command = recipe("salloc .*MPIEXEC").replace("salloc", f"salloc {memory}").replace("-c 8", f"-c {CORES_PER_HOST}")
    command = command.replace("-j 16", f"-j {2 * CORES_PER_HOST}")
    # nproc would believe OMP_NUM_THREADS.
    count_cores = 'env -i nproc >>"cores-in-steps-of-$SLURM_STEP_NUM_TASKS"'
    # The test hosts have one kernel, so MPI would take them for one machine and try to share memory.
    run_with_prolog(slurm, command, count_cores + MEET, UCX_TLS="tcp,self")
    assert Path("met").exists()
    assert Path("cores-in-steps-of-2").read_text().split() == [str(CORES_PER_HOST)] * 2
    assert set(Path("cores-in-steps-of-1").read_text().split()) == {"1"}
