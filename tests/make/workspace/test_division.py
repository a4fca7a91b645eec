"""Runs whose split, schema and merges are divided into several jobs give the bytes of those that are not."""

import gzip
import os
import random
import re
from pathlib import Path

import numpy as np
import pytest

from perceptron.data.key_ranges import range_count
from perceptron.graph.job_counts import section_count
from perceptron.workspace.logs import FINISHED
from tests.make.runs import divided, expected_model, in_work, jobs_of, logged_events, model, target, train
from tests.support import libsvm_text, tagged_text, write


def assert_division_changes_nothing(**variables):
    """Returns the jobs of both runs."""
    variables = {"SHARD": 5} | variables
    whole = train(**variables, OUTPUT="whole")
    parted = train(**variables, env=divided())
    assert model() == model("whole")
    assert parted.stdout.partition("wrote")[0] == whole.stdout.partition("wrote")[0]
    assert re.findall("(?m)^test .*", parted.stdout) == re.findall("(?m)^test .*", whole.stdout)
    assert parted.stderr == whole.stderr
    return [event.job for event in logged_events(FINISHED)]


def wide_rows(count, labels=3, seed=0):
    rng = random.Random(seed)
    features = (" ".join(f"f{int(rng.paretovariate(0.4))}" for _ in range(8)) for _ in range(count))
    return "".join(f"{rng.randrange(labels) + 1} | {row} {rng.choice('AB')}\n" for row in features)


def table_rows(count):
    return [f"{row % 2},{row % 6},c{row % 7}\n" for row in range(count)]


def test_every_stage_of_a_tagger_divides():
    jobs = assert_division_changes_nothing(DEV="dev.txt", TEST="test.txt")
    assert {"count.4", "partitions.5", "schema-4.4", "state.0.4", "state.2.4"} <= set(jobs)
    assert model() in [expected_model(SHARD=5, ITER=rounds) for rounds in (1, 2)]


@pytest.mark.parametrize(
    "variables",
    [
        {"TYPE": "logistic", "ITER": 4},
        {"TYPE": "logistic", "MIN_COUNT": 3, "MIX": "uniform"},
        {"TYPE": "logistic", "OPTS": "--pairs seen", "MIN_COUNT": 2, "ITER": 4},
        {"TYPE": "mp", "MIN_COUNT": 150},  # which drops the feature B
        {"TYPE": "tron"},
        {"TYPE": "forest", "OPTS": "--trees 5"},
    ],
    ids=str,
)
def test_rows(variables):
    assert "schema-4.4" in assert_division_changes_nothing(INPUT=write("rows.vw", wide_rows(200)), **variables)


def test_an_array_whose_keys_all_fall_in_one_range():
    np.save("rows.npy", np.random.default_rng(0).normal(size=(60, 100)))
    assert "schema-4.4" in assert_division_changes_nothing(INPUT="rows.npy", TYPE="kmeans+pca", OPTS="--k 3")


def test_many_shards_are_summed_in_the_same_order():
    variables = {"INPUT": write("rows.vw", wide_rows(300, labels=2)), "TYPE": "logistic", "SHARD": 35, "ITER": 3}
    train(**variables, env=divided(0.0002))
    assert len(in_work("train-*/state.3.*")) > 1
    assert model() == expected_model(**variables)


@pytest.mark.parametrize("type_name", ["mp", "logistic"])
def test_continuing_with_new_features_and_labels(type_name):
    train(INPUT=write("old.vw", wide_rows(200, labels=2, seed=1)), TYPE=type_name, OUTPUT="old")
    assert_division_changes_nothing(INPUT=write("rows.vw", wide_rows(200)), TYPE=type_name, INIT="old")


def test_raising_iter_deals_the_last_state_and_goes_on():
    train(env=divided())
    jobs = jobs_of("-j1", env=divided(), ITER=3)
    assert jobs[:4] == ["weights.2.1", "weights.2.2", "change.3.1", "change.3.2"]
    assert model() == expected_model(ITER=3)
    assert jobs_of(env=divided(), ITER=3) == []
    target("report")
    assert "B-NP" in Path("report.html").read_text()


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_other_line_endings(ending):
    with open("other.txt", "w", newline=ending, encoding="utf-8-sig") as file:
        file.write(tagged_text(40))
    train(INPUT="other.txt", SHARD=5, env=divided())
    assert model() == expected_model(SHARD=5)


@pytest.mark.parametrize("cell", ["plain", '"two\nlines\n\nor more\n"'], ids=["plain", "quoted"])
def test_a_table_with_a_title_and_perhaps_line_breaks_in_its_cells(cell):
    rows = [row.replace("\n", f",{cell}\n") for row in table_rows(400)]
    table = write("rows.csv", "A title\n\ny,x,colour,note\n" + "".join(rows))
    assert "partitions.5" in assert_division_changes_nothing(INPUT=table, FORMULA="y ~ .", TYPE="logistic")


def test_a_folder_of_small_large_and_compressed_files_gives_the_model_of_their_concatenation():
    os.mkdir("parts")
    texts = [libsvm_text(count, seed) for seed, count in enumerate([3, 1, 90, 2, 2, 40, 5])]
    for number, text in enumerate(texts):
        write(f"parts/{number}.svm", text.rstrip())
    os.remove("parts/5.svm")
    with gzip.open("parts/5.svm.gz", "wt") as file:
        file.write(texts[5])
    assert "partitions.3" in assert_division_changes_nothing(INPUT="parts", TYPE="logistic")
    assert model() == expected_model(INPUT=write("all.svm", "".join(texts)), TYPE="logistic", SHARD=5)


@pytest.mark.parametrize("line", [2, 201, 399])
def test_a_bad_record_is_named_by_its_line_in_any_section(line):
    rows = ["y,x,colour\n", *table_rows(400)]
    rows[line - 1] = "1,oops,c1\n"
    write("rows.csv", "".join(rows))
    said = train(INPUT="rows.csv", FORMULA="y ~ .", SHARD=5, env=divided(), status=2).stderr
    assert f"rows.csv:{line}: x is a column of numbers" in said


def test_a_last_row_of_totals_is_still_refused():
    write("rows.csv", "".join(["y,x,colour\n", *table_rows(400), "Total,1000,\n"]))
    assert (
        "rows.csv:402: the last row"
        in train(INPUT="rows.csv", FORMULA="y ~ .", SHARD=5, env=divided(), status=2).stderr
    )


@pytest.mark.parametrize(
    ("last_row", "message"), [("1,oops,c1", "3.csv:12: x is a column"), ('1,2,"open', "3.csv:12: .*quote")]
)
def test_a_fault_in_one_of_many_small_files_is_named_by_its_own_file(last_row, message):
    os.mkdir("parts")
    for number in range(6):
        write(f"parts/{number}.csv", "".join(["y,x,colour\n", *table_rows(10), last_row if number == 3 else '0,1,"c"']))
    assert re.search(message, train(INPUT="parts", FORMULA="y ~ .", SHARD=1, status=2).stderr)


def test_small_runs_are_not_divided_and_no_stage_has_more_jobs_than_shards():
    assert section_count(3_000_000, 10, 1) == range_count(1_000_000, 10, 1) == 1
    assert section_count(10**12, 100, 1) == 100 and range_count(10**10, 100, 1) == 64
    assert section_count(10**12, 1, 1) == range_count(10**10, 1, 1) == 1
