"""Every learner over real NFS, where each host caches what it has seen of the shared folder.

In the environment, NFS_OPTIONS=lookupcache=none,noac turns those caches off, to tell whether they cause a failure.
"""

import os
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.cluster import nfs
from tests.cluster.hosts import WORKERS
from tests.make.workspace import test_kills
from tests.support import libsvm_text, make_command, tagged_text, write

VERSIONS = ["3", "4.2"]
# A table is surveyed before it is prepared, by jobs that other inputs do not have.
LEARNERS = test_kills.LEARNERS | {"table": {"TYPE": "logistic", "INPUT": "rows.csv", "FORMULA": "label ~ ."}}
# Makes even these small inputs divide into many jobs that split and merge.
MANY_JOBS = "PERCEPTRON_JOB_SCALE=0.00001"


@pytest.fixture(autouse=True)
def programs():
    if missing := nfs.missing_packages():
        pytest.skip(f"real NFS needs more programs. On Debian: apt-get install {' '.join(missing)}")


@pytest.fixture(autouse=True)
def inputs(in_own_folder):
    for name, sentences, seed in ("train.txt", 40, 0), ("dev.txt", 12, 1), ("test.txt", 12, 2):
        write(name, tagged_text(sentences, seed))
    write("rows.svm", libsvm_text(90))
    rows = np.random.default_rng(0).normal(size=(90, 4))
    np.save("rows.npy", rows)
    lines = [f"{'yes' if a + b > 0 else 'no'},{a:.3f},{b:.3f},{'red' if c > 0 else 'blue'}\n" for a, b, c, _ in rows]
    write("rows.csv", "label,height,width,colour\n" + "".join(lines))


def assert_trains_as_locally(learner, version, environment=""):
    variables = {"SHARD": 3} | ({} if learner in ("tron", "lbfgs", "forest") else {"ITER": 2}) | LEARNERS[learner]
    shared = shlex.join(make_command("-j3", **variables, OUTPUT="model", RUN=nfs.LAUNCHER))
    # In the virtual machine too, since the rounding of k-means and PCA depends on the kind of processor.
    local = shlex.join(make_command(**variables, OUTPUT="expected", WORK=f"{nfs.OWN_FOLDER}/work"))
    mount_options = ",".join(filter(None, [f"vers={version}", os.environ.get("NFS_OPTIONS")]))
    done = nfs.run_over_nfs(f"{environment} {shared} && {local}", ".", mount_options)
    assert done.status == 0, done.output
    assert "warning" not in done.output.lower(), done.output
    assert done.workers == set(WORKERS)
    assert Path("model").read_bytes() == Path("expected").read_bytes()


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("learner", LEARNERS)
def test_the_first_try_gives_the_local_model(learner, version):
    assert_trains_as_locally(learner, version)


@pytest.mark.parametrize(("learner", "version"), [("mp", "4.2"), ("logistic", "3")])
def test_so_does_a_run_of_many_small_jobs(learner, version):
    assert_trains_as_locally(learner, version, MANY_JOBS)


@pytest.mark.parametrize("version", VERSIONS)
def test_each_host_has_its_own_caches(version):
    """Otherwise the tests above would pass whatever the pipeline did."""
    look = "if [ -e file ]; then echo $(hostname) sees it; else echo $(hostname) misses it; fi"
    on_next_worker = f"{nfs.LAUNCHER} sh -c {shlex.quote(look)}"
    steps = ["mkdir new", "cd new", look, f"{nfs.LAUNCHER} touch file", look, on_next_worker]
    done = nfs.run_over_nfs("; ".join(steps), ".", f"vers={version}")
    assert done.output.splitlines() == ["master misses it", "master misses it", "node2 sees it"]


def test_a_listing_that_looks_current_and_is_not_is_refreshed():
    script = Path(__file__).with_name("stale_listing.py")
    done = nfs.run_over_nfs(shlex.join([sys.executable, str(script), nfs.LAUNCHER]), ".", "vers=3")
    assert done.output == "found\n"
