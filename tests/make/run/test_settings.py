import os
from pathlib import Path

import pytest

from perceptron.core.errors import UserError
from perceptron.workspace.fingerprints import FileDigests
from tests.make.runs import (
    contents,
    expected_model,
    jobs_of,
    launched,
    launcher,
    model,
    settings_of,
    skew_times,
    train,
    train_by_make,
)
from tests.support import ENVIRONMENT, ROOT, run, tagged_text, write

STAGES = ["partitions", "shard", "totals", "schema", "state", "change", "model"]


@pytest.mark.parametrize(
    "variables, words",
    [
        ({"SHARD": 0}, "SHARD=0: expected a whole number"),
        ({"ITER": "x"}, "ITER=x: expected a whole number"),
        ({"TYPE": "svm"}, "TYPE=svm: not known"),
        ({"INPUT": "absent.txt"}, "absent.txt"),
        ({"INPUT": "empty.txt"}, "is empty"),
        ({"INPUT": ""}, "INPUT is empty"),
        ({"OUTPUT": "train.txt"}, "would overwrite an input"),
        ({"WORK": "train.txt"}, "not a folder"),
        ({"KEEP": "most"}, "KEEP=most: not known"),
        ({"RETRIES": "-1"}, "RETRIES=-1: expected a whole number"),
        ({"PATIENCE": 2}, "PATIENCE needs DEV"),
        ({"INIT": "dev.txt"}, "dev.txt"),
        ({"OPTS": "--bais 1"}, "did you mean --bias"),
    ],
    ids=str,
)
def test_a_bad_setting_gets_one_message_and_changes_nothing(variables, words):
    write("model", expected_model(ITER=1))
    write("empty.txt", "")
    before = contents()
    (message,) = train(status=2, **variables).stderr.splitlines()
    assert words in message
    assert contents() == before


def test_a_misspelt_variable_gets_one_message_and_changes_nothing():
    before = contents()
    message, from_make = train_by_make(status=2, SHARDS=10).stderr.splitlines()
    assert "did you mean SHARD?" in message and "***" in from_make
    assert contents() == before


@pytest.mark.parametrize(
    ("type_name", "text", "options"),
    [
        ("mp", "--bio", {"bio": True}),
        ("mp", "--bio=true", {"bio": True}),
        ("mp", "--bio=false", {"bio": False}),
        ("mp", "--bio --bias 0", {"bio": True, "bias": 0}),
        ("logistic", "--c=2", {"c": 2}),
        ("logistic", "--c 1 --c 2", {"c": 2}),
        ("logistic", "--class-weight -1=3", {"class_weight": "-1=3"}),
        ("logistic", "--class-weight=-1=3 --c 2", {"class_weight": "-1=3", "c": 2}),
        ("tron", "--prior 'my model'", {"prior": "my model"}),
    ],
)
def test_opts_may_be_spelled_in_several_ways(type_name, text, options):
    assert settings_of(TYPE=type_name, OPTS=text).options == options


@pytest.mark.parametrize("text", ["--c", "--c=", "--c -1", "2", "--cl balanced", "--c '2", "--help"])
def test_bad_opts_are_refused(text):
    with pytest.raises(UserError, match=r"^OPTS"):
        settings_of(TYPE="logistic", OPTS=text)


def test_a_changed_setting_redoes_only_what_it_decides():
    write("words.template", "U0:%x[0,0]\n")
    train(ITER=1)
    for variables, stages in [
        ({"OUTPUT": "other"}, []),
        ({"TEST": "test.txt"}, ["test"]),
        ({"DEV": "dev.txt"}, ["dev"]),
        ({"OPTS": "--bio"}, STAGES[4:]),
        ({"MIX": "uniform"}, STAGES[4:]),
        ({"MIN_COUNT": 2}, STAGES[2:]),
        ({"INIT": "other"}, STAGES[2:]),
        ({"TEMPLATE": "words.template"}, STAGES[1:]),
        ({"SEED": 1}, STAGES),
    ]:
        assert {job.split(".")[0].split("-")[0] for job in jobs_of(ITER=1, **variables)} == set(stages), variables
    write("words.template", "U0:%x[0,1]\n")
    assert "shard.1" in jobs_of(ITER=1, TEMPLATE="words.template")


def test_raising_iter_runs_only_new_rounds_and_lowering_it_runs_none():
    train(KEEP="all")
    assert jobs_of("-j1", ITER=3) == ["change.3.1", "change.3.2", "state.3", "model.3"]
    assert model() == expected_model(ITER=3)
    assert jobs_of(ITER=1) == ["model.1"]
    assert model() == expected_model(ITER=1)


def test_times_and_names_decide_nothing():
    train()
    skew_times()
    os.rename("train.txt", "moved.txt")
    os.utime("moved.txt", (2**31, 2**31))
    assert jobs_of(INPUT="moved.txt") == []
    done = train(INPUT="moved.txt", ITER=3)
    assert done.stderr == ""
    assert model() == expected_model(INPUT="moved.txt", ITER=3)


def test_an_unchanged_input_is_not_read_again():
    def bytes_read():
        return int(Path("/proc/self/io").read_text().split()[1])

    write("large.txt", tagged_text(40) * 500)
    train(INPUT="large.txt", RUN="false", status=2)
    before = bytes_read()
    digest = FileDigests("work").describe("large.txt").digest
    assert bytes_read() - before < os.path.getsize("large.txt") / 10
    assert digest == FileDigests("elsewhere").describe("large.txt").digest


def test_the_environment_sets_no_variable():
    train_by_make(
        env=ENVIRONMENT | {"TYPE": "svm", "SEED": "5", "WORK": "elsewhere", "dev": "x", "init": "x", "JOBS": "9"}
    )
    assert model() == expected_model()
    assert os.path.isdir("work")


def test_flags_of_make_neither_hide_a_failure_nor_redo_work():
    assert "could not start" in train_by_make("-i", RUN="false").stderr
    train()
    train_by_make("-B", "-j1", ITER=3, RUN=launcher())
    assert launched() == ["change.3.1", "change.3.2", "state.3", "model.3"]


def test_the_variables_of_a_makefile_that_calls_ours_never_stop_it():
    write("Makefile", f"model:\n\t$(MAKE) -f '{ROOT}/Makefile' INPUT=train.txt OUTPUT=model SHARD=2 ITER=2\n")
    ours_inside = [f"{name}=x" for name in ("python", "driver", "quote", "given", "dry_run", "round", "dev", "steps")]
    done = run("make", "TESTS=unit", "DEBUG=1", *ours_inside)
    assert model() == expected_model()
    assert "warning: TESTS is not one of our variables, and is ignored" in done.stderr and "DEBUG" not in done.stderr
