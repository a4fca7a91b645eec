import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.cluster import hosts as test_hosts
from tests.cluster import slurm as test_slurm
from tests.cluster.gxp import Gxp


def require(programs):
    if missing := {name: package for name, package in programs.items() if not shutil.which(name)}:
        packages = " ".join(sorted(set(missing.values())))
        pytest.exit(f"{', '.join(missing)}: not on PATH. On Debian: apt-get install {packages}", returncode=2)


@pytest.fixture(scope="session")
def cluster():
    if os.geteuid():
        pytest.exit("the test hosts are network namespaces, which need root: sudo make test-cluster", returncode=2)
    require(test_hosts.PROGRAMS | test_slurm.PROGRAMS)
    # Not pytest's folder, which is kept, and whose name is too long for a socket's.
    with tempfile.TemporaryDirectory(prefix="hosts-") as folder, test_hosts.Hosts(Path(folder)) as hosts:
        yield hosts


@pytest.fixture
def hosts(cluster):
    """The test hosts, every worker reachable by ssh whatever an earlier test killed."""
    for host in cluster.names:
        if "sshd" not in cluster.programs(host):
            cluster.start_sshd(host)
    return cluster


@pytest.fixture(scope="session")
def slurm(cluster):
    return test_slurm.Slurm(cluster)


@pytest.fixture(scope="session")
def gxp(cluster):
    if not shutil.which("gxpc"):
        pytest.skip("gxpc is not on PATH; docs/clusters.md says what GXP needs")
    if b"Python 2.7" not in subprocess.run("python -V", shell=True, capture_output=True).stderr:
        pytest.exit("GXP needs `python` on PATH to be 2.7; conda-forge has python=2.7", returncode=2)
    gxp = Gxp(cluster)
    yield gxp
    shutil.rmtree(gxp.sockets, ignore_errors=True)


@pytest.fixture(params=["slurm", "gxp"])
def engine(request, hosts):
    engine = request.getfixturevalue(request.param)
    try:
        engine.connect()
        yield engine
    finally:
        engine.disconnect()
