import os
import resource
import socket
from pathlib import Path

import pytest

from tests.make.runs import (
    HOLD,
    Background,
    expected_model,
    in_work,
    jobs_of,
    launched,
    launcher,
    model,
    target,
    train,
    wait_until,
)
from tests.support import write

ROUND_TWO_ON = ["change.2.2", "state.2", "model.2"]


@pytest.mark.parametrize("whom", ["ctrl-c", "group", "make", "driver"])
@pytest.mark.long
def test_an_interrupted_run_goes_on_from_the_job_it_was_at(whom):
    with Background("-j1", RUN=launcher("first", **{"change.2.2": HOLD})) as first:
        first.wait_for("held")
        first.kill(whom)
        first.make.wait()
        assert jobs_of("-j1") == ROUND_TWO_ON
        assert model() == expected_model()
        write("go", "")
        output = first.finish()[1]
    assert "Traceback" not in output
    assert whom != "ctrl-c" or "interrupted; the same command resumes" in output
    train()  # which clears up after the job that was held
    assert not in_work("*/change.*")


@pytest.mark.parametrize("job", ["partitions", "shard.2", "state.1", "change.2.1", "dev*.1", "test*"])
@pytest.mark.long
def test_ctrl_c_keeps_the_output_of_a_job_that_had_just_written_it(job):
    scored = {"DEV": "dev.txt", "TEST": "test.txt"} if "*" in job else {}
    with Background("-j1", RUN=launcher("first", **{job: f'"$@"; {HOLD}'}), **scored) as first:
        first.wait_for("held")
        first.kill("ctrl-c")
        first.finish()
    assert not set(launched("first")) & set(jobs_of(**scored))


def test_a_driver_that_is_still_starting_ends_with_make():
    with Background() as running:
        while not (running.driver() or running.is_gone()):
            pass
        running.kill("make")
        running.finish()
    assert not os.path.exists("model")


def test_a_job_that_outlives_make_does_no_harm_to_the_next_run():
    stray = f'({HOLD}; "$@"; : >done) >/dev/null 2>&1 & exit 1'
    with Background("-j1", RUN=launcher("first", **{"state.1": stray}), RETRIES=0) as first:
        first.make.wait()
        # The stray merge ends just before its twin starts.
        train(RUN=launcher(**{"state.1": ": >go; until [ -e done ]; do sleep 0.02; done"}))
    assert model() == expected_model()


def test_a_full_disk_is_named_and_the_run_resumes():
    write("model", precious := expected_model(ITER=1))
    done = train(status=2, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000)))
    assert "File too large" in done.stderr
    assert model() == precious
    assert not in_work("**/.unfinished-*")
    assert "partitions" not in jobs_of()
    assert model() == expected_model()


def test_a_failure_names_the_round_shard_host_and_log():
    # This one job finds a folder in the place of its shard.
    crash = 's=$(echo work/data-*/shard.2); mv $s kept; mkdir $s; "$@"; failed=$?; rmdir $s; mv kept $s; exit $failed'
    message = train("-j1", RUN=launcher(**{"change.2.2": crash}), status=2).stderr
    (log,) = in_work("train-*/logs/change.2.log")
    assert f"Is a directory\n  in round 2, training shard 2, on {socket.gethostname()}; log: {log}" in message
    assert "Is a directory" in log.read_text()
    status = target("status").stdout
    assert "stopped" in status and "1 of 2 rounds" in status and "failed in round 2, training shard 2" in status

    message = train(RUN="false", RETRIES=0, status=2).stderr
    assert "could not start" in message and "Is a directory" not in message
    assert "could not start" in target("status").stdout

    assert jobs_of() == ROUND_TWO_ON
    assert model() == expected_model()


def test_a_run_that_failed_to_score_test_is_not_finished():
    train(ITER=1, TEST=write("other.txt", "nn1 NN ODD\n"), status=2)
    status = target("status").stdout
    assert "stopped" in status and "failed in round 1, scoring TEST" in status


def test_a_bad_record_is_named_by_its_line_in_the_input():
    write("rows.svm", "1 1:1\n0 2:1\n" * 40 + "1 3:oops\n")
    assert "rows.svm:81" in train(INPUT="rows.svm", status=2).stderr
    assert not os.path.exists("model")


def test_an_input_that_changes_during_the_run_is_not_used():
    message = train(RUN=launcher(partitions="cat dev.txt >>train.txt"), status=2).stderr
    assert "changed after the run began" in message
    train()
    assert model() == expected_model()


def test_a_second_copy_is_refused_and_so_is_clean():
    with Background(RUN=launcher(**{"state.2": HOLD})) as first:
        first.wait_for("held")
        assert "already going" in train(INPUT="./train.txt", SEED=0, status=2).stderr
        assert "stop it first" in target("clean", status=2).stderr
        assert "running: 1 of 2 rounds" in target("status").stdout
        write("go", "")
        assert first.finish()[0] == 0
    assert model() == expected_model()


def test_a_sweep_shares_work_at_the_same_time():
    noting = launcher(partitions=HOLD)
    with (
        Background(RUN=noting, OUTPUT="short") as short,
        Background(RUN=noting, OUTPUT="long", ITER=3) as long,
        Background(RUN=noting, OUTPUT="uniform", MIX="uniform") as uniform,
    ):
        wait_until(lambda: len(in_work("run-*/plan")) == 3)
        write("go", "")
        assert [each.finish()[0] for each in (short, long, uniform)] == [0, 0, 0]
    jobs = Path("ledger").read_text().split()
    assert [jobs.count(job) for job in ("partitions", "shard.1", "schema", "change.2.1", "state.3")] == [1, 1, 1, 2, 1]
    assert model("short") == expected_model() != model("uniform")
    assert model("long") == expected_model(ITER=3)
