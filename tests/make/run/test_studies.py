"""DEV=10%, FOLDS and SWEEP, against separate runs on files that the test cuts itself."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from perceptron.data.formats.splitting import shards_of
from perceptron.data.io.shares import Share
from perceptron.models.files import open_model
from tests.cli.tools import scores
from tests.make.runs import HOLD, divided, in_work, launched, launcher, model, target, train, train_by_make
from tests.support import ENVIRONMENT, libsvm_text, make_command, write

ROWS = {"INPUT": "rows.svm", "TYPE": "logistic"}


@pytest.fixture(autouse=True)
def rows(in_own_folder):
    write("rows.svm", libsvm_text(200))


def runs(**variables):
    return json.loads(target("status", SHOW="json", **variables).stdout)


def lines_where(mask):
    return "".join(np.array(Path("rows.svm").read_text().splitlines(keepends=True))[mask])


def table_in(output):
    lines = output.splitlines()
    first = next(number for number, line in enumerate(lines) if line.endswith("round"))
    return [line.split() for line in lines[first + 1 :] if line[:1].isdigit()]


@pytest.mark.parametrize("percent", [1, 10, 15, 50, 99])
def test_a_share_is_exact_and_wherever_the_input_is_cut(percent):
    share = Share(percent=percent, shard_count=2)
    whole = np.asarray(shards_of(3000, 0, 5, 7, share))
    assert (whole >= 3).sum() == 30 * percent
    assert list(whole[1234:]) == list(shards_of(3000 - 1234, 1234, 5, 7, share))


@pytest.mark.parametrize("kind", ["mp", "logistic", "regression", "tron", "lbfgs", "forest"])
def test_a_share_is_scored_and_never_trained_on(kind):
    done = train(INPUT="rows.svm", TYPE=kind, DEV="15%", SHARD=3)
    assert done.stdout.startswith("170 rows") and "3 shards" in done.stdout
    held_out = np.asarray(shards_of(200, 0, 4, 0, Share(percent=15, shard_count=1))) == 3
    expected, (found,) = scores(lines_where(held_out), "--model", "model"), runs()
    assert found["dev"] == pytest.approx({name: expected[name] for name in found["dev"]})


def test_a_divided_split_holds_out_the_same_share():
    train(**ROWS, DEV="30%", SHARD=4)
    train(**ROWS, DEV="30%", SHARD=4, OUTPUT="divided", env=divided(1e-5))
    assert model() == model("divided")


def test_folds_give_the_scores_of_separate_runs():
    exact = {"TYPE": "tron", "OPTS": "--tol 1e-7", "SHARD": 6}
    done = train(INPUT="rows.svm", FOLDS=3, **exact)
    separate = []
    for fold in range(3):
        is_held_out = np.asarray(shards_of(200, 0, 6, 0)) % 3 == fold
        files = {
            "INPUT": write("rest.svm", lines_where(~is_held_out)),
            "TEST": write("fold.svm", lines_where(is_held_out)),
        }
        train(**files, **exact, WORK=f"separate{fold}", OUTPUT="other")
        separate.append(runs(WORK=f"separate{fold}")[0]["test"]["log_loss"])
    ((mean, spread, *_),) = table_in(done.stdout)
    assert (mean, spread) == (f"{np.mean(separate):.4f}", f"{np.std(separate, ddof=1):.4f}")
    train(INPUT="rows.svm", **exact, OUTPUT="plain")
    assert model() == model("plain")


def test_a_weighted_label_may_be_missing_from_a_fold():
    write("rows.svm", libsvm_text(200) + "7 1:1\n")
    train(**ROWS, FOLDS=2, OPTS="--class-weight 7=5")
    assert "7" in open_model("model").labels


def test_held_out_rows_reach_neither_scaling_nor_counts():
    is_held_out = np.asarray(shards_of(100, 0, 3, 0, Share(percent=20, shard_count=1))) == 2
    rows = (f"{n % 2},{1e6 if out else n % 2},{'new' if out else 'old'}\n" for n, out in enumerate(is_held_out))
    train(INPUT=write("rows.csv", "y,x,kind\n" + "".join(rows)), FORMULA="y ~ .", TYPE="tron", DEV="20%", SHARD=2)
    trained = open_model("model")
    assert (
        max(trained.input.scaling[0]) < 1 and b"kind=old" in bytes(trained.names) and b"new" not in bytes(trained.names)
    )


def test_a_sweep_writes_the_model_of_its_best_run():
    variables = ROWS | {"DEV": write("dev.svm", libsvm_text(200, 1))}
    done = train(**variables, SWEEP="c=0.001,1,0.03 l1=0,9", TEST="dev.svm")
    table = table_in(done.stdout)
    assert len(table) == 6 and table == sorted(table, key=lambda row: float(row[2]))
    assert "the best c, 1, is the highest that SWEEP tried" in done.stderr
    for c, l1, loss, *_ in table[::-5]:
        alone = train(**variables, OPTS=f"--c {c} --l1 {l1}", WORK="alone", OUTPUT="expected")
        assert f"dev log-loss {loss}" in alone.stdout
    assert model() == model("expected")
    assert table == table_in(target("status").stdout.replace("\n  ", "\n"))[:6]
    assert len(target("status", SHOW="table").stdout.splitlines()) == 2
    target("report")
    assert "Runs compared" in Path("report.html").read_text()
    target("clean", SWEEP="c=0.001,1,0.03 l1=0,9")
    assert not in_work("train-*")


def test_text_is_parsed_once_and_a_new_value_runs_alone():
    variables = ROWS | {"FOLDS": 2, "RUN": launcher()}
    train(**variables, SWEEP="c=1,0.1")
    assert sorted(job for job in launched() if job.startswith(("partitions", "shard"))) == [
        "partitions",
        "shard.1",
        "shard.2",
    ]
    train(**variables | {"RUN": launcher()}, SWEEP="c=1,0.1,0.001")
    assert sorted(job for job in launched() if job.startswith("change")) == ["change.1.1"] * 2 + ["change.2.1"] * 2
    train(**variables | {"RUN": launcher()}, SWEEP="c=1,0.1,0.001")
    assert launched() == []


@pytest.mark.long
def test_all_runs_share_one_limit_on_jobs():
    script = 'echo 1 >>ledger; "$@"; status=$?; echo -1 >>ledger; exit $status'
    train("-j3", **ROWS, SHARD=4, DEV="20%", SWEEP="c=1,2,3,4", RUN=f"/bin/sh {write('count.sh', script)}")
    assert np.cumsum(np.array(launched(), int)).max() == 3


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.long
def test_a_stopped_study_resumes_to_the_same_model(stop):
    variables = {"INPUT": "train.txt", "SHARD": 2, "ITER": 2, "FOLDS": 2, "SWEEP": "bio=true,false"}
    command = make_command("-j2", **variables, OUTPUT="model", RUN=launcher(**{"change.2.1": HOLD}))
    with subprocess.Popen(command, env=ENVIRONMENT, start_new_session=True, stderr=subprocess.PIPE) as going:
        while not os.path.exists("held") and going.poll() is None:
            time.sleep(0.02)
        os.killpg(going.pid, stop)
        assert b"Traceback" not in going.stderr.read()
    assert "(trying --bio true, fold" in target("status").stdout
    again, fresh = train(**variables), train(**variables, WORK="fresh", OUTPUT="expected")
    assert (table_in(again.stdout), model()) == (table_in(fresh.stdout), model("expected"))


def test_a_trial_that_fails_stops_the_study_with_its_message():
    done = train("-j2", **ROWS, DEV="20%", SWEEP="class-weight=1=2,7=2", status=2)
    assert "--class-weight names 7" in done.stderr and not os.path.exists("model")


@pytest.mark.parametrize(("kind", "figure"), [("logistic", "log-loss"), ("mp", "accuracy"), ("regression", "RMSE")])
def test_a_model_that_learned_noise_is_told(kind, figure):
    rng = np.random.default_rng(0)
    write("noise.svm", "".join(f"{int(rng.random() < 0.3)} {rng.integers(99)}:1\n" for _ in range(300)))
    flags = "" if kind == "mp" else "--c 100"
    assert f"no better than a constant: {figure}" in train(INPUT="noise.svm", TYPE=kind, FOLDS=2, OPTS=flags).stderr
    assert "on TEST, the model is no" in train(INPUT="noise.svm", TYPE=kind, TEST="rows.svm").stderr
    assert train(INPUT="rows.svm", TYPE=kind, DEV="30%").stderr == ""


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"DEV": "100%"}, "from 1 to 99"),
        ({"DEV": "2.5%"}, "whole number"),
        ({"FOLDS": 1}, "from 2 to 100"),
        ({"FOLDS": 2, "DEV": "10%"}, "give only one"),
        ({"SWEEP": "c=1,2"}, "needs held-out data"),
        ({"FOLDS": 2, "SWEEP": "cc=1"}, "did you mean --c"),
        ({"FOLDS": 2, "SWEEP": "c=1,,2"}, "values between commas"),
        ({"FOLDS": 2, "SWEEP": "c=1,x"}, "SWEEP: c=x: expected a number"),
        ({"FOLDS": 2, "SWEEP": "c=1", "OPTS": "--c 2"}, "in both"),
        ({"FOLDS": 2, "TYPE": "kmeans", "SWEEP": "scale=true,false"}, "units of the score"),
        ({"FOLDS": 100, "SWEEP": "c=1,2,3,4 l1=0,1,2"}, "1,200 runs"),
    ],
)
def test_a_bad_study_is_refused_before_it_starts(variables, message):
    assert message in train(**ROWS | variables, status=2).stderr
    assert not os.path.exists("work")


def test_a_dry_run_lists_the_jobs_of_the_trials():
    assert train_by_make("-n", **ROWS, DEV="20%", SWEEP="c=1,2").stdout.count("/change.2.1") == 2
    assert not os.path.exists("work")
