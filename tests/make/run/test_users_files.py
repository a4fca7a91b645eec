"""No file of the user's is lost, leaked, dropped or counted twice."""

import gzip
import os
import shutil
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from perceptron.core.errors import UserError
from perceptron.core.privacy import privacy_mask
from perceptron.data.io.finding import find_sources
from perceptron.models.files import open_model, open_trained_model, save_model
from tests.cli.tools import call, keeping_umask, refusal
from tests.make.runs import (
    HOLD,
    Background,
    contents,
    expected_model,
    in_work,
    launcher,
    model,
    planned,
    target,
    train,
    wait_until,
)
from tests.support import ROOT, libsvm_text, tagged_text, write


@pytest.fixture(autouse=True)
def usual_umask():
    with keeping_umask():
        os.umask(0o022)
        yield


def lay_out(*names):
    """Files of different rows. `link -> target` makes a link."""
    for seed, name in enumerate(names):
        path, _, link_target = name.partition(" -> ")
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        os.symlink(link_target, path) if link_target else write(path, libsvm_text(10, seed))


def found(pattern):
    return [source.path for source in find_sources(pattern)]


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


# What is read.


@pytest.mark.parametrize("pattern", ["d", "d/", "d/*", "d/**", "d/**/*.svm", "d/*/**/*"])
@pytest.mark.parametrize(
    ("data", "others"),
    [
        (["d/y=2024/01/a.svm", "d/y=2025/a.svm"], []),
        (["d/2023/a.svm", "d/2024/a.svm"], ["d/0-latest -> 2024", "d/2023/0.svm -> a.svm"]),
        (["d/2024/a.svm"], ["other.svm", "d/2024/up -> ..", "d/2024/top -> ../..", "d/up -> .."]),
        (["d/a/1.svm", "d/b/2.svm"], ["d/a/to-b -> ../b", "d/b/to-a -> ../a"]),
        (["d/p/a.svm"], ["d/_temporary/0/a.svm", "d/p/_temporary/a.svm", "d/p/_SUCCESS", "d/.hidden/a.svm"]),
    ],
    ids=["depths", "links", "links up", "links across", "spark"],
)
def test_each_file_is_found_once(pattern, data, others):
    lay_out(*data, *others)
    assert found(pattern) == data


def test_a_link_may_lead_to_data_elsewhere_and_a_hidden_folder_may_be_spelled_out():
    lay_out("far/a.svm", "d/near -> ../far", "d/_raw/b.svm")
    assert (found("d"), found("*/_raw/*")) == (["d/near/a.svm"], ["d/_raw/b.svm"])


@pytest.mark.parametrize("pattern", ["d", "d/*"])
def test_a_file_beside_folders_is_refused_with_globs_that_work(pattern):
    lay_out("d/notes.txt", "d/2023/a.svm", "d/2024/a.svm")
    with pytest.raises(UserError, match="d/notes.txt: lies beside the folder d/2023") as refused:
        found(pattern)
    globs = str(refused.value).split("'")[1::2]
    assert [len(found(each)) for each in globs] == [1, 2, 3]


@pytest.mark.parametrize(
    ("other", "cause"),
    [(f"d/a.svm{ending}", "a copy of d/a.svm") for ending in ("~", ".gz", ".bak")] + [("d/b -> gone", "to nothing")],
)
def test_a_copy_or_a_broken_link_is_refused(other, cause):
    lay_out("d/a.svm", other)
    assert cause in refusal("train-mp", "--input", "d", "--output", "model")


def test_all_that_has_another_use_is_left_out_of_the_input_folder():
    os.makedirs("d/held")
    for name in "train.txt", "test.txt":
        shutil.copy(name, "d")
    shutil.copy("dev.txt", "d/copy-of-dev.txt")
    write("d/test.txt.gz", gzip.compress(Path("test.txt").read_bytes()))
    variables = {"INPUT": "d", "DEV": "dev.txt", "TEST": "d/test.txt", "OUTPUT": "d/model", "ITER": 1}
    variables |= {"LEXICON": write("d/held/names", "nn1\tX\n")}
    train(**variables | {"INPUT": "train.txt", "OUTPUT": "d/older", "WORK": "d/older-work"})
    for work in "d/work", "d", "d":
        train(**variables, WORK=work)
        assert model("d/model") == model("d/older")


