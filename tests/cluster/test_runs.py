"""The same runs under real Slurm and real GXP."""

import re
from pathlib import Path

import pytest

from perceptron.workspace.logs import FINISHED, STARTED
from tests.cluster.hosts import wait_until
from tests.make.runs import logged_events
from tests.support import ROOT, libsvm_text, make, tagged_text, write

JOB = {"INPUT": "train.txt", "DEV": "dev.txt", "SHARD": 6, "ITER": 3}
_MERGE = re.compile(r"totals|schema|state\.\d+|model\.\d+|sum\.\d+\.\d+")
_TRAINING = re.compile(r"change\.\d+\.\d+")


@pytest.fixture(autouse=True)
def corpus_files(in_own_folder):
    write("train.txt", tagged_text(600))
    write("dev.txt", tagged_text(50, seed=1))


def train(engine, status=0, **variables):
    command = engine.make_command(**JOB | variables)
    return engine.hosts.run(engine.hosts.master, *command, status=status, env=engine.environment)


def assert_same_as_local(**variables):
    make(**JOB | variables, WORK="local", OUTPUT="local.mp")
    assert Path("output.mp").read_bytes() == Path("local.mp").read_bytes()


def hosts_of(jobs, work="work"):
    return {event.host for event in logged_events(STARTED, work) if jobs.fullmatch(event.job)}


def script(text):
    Path(write("wrapper", f'#!/bin/sh\n{text}\nexec "$@"\n')).chmod(0o755)
    return "./wrapper"


def test_jobs_spread_over_hosts_and_give_the_local_model(engine):
    train(engine)
    assert len(hosts_of(_TRAINING) & set(engine.hosts.names)) > 1
    assert_same_as_local()


@pytest.mark.parametrize(
    ("merge_on", "allowed"), [("node3$", {"node3"}), ("node[2-3]", {"node2", "node3"})], ids=["one", "several"]
)
def test_merges_run_only_where_pinned(engine, merge_on, allowed):
    train(engine, MERGE_ON=merge_on)
    assert set() < hosts_of(_MERGE) <= allowed
    assert hosts_of(_TRAINING) - allowed
    assert_same_as_local()


def test_logistic_regression_gives_the_local_model(engine):
    rows = {"TYPE": "logistic", "INPUT": write("rows.svm", libsvm_text(600)), "DEV": "rows.svm"}
    train(engine, OUTPUT="output.mp", **rows)
    assert_same_as_local(**rows)


def test_a_merge_tree_is_pinned_too(engine):
    wide = {"SHARD": 34, "ITER": 1}
    train(engine, wrapper=script(""), MERGE_ON="node2", **wide)
    assert "sum.1.2" in {event.job for event in logged_events(FINISHED)}
    assert hosts_of(_MERGE) == {"node2"}
    assert_same_as_local(**wide)


@pytest.mark.parametrize(
    ("merge_on", "message"),
    [("node[", "not a valid regular expression"), ("bigmem", "matches none of the hosts, which are .*node1")],
    ids=["invalid", "unmatched"],
)
def test_a_bad_merge_on_is_refused_before_starting(engine, merge_on, message):
    assert re.search(message, train(engine, status=2, MERGE_ON=merge_on).stderr)
    assert not Path("work").exists()


@pytest.mark.parametrize("work", ["my work", "it's #1 $a; 日本"], ids=["space", "symbols"])
def test_work_may_have_any_name(engine, work):
    train(engine, WORK=work, MERGE_ON="node2")
    assert hosts_of(_MERGE, work) == {"node2"}
    assert_same_as_local()


def test_a_run_resumes_after_a_worker_is_killed(engine):
    hosts = engine.hosts
    # The first worker to get a job of round 2 or later holds it, so that it surely dies in mid-job.
    hold = 'case "$(hostname) $*" in node*--output=*/change.[23].*) mkdir held && hostname >victim && sleep 100;; esac'
    command = engine.make_command(wrapper=script(hold), **JOB, RETRIES=0)
    first = hosts.start(hosts.master, *command, log="first.log", env=engine.environment)
    wait_until(lambda: Path("victim").exists() and Path("victim").read_text(), "a job to hold")
    victim = Path("victim").read_text().strip()
    hosts.kill(victim)
    engine.give_up_on(victim, first)
    assert not Path("output.mp").exists()
    before = logged_events(FINISHED)
    assert "state.1" in {event.job for event in before}

    assert "matches none" in train(engine, status=2, MERGE_ON=victim).stderr
    train(engine)
    after = logged_events(FINISHED)
    assert [event for event in after if event.job in {each.job for each in before} and event not in before] == []
    assert victim not in {event.host for event in after if event not in before}
    assert_same_as_local()


def test_a_worker_that_cannot_see_work_is_named(engine):
    share = Path("share").resolve()
    share.mkdir()
    with engine.hosts.hiding("node2", share):
        done = train(engine, status=2, WORK=share / "work", MERGE_ON="node2")
    assert re.search(rf"cannot see WORK \({re.escape(str(share))}/work\)", done.stderr)
    assert "on node2; log: " in done.stderr
    train(engine, WORK=share / "work", MERGE_ON="node2")
    assert_same_as_local()


def test_a_worker_that_cannot_see_the_tools_is_named(engine):
    with engine.hosts.hiding("node2", ROOT):
        done = train(engine, status=2, MERGE_ON="node2")
    assert re.search(rf"cannot see {re.escape(str(ROOT))};.*\n.* on node2; log: ", done.stderr), done.stderr


def test_a_failed_job_names_round_shard_host_and_log(engine):
    no_room = 'case "$*" in *--output=*/change.2.5) hostname >culprit; ulimit -f 2;; esac'
    done = train(engine, status=2, wrapper=script(no_room))
    culprit = Path("culprit").read_text().strip()
    told = re.search(rf"File too large\n  in round 2, training shard 5, on {culprit}; log: (.*)", done.stderr)
    assert told, done.stderr
    assert "File too large" in Path(told[1]).read_text()
    train(engine)
    assert_same_as_local()
