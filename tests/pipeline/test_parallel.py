import os
import re

import pytest

from perceptron.core.threads import core_count
from perceptron.learning.rounds import FAN_IN, merged_spans
from perceptron.pipeline.graph import rule_flags
from perceptron.pipeline.jobs import Job
from perceptron.pipeline.logs import FINISHED
from perceptron.pipeline.training_jobs import merged_jobs
from tests.pipeline.runs import (
    expected_model,
    in_work,
    jobs_of,
    launcher,
    logged_events,
    model,
    planned,
    train,
    train_by_make,
)
from tests.support import ENVIRONMENT, run, write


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


def test_many_shards_merge_as_a_tree_whose_branches_do_not_wait_for_each_other():
    last_waits = {"change.1.34": "until [ -e work/train-*/change.1.1-32 ]; do sleep 0.02; done"}
    train("-j3", SHARD=34, ITER=1, RUN=launcher(**last_waits))
    assert model() == expected_model(SHARD=34, ITER=1)
    assert not in_work("*/change.*")
    assert sum(event.job.startswith("change.1.") for event in logged_events(FINISHED)) == 34 + 2


def merges_in_rules(shards):
    """For each merge of round 1, by its file's name: the files that make builds for it to take in."""
    flags = *rule_flags("engines", "common", "graph"), f"SHARD={shards}", "round=1"
    database = run("make", "-pn", *flags, "trained").stdout.replace("train/", "")
    rules = dict(re.findall(r"(?m)^(change\.1\.\d+-\d+|all_changes): (.*)", database))
    rules["state.1"] = rules.pop("all_changes")
    return {name: prerequisites.split() for name, prerequisites in rules.items()}


@pytest.mark.parametrize("shards", [1, 32, 33, 64, 65, 1024, 1025, 1057])
def test_make_and_the_merges_agree_on_a_tree_that_takes_every_change_once_and_in_order(shards):
    merges, planned_run = merges_in_rules(shards), planned(SHARD=shards, ITER=1)

    def leaves(name):
        if name not in merges:
            return [name]
        merge, parts = Job.from_file_name(name), list(map(Job.from_file_name, merges[name]))
        assert len(parts) <= FAN_IN
        assert parts == merged_jobs(planned_run, merge)
        steps = merge.steps if merge.makes_change else range(1, shards + 1)
        assert [part.steps for part in parts] == merged_spans(steps)
        return [leaf for part in merges[name] for leaf in leaves(part)]

    assert leaves("state.1") == [f"change.1.{shard}" for shard in range(1, shards + 1)]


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