def test_a_file_belongs_to_the_variable_that_names_it_more_narrowly():
    lay_out("d/a.svm", "d/b.svm")

    def names(**variables):
        plan = planned(**variables).plan
        return [[file.name for file in files] for files in (plan.input_files, plan.test_files)]

    assert names(INPUT="d/a.svm", TEST="d") == names(INPUT="d", TEST="d/b.svm") == [["d/a.svm"], ["d/b.svm"]]
    assert names(INPUT="d", TEST="d") == [["d/a.svm", "d/b.svm"]] * 2
    with pytest.raises(UserError, match="no files there but those with other uses"):
        names(INPUT="d", DEV="d/a.svm", TEST="d/b.svm")


def test_an_input_that_is_rewritten_with_its_old_size_and_time_poisons_nothing():
    shutil.copy2("train.txt", "original")
    rewrite = "sed s/nn/mm/ original >train.txt; touch -r original train.txt"
    assert "changed after the run began" in train(RUN=launcher(partitions=rewrite), status=2).stderr
    shutil.copy2("original", "train.txt")
    train()
    assert model() == expected_model()


@pytest.mark.parametrize("opened", [open_model, lambda path: open_trained_model(path, None)])
def test_a_model_stays_as_it_was_opened_when_its_file_is_overwritten(opened):
    call("train-mp", "--input", write("wide.svm", libsvm_text(4000, width=20_000)), "--output", "live", "--iter", 1)
    content, live = model("live"), opened("live")
    assert len(content) > 1 << 17  # large enough to be worth mapping
    with open("live", "r+b") as file:
        file.write(bytes(len(content)))
    save_model("again", live)
    assert model("again") == content


# What is written.


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("names", "overwrite an input"),
        ("link", "overwrite an input"),
        ("hard", "overwrite an input"),
        ("dev.txt", "not a model"),
    ],
)
def test_a_model_replaces_no_input_and_nothing_else_but_a_model(output, cause):
    os.symlink(write("names", "nn1\tX\n"), "link")
    os.link("names", "hard")
    before = contents()
    assert cause in train(LEXICON="names", OUTPUT=output, status=2).stderr
    assert cause in refusal("train-mp", "--input", "train.txt", "--lexicon", "names", "--output", output)
    assert contents() == before


def test_every_way_to_write_a_model_spares_other_files():
    import perceptron

    call("train-mp", "--input", "train.txt", "--output", write("was-empty", ""))
    assert "not a model" in refusal("merge-mp", "--output", "dev.txt", "was-empty")
    assert "not a model" in refusal("dump-mp", "--compact", "--model", "was-empty", "--output", "dev.txt")
    with pytest.raises(UserError, match="not a model"):
        perceptron.load("was-empty").save("dev.txt")


def test_a_report_replaces_only_a_report():
    os.chmod("train.txt", 0o600)
    train()
    write("report.html", "<!doctype html><title>mine</title>")
    assert "not a report of ours" in target("report", status=2).stderr
    os.remove("report.html")
    target("report")
    target("report")
    assert mode("report.html") == 0o600


def test_a_link_has_its_target_replaced():
    os.mkdir("models")
    os.symlink("models/7", "model")
    for rounds in 1, 2:
        train(ITER=rounds)
        assert os.path.islink("model") and model("models/7") == expected_model(ITER=rounds)


def test_work_and_the_model_are_no_more_readable_than_the_input():
    os.chmod("train.txt", 0o600)
    train(RUN="/bin/sh " + write("forgetful.sh", 'umask 0; exec $HAND_OVER "$@"'))
    assert {mode(path) & 0o077 for path in ["model", *in_work("**/*")]} == {0}


