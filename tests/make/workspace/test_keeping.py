"""What stays in WORK."""

import os
import re
from pathlib import Path

import pytest

from tests.make.run.test_scoring import ALWAYS_WRONG
from tests.make.runs import divided, expected_model, in_work, jobs_of, launcher, model, target, train
from tests.support import libsvm_text, write


def states():
    return sorted(path.name for path in in_work("train-*/state.*"))


def test_the_best_and_the_last_state_stay():
    train(ITER=5, DEV=write("odd.txt", ALWAYS_WRONG))
    assert states() == ["state.1", "state.5"]


def test_keep_all_keeps_every_state_even_from_other_runs():
    train(ITER=3, KEEP="all")
    train(ITER=5)
    assert states() == [f"state.{round}" for round in range(6)]


def test_a_run_never_holds_many_states():
    train(ITER=8, RUN=launcher(**{"state.*": "ls work/train-* | grep -c state >>counts"}))
    assert max(map(int, Path("counts").read_text().split())) <= 3


def test_a_divided_run_leaves_only_its_last_state_and_no_text_that_nothing_would_parse_again():
    train(INPUT=write("rows.svm", libsvm_text(90)), TYPE="logistic", ITER=3, env=divided(0.00001))
    left = {path.name for path in in_work("train-*/*")} - {"lock", "logs"}
    assert left == {"round.1", "round.2", "round.3", "state.3.1", "state.3.2"}
    assert not in_work("split-*/partitions*")


def test_runs_keep_one_anothers_states():
    train(ITER=2, OUTPUT="short")
    train(ITER=4)
    assert states() == ["state.2", "state.4"]
    assert jobs_of("-j1", ITER=3) == ["change.3.1", "change.3.2", "state.3", "model.3"]


@pytest.mark.parametrize("type_name", ["logistic", "tron"])
@pytest.mark.parametrize("later", [{"ITER": 2, "OPTS": "--c 9"}, {"DEV": "dev.svm"}], ids=["fewer", "dev"])
def test_a_state_that_was_not_kept_is_trained_again(type_name, later):
    write("dev.svm", libsvm_text(90, seed=1, width=12))
    first = {"INPUT": write("rows.svm", libsvm_text(90)), "TYPE": type_name, "ITER": 4, "OPTS": "--c 9"}
    if type_name == "tron" and "DEV" in later:
        later = later | {"PATIENCE": 9}  # without which its last round would do
    train(**first)
    again, fresh = train(**first | later), train(**first | later, WORK="fresh", OUTPUT="expected")
    assert "is trained again; see KEEP=all" in again.stderr
    assert again.stdout.partition("wrote")[0] == fresh.stdout.partition("wrote")[0]
    assert model() == model("expected")


def test_an_output_that_is_right_is_left_alone_and_one_that_was_changed_is_written_again():
    train()
    written = os.stat("model")
    os.utime("train.txt")
    train()
    assert os.stat("model").st_ino == written.st_ino
    write("model", expected_model(ITER=1))
    train()
    assert model() == expected_model()


def test_status_shows_sizes():
    train()
    size = sum(path.stat().st_size for path in in_work("data-*/**/*") if path.is_file())
    status = target("status").stdout
    assert re.search(rf"disk: .*shards {size / 1000:.0f} kB", status) and "work holds" in status


def test_clean_with_variables_removes_only_the_runs_that_had_them():
    train(OUTPUT="a")
    train(OUTPUT="b", MIX="uniform")
    assert "none was removed" in target("clean", OUTPUT="c").stdout
    assert len(in_work("train-*")) == 2

    assert target("clean", OUTPUT="a").stdout.count("removed: make") == 1
    assert len(in_work("train-*")) == len(in_work("run-*")) == len(in_work("data-*")) == 1
    assert jobs_of(OUTPUT="b", MIX="uniform") == []
    assert os.path.exists("a")

    target("clean", MIX="uniform")
    assert not os.path.exists("work")
