"""Launches that fail, and jobs that are killed, within one make."""

import os
import random
import re
import signal
import socket
from pathlib import Path

import pytest

from perceptron.workspace.logs import STARTED
from tests.make.runs import (
    Background,
    divided,
    expected_model,
    in_work,
    launched,
    launcher,
    logged_events,
    model,
    target,
    train,
    wait_until,
)
from tests.support import ENVIRONMENT, write


@pytest.mark.parametrize("env", [ENVIRONMENT, divided()], ids=["whole", "divided"])
def test_one_launch_in_ten_may_fail(env):
    every_tenth = "case $(wc -l <ledger) in *0) exit 1;; esac"
    done = train("-j1", SHARD=4, ITER=3, env=env, RUN=launcher(**{"*": every_tenth}))
    assert done.stderr.count("could not start (Error 1)") == len(launched()) // 10 > 1
    assert "retry 1 of 2" in done.stderr
    assert model() == expected_model(SHARD=4, ITER=3)


@pytest.mark.parametrize("retries", [0, 1])
def test_a_job_that_always_fails_is_tried_a_limited_number_of_times(retries):
    said = train(RETRIES=retries, RUN=launcher(**{"change.2.1": "exit 1"}), status=2).stderr
    assert launched().count("change.2.1") == 1 + retries
    assert "in round 2, training shard 1" in said and "run make again to resume" in said


def test_a_fault_of_the_users_is_not_retried():
    said = train(INPUT=write("rows.svm", "1 1:oops\n"), SHARD=1, RUN=launcher(), status=2).stderr
    assert launched() == ["partitions", "shard.1"]
    assert "retry" not in said


@pytest.mark.parametrize("idle", ["*", "shard.2", "model.2"])
def test_a_launcher_that_returns_without_running_its_job_is_named(idle):
    said = train(RUN=launcher(**{idle: "exit 0"}), status=2).stderr
    assert "RUN=/bin/sh ledger.sh returned without running its job" in said
    assert "retry" not in said and not os.path.exists("model")


def processes_here():
    """The command lines of the processes that work in this test's folder, by their ids."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cwd").resolve().is_relative_to(Path.cwd()) and int(process.name) != os.getpid():
                found[int(process.name)] = (process / "cmdline").read_bytes()
        except OSError:
            continue
    return found


@pytest.mark.long
def test_workers_and_recipes_may_be_killed_at_random():
    rng, kills = random.Random(0), 0
    with Background(SHARD=4, ITER=60, RETRIES=20) as running:
        while kills < 6 and not running.is_gone(0.002):  # a recipe lives for only a moment
            wanted = b"make.workers" if kills % 2 else b"hand_over\0"
            if victims := [pid for pid, command in processes_here().items() if wanted in command]:
                try:
                    os.kill(rng.choice(victims), signal.SIGKILL)
                except ProcessLookupError:
                    continue
                kills += 1
                running.is_gone(0.1)  # so that the run gets on between kills
        status, output = running.finish()
    assert status == 0 and kills >= 2, output
    assert model() == expected_model(SHARD=4, ITER=60)


def stuck_on_a_pipe():
    """Leaves a run whose next job waits for ever to open its shard."""
    train(ITER=1)
    (shard,) = in_work("data-*/shard.2")
    shard.unlink()
    os.mkfifo(shard)


def has_started(job):
    return any(event.job == job for event in logged_events(STARTED))


@pytest.mark.parametrize("whom", ["ctrl-c", "group", "make", "driver"])
def test_no_process_outlives_a_killed_make(whom):
    stuck_on_a_pipe()
    with Background() as running:
        wait_until(lambda: has_started("change.2.2"))
        assert any(b"make.workers" in command for command in processes_here().values())
        running.kill(whom)
        wait_until(lambda: not processes_here())
        assert "Traceback" not in running.finish()[1]


def test_status_lists_a_job_under_way_and_a_killed_one_is_retried():
    stuck_on_a_pipe()
    with Background("-j1", RETRIES=1) as running:
        for tries in 1, 2:
            wait_until(lambda: [event.job for event in logged_events(STARTED)].count("change.2.2") == tries)  # noqa: B023
            (line,) = re.findall("under way: .*", target("status", ITER=2).stdout)
            assert re.fullmatch(
                rf"under way: round 2, training shard 2, on {socket.gethostname()}, for 0:\d\d:\d\d", line
            )
            os.kill([event.pid for event in logged_events(STARTED) if event.job == "change.2.2"][-1], signal.SIGKILL)
        status, output = running.finish()
    assert status == 2 and "perhaps for lack of memory" in output and "tried 2 times" in output
    assert "under way" not in target("status").stdout


def test_a_file_that_shows_late_is_waited_for_and_not_made_again():
    """A link to nowhere is listed but cannot be opened, as is a name that a host remembers to be missing."""
    hide = 's=$(echo work/data-*/shard.2); mv $s hidden; ln -s "$PWD/shown" $s; (sleep 0.5; mv hidden shown) &'
    assert train("-j1", RUN=launcher(**{"change.1.2": hide + " :"})).stderr == ""
    assert launched().count("shard.2") == 1
    assert model() == expected_model()
