"""What went wrong in the Makefile of the 2010 article. Lowering ITER and changing options are in test_settings."""

import os
from pathlib import Path

from tests.make.runs import (
    HOLD,
    Background,
    expected_model,
    in_work,
    jobs_of,
    launcher,
    model,
    target,
    train,
    train_by_make,
)
from tests.support import write


def test_plain_make_trains_and_keeps_its_checkpoint_but_no_per_shard_files():
    train(RUN=launcher(**{"state.2": "ls work/train-* >listing"}))
    assert [name for name in Path("listing").read_text().split() if "change" in name] == ["change.2.1", "change.2.2"]
    os.remove("model")
    assert jobs_of() == []
    assert model() == expected_model()


def test_a_killed_jobs_half_file_is_removed():
    half_written = 'echo half >"$(echo work/train-*)/.unfinished-0123456789abcdef"; kill -9 $$'
    train(RUN=launcher(**{"change.1.2": half_written}), status=2)
    assert in_work("*/.unfinished-*")
    train()
    assert not in_work("*/.unfinished-*")
    assert model() == expected_model()


def test_lowering_shard_merges_no_stale_files():
    train(SHARD=3, RUN=launcher(**{"state.1": "exit 1"}), status=2)
    train()
    assert model() == expected_model()


def test_new_data_with_the_old_size_and_time_is_not_mixed_with_the_old():
    train("-j8")
    old, status = model(), os.stat("train.txt")
    write("train.txt", Path("train.txt").read_text().replace("nn", "mm"))
    os.utime("train.txt", ns=(status.st_atime_ns, status.st_mtime_ns))
    train("-j8")
    assert model() == expected_model() != old


def test_two_runs_in_one_folder_leave_each_other_alone():
    with Background(RUN=launcher(**{"state.1": HOLD})) as first:
        first.wait_for("held")
        train(INPUT="dev.txt", OUTPUT="second")
        write("go", "")
        assert first.finish()[0] == 0
    assert (model(), model("second")) == (expected_model(), expected_model(INPUT="dev.txt"))


def test_clean_removes_only_what_runs_made():
    train_by_make(TMPDIR="new/scratch", ITER=1)
    write("new/scratch/mine", "")
    write("new/scratch/work/train-notes", "")
    target("clean", TMPDIR="new/scratch")
    assert os.listdir("new/scratch/work") == ["train-notes"]
    assert os.path.exists("new/scratch/mine") and os.path.exists("model")

    os.mkdir("empty")
    target("clean", WORK="empty")
    assert os.path.isdir("empty")

    train_by_make("-j4", "clean", "all", RUN="false", status=2)
    assert in_work("run-*/plan")
    target("clean")
    assert not os.path.exists("work")
