import os

import pytest

from perceptron.core.threads import core_count
from perceptron.workspace.logs import FINISHED
from tests.make.runs import (
    expected_model,
    in_work,
    jobs_of,
    launcher,
    logged_events,
    model,
    train,
    train_by_make,
)
from tests.support import ENVIRONMENT, write


def meeting(count):
    """Shell code that lets no job go on until this many have come."""
    return f'echo >>came; until [ "$(wc -l <came)" -ge {count} ]; do sleep 0.02; done'


def test_j1_runs_one_job_at_a_time():
    train("-j1", RUN=launcher(**{"*": 'mkdir busy && "$@" && rmdir busy; exit'}))
    assert model() == expected_model()


def test_j8_runs_eight_and_gives_the_same_bytes():
    train("-j8", SHARD=8, ITER=1, RUN=launcher(**{"change.1.*": meeting(8)}))
    assert model() == expected_model(SHARD=8, ITER=1)


@pytest.mark.skipif(core_count() < 2, reason="needs two cores")
def test_the_default_is_parallel():
    train(ITER=1, RUN=launcher(**{"change.1.*": meeting(2)}))


def test_many_shards_merge_as_a_tree():
    train(SHARD=34, ITER=1)
    assert model() == expected_model(SHARD=34, ITER=1)
    assert not in_work("*/change.*") and not in_work("*/sum.*")
    assert {event.job for event in logged_events(FINISHED) if event.job.startswith("sum")} == {"sum.1.1", "sum.1.2"}


def test_shards_may_outnumber_records():
    write("two.txt", "a X\n\nb Y\n")
    assert "shard.3" in jobs_of(INPUT="two.txt", SHARD=3, ITER=1)
    assert model() == expected_model(INPUT="two.txt", SHARD=3, ITER=1)


def test_jobs_need_no_environment():
    """GXP replaces SHELL by one that sends every line without the local mark to a worker."""
    shell = write(
        "worker-shell",
        f"""#!/bin/sh
case $2 in on-master*) exec /bin/sh -c "${{2#on-master}}";; esac
echo "$2" >>'{os.getcwd()}/sent'
exec env -i PATH=/nowhere /bin/sh -c "$2" </dev/null
""",
    )
    os.chmod(shell, 0o755)
    write("engine.mk", f"SHELL := {os.path.abspath(shell)}\nGXP_MAKE_LOCAL_EXEC := on-master\n")
    train_by_make(DEV="dev.txt", TEST="test.txt", ITER=1, env=ENVIRONMENT | {"MAKEFILES": os.path.abspath("engine.mk")})
    assert model() == expected_model(ITER=1)
    with open("sent") as sent:
        assert ["--plan=" in line for line in sent] == [True] * 12