def test_what_was_made_earlier_is_closed_once_the_input_is():
    train()
    assert mode("model") == 0o644
    os.chmod("train.txt", 0o600)
    train()
    assert {mode(path) for path in in_work("*-*")} == {0o700} and mode("model") == 0o600


def test_a_tool_writes_nothing_more_readable_than_what_it_read_or_replaced():
    os.chmod("train.txt", 0o600)
    call("split-train", "--input", "train.txt", "--shard", 1, "--prefix", "part")
    call("train-mp", "--input", "part.1", "--output", "part.model")
    call("merge-mp", "--output", "model", "part.model")
    call("dump-mp", "--model", "model", "--output", "dumped")
    call("predict-mp", "--model", "model", "--input", "dev.txt", "--output", "predicted")
    call("train-mp", "--input", "dev.txt", "--output", "model")
    assert set(map(mode, ["part.1", "part.model", "model", "dumped", "predicted"])) == {0o600}


def test_a_group_may_read_only_if_it_is_that_of_the_input():
    def mask(group):
        return privacy_mask([os.stat_result((0o100640, 0, 0, 1, 0, group, 0, 0, 0, 0))], ["model"])

    own = os.stat(write("new", "")).st_gid
    assert (mask(own), mask(own + 1)) == (0o007, 0o077)


def test_clean_spares_folders_that_are_only_named_like_ours():
    train()
    names = [f"work/{kind}-2024010120241231/{file}" for kind, file in [("data", "shard.1"), ("run", "notes")]]
    lay_out(*names)
    target("clean")
    assert [str(path) for path in in_work("**/*") if path.is_file()] == names and len(in_work("*")) == 2


def test_an_empty_variable_selects_the_runs_that_did_not_have_it():
    train(OPTS="--bio", OUTPUT="a")
    train(OUTPUT="b")
    assert target("clean", OPTS="").stdout.count("removed") == 1
    assert "OUTPUT=a" in target("status").stdout


def test_a_split_leaves_no_shard_of_an_earlier_one():
    os.mkdir("parts")
    write("parts/s.2024", "mine")
    for flags in ["--shard", 4], ["--shard", 3, "--compress"], ["--shard", 2]:
        call("split-train", "--input", "train.txt", "--prefix", "parts/s", *flags)
    assert sorted(os.listdir("parts")) == ["s.1", "s.2", "s.2024"]
    assert "overwrite an input" in refusal("split-train", "--input", "parts/s.2", "--prefix", "parts/s", "--shard", 1)


def test_a_tool_that_is_terminated_leaves_no_draft():
    command = [ROOT / "bin" / "split-train", "--input", "-", "--prefix", "parts/s", "--shard", "2"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as tool:
        tool.stdin.write(tagged_text(40).encode() * 40)
        tool.stdin.flush()
        wait_until(lambda: len(list(Path().glob("parts/.unfinished-*"))) == 2)
        tool.terminate()
        assert tool.wait() == -signal.SIGTERM
    assert os.listdir("parts") == []


def test_of_two_runs_with_one_output_the_second_is_refused():
    os.symlink("model", "link")
    with Background(RUN=launcher(partitions=HOLD), ITER=1) as first:
        first.wait_for("held")
        assert "already going" in train(INPUT="dev.txt", WORK="other", OUTPUT="link", status=2).stderr
        write("go", "")
        assert first.finish()[0] == 0
    assert model() == expected_model(ITER=1) and not list(Path().glob(".*"))


def test_of_two_commands_that_share_a_trial_one_waits():
    study = {"DEV": "dev.txt", "SWEEP": "bio=true", "SHARD": 1, "ITER": 1}
    with Background(**study, RUN=launcher(partitions=HOLD)) as first:
        first.wait_for("held")
        # The first goes on only when the second has been waiting for longer than a refusal would take.
        release = "until [ $(ls -d .writing-* | wc -l) = 2 ]; do sleep 0.05; done; sleep 1.2; : >go"
        with subprocess.Popen(["timeout", "60", "sh", "-c", release]):
            train(**study, OUTPUT="second")
        assert first.finish()[0] == 0
    assert model() == model("second")
