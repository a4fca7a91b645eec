"""`train-mp` in shards: on threads, and on ranks that each have their own files."""

import gzip
import os
import random
import re
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

from perceptron import jobs
from perceptron.cli import train as train_tool
from perceptron.core.errors import UserError
from perceptron.graph.jobs import TRAIN
from perceptron.models.files import open_model
from tests.cli.tools import call, keeping_umask, refusal, scores
from tests.linear.optima import Problem
from tests.make.runs import expected_model, model, target, train
from tests.make.workspace.test_division import table_rows
from tests.pretend_ranks import on_ranks
from tests.support import libsvm_text, tagged_text, write


def train_mp(*words, **options):
    return call("train-mp", "--output", "ours", *words, **options)


def with_mpi(inputs, *words):
    """Each rank is given one of the inputs, and {} in a word stands for its number. Returns (ranks, what they said)."""

    def as_rank(ranks):
        own = ["--mpi", "--input", inputs[ranks.number], "--output", "ours", *map(str, words)]
        train_tool._train([word.replace("{}", str(ranks.number)) for word in own], ranks)
        return ranks

    with keeping_umask(), redirect_stderr(StringIO()) as said:
        return on_ranks(len(inputs), as_rank), said.getvalue()


def test_shards_and_dev_give_makes_model():
    made = train(SHARD=3, ITER=8, DEV="dev.txt", PATIENCE=2)
    done = train_mp("--input", "train.txt", "--shard", 3, "--iter", 8, "--dev", "dev.txt", "--patience", 2, "--debug")
    assert model("ours") == model()
    *lines, last = done.stderr.splitlines()
    assert lines == made.stdout.partition("wrote")[0].splitlines()
    assert last.startswith("dev ") and made.stdout.partition("wrote model")[2].startswith(
        last[last.index(", from") :][:14]
    )


def test_a_share_of_a_table_is_held_out_as_make_does_it():
    table = write("table.csv", "y,x,kind\n" + "".join(table_rows(200)))
    train(INPUT=table, TYPE="regression", FORMULA="x ~ .", SHARD=1, DEV="25%")
    train_mp("--input", table, "--type", "regression", "--formula", "x ~ .", "--dev", "25%", "--iter", 2)
    assert model("ours") == model()


def test_a_compressed_pipe_is_split_and_the_model_can_go_to_one():
    words = "--input", "-", "--output", "-", "--shard", 2, "--iter", 2
    assert call("train-mp", *words, stdin=gzip.compress(Path("train.txt").read_bytes())).raw == expected_model()
    assert "standard input:2: 'oops'" in refusal("train-mp", *words, stdin="1 1:1\n0 1:oops\n")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--patience", 2], "--patience needs --dev"),
        (["--dev", "absent.txt"], "absent.txt: no such file"),
        (["--dev", "ours"], "ours: the output would overwrite an input"),
        (["--dev", "0%"], "the percentage in DEV"),
    ],
)
def test_bad_flags(words, message):
    write("ours", tagged_text(3))
    output = "ours" if "ours" in words else "new"
    assert message in refusal("train-mp", "--input", "train.txt", "--output", output, *words)


@pytest.mark.parametrize("kind", ["mp", "logistic"])
def test_ranks_that_all_see_the_same_files_give_makes_model(kind):
    os.mkdir("data")
    for part in range(3):
        write(f"data/{part}.svm", libsvm_text(50, seed=part))
    write("data/dev.svm", libsvm_text(30, seed=9))
    train(INPUT="data", TYPE=kind, SHARD=10, DEV="data/dev.svm")
    with_mpi(["data"] * 3, "--type", kind, "--iter", 2, "--dev", "data/dev.svm")
    assert model("ours") == model()


def by_label(text):
    """Writes a file of each label, and returns their names."""
    lines = text.splitlines(keepends=True)
    return [write(f"only-{label}.svm", "".join(line for line in lines if line[0] == label)) for label in "01"]


@pytest.mark.parametrize(("kind", "within"), [("tron", 1e-6), ("lbfgs", 1e-5), ("logistic", 0.01)])
def test_hosts_with_one_label_each_or_with_nothing_reach_the_minimum_of_all_the_data(kind, within):
    text = libsvm_text(600)
    problem, flags = Problem(text, bias=1), [] if kind == "logistic" else ["--tol", 1e-7]
    _, said = with_mpi(["absent", *by_label(text)], "--type", kind, "--c", 1, "--bias", 1, *flags)
    assert problem.of("ours") == pytest.approx(problem.least_by_liblinear(), rel=within)
    assert said == f"warning: --input has no data on {os.uname().nodename} (rank 0)\n"


def test_a_perceptron_learns_from_hosts_with_one_label_each():
    text, test = libsvm_text(2000), libsvm_text(1000, seed=1)
    train(INPUT=write("all.svm", text), SHARD=10, ITER=10)
    assert "the ranks exchange their records" in with_mpi([*by_label(text), "absent"], "--work", "work{}")[1]
    assert scores(test, "--model", "ours")["accuracy"] > scores(test, "--model", "model")["accuracy"] - 0.02
    assert open_model("ours").examples == 2000


@pytest.mark.parametrize("kind", ["crf", "lbfgs"])
def test_a_tagger_has_the_features_and_labels_of_every_host(kind):
    texts = tagged_text(20), tagged_text(20, seed=1).replace("PP", "ADJP").replace("nn", "noun")
    train(INPUT=write("all.txt", "".join(texts)), TYPE=kind, ITER=3)
    with_mpi([write("0.txt", texts[0]), write("1.txt", texts[1])], "--type", kind, "--iter", 3)
    ours, of_all = open_model("ours"), open_model("model")
    assert (ours.labels, ours.examples) == (of_all.labels, of_all.examples)
    assert len(set(ours.keys) & set(of_all.keys)) > 0.95 * len(of_all.keys)


def test_a_tables_columns_are_typed_by_all_hosts_together():
    write("0.csv", "y,x\n" + "".join(f"{row * 2 + 1},{row}\n" for row in range(50)))
    write("1.csv", "x;y\n" + "".join(f"{row};{row * 2 + 1}\n" for row in range(1000, 1050)))
    with_mpi(["0.csv", "1.csv"], "--type", "tron", "--loss", "squared", "--l2", 0, "--formula", "y ~ x")
    assert float(
        call("predict-mp", "--model", "ours", "--input", write("new.csv", "x\n500\n")).stdout
    ) == pytest.approx(1001)


def test_a_fault_that_the_first_rank_finds_names_the_other_hosts_file():
    rows = [f"{row % 2},{row}\n" for row in range(3000)]
    write("0.csv", "y,x\n" + "".join(rows)), write("1.csv", "y,x\n" + "".join(rows) + "1,old\n")
    with pytest.raises(UserError, match=f"^{os.uname().nodename}:{os.getcwd()}/1.csv:3002: x is a column of numbers"):
        with_mpi(["0.csv", "1.csv"], "--formula", "y ~ x")


@pytest.mark.parametrize("order", [1, -1])
def test_a_column_that_only_some_files_have_is_refused_in_any_order_unless_the_formula_leaves_it_out(order):
    os.mkdir("data")
    texts = "y,a\n0,1\n1,2\n", "y,A,b\n0,1,5\n1,2,6\n"
    names = [write(f"data/{number}.csv", text) for number, text in enumerate(texts[::order])]
    message = "1.csv: has b, which the first file lacks" if order == 1 else "1.csv: has no column b"
    with pytest.raises(UserError, match=message):
        with_mpi(names, "--formula", "y ~ .")
    assert message in refusal("train-mp", "--input", "data", "--formula", "y ~ .", "--output", "ours")
    with_mpi(names, "--formula", "y ~ a")


def test_hosts_in_another_order_say_that_they_start_again():
    inputs = [write(f"{host}.svm", libsvm_text(100, seed=host)) for host in range(3)]
    with_mpi(inputs, "--iter", 2, "--work", "work{}")
    expected = model("ours")
    for old, new in ("work1", "spare"), ("work2", "work1"), ("spare", "work2"):
        os.rename(old, new)
    assert with_mpi(inputs, "--iter", 2, "--work", "work{}")[1].startswith("starting again: of the 2 rounds")
    assert model("ours") == expected


def test_arrays_on_two_hosts_give_the_components_of_both():
    rows = np.random.default_rng(0).normal(size=(80, 3)) * [3, 1, 0.3]
    np.save("0.npy", rows[:30]), np.save("1.npy", rows[30:]), np.save("all.npy", rows)
    train(INPUT="all.npy", TYPE="pca")
    with_mpi(["0.npy", "1.npy"], "--type", "pca")
    ours, of_all = (call("predict-mp", "--model", name, "--input", "all.npy").stdout for name in ("ours", "model"))
    assert np.loadtxt(StringIO(ours), skiprows=1) == pytest.approx(np.loadtxt(StringIO(of_all), skiprows=1), abs=1e-4)


@pytest.mark.parametrize(("kind", "labels"), [("mp", ["01", "01"]), ("logistic", ["00", "11"])])
def test_no_record_leaves_the_ranks_that_see_its_file(kind, labels):
    rng = random.Random(0)
    rows = [[f"{own[row % 2]} | w{rng.random()} w{rng.randrange(9)}\n" for row in range(99)] for own in labels]
    names = [write(f"{host}.vw", "".join(own)) for host, own in enumerate(rows)]
    ranks, _ = with_mpi([names[0], names[0], names[1]], "--type", kind, "--iter", 2)
    seen = [
        [any(row.encode() in bytes(each) for each in rank.received for row in own) for own in rows] for rank in ranks
    ]
    assert seen == [[False, False], [True, False], [False, False]]
    with pytest.raises(UserError, match="would take records off their hosts"):
        with_mpi(names, "--dev", "10%")


@pytest.mark.parametrize("kind", ["logistic", "tron"])
def test_ranks_resume_from_their_own_folders(kind, monkeypatch):
    inputs = [write(f"{host}.svm", libsvm_text(100, seed=host)) for host in range(3)]
    words = "--type", kind, "--c", 100, "--debug"
    _, undisturbed = with_mpi(inputs, *words, "--iter", 5)
    expected = model("ours")
    with_mpi(inputs, *words, "--iter", 3, "--work", "work{}")
    with patch.object(jobs, "do", wraps=jobs.do) as done:
        _, said = with_mpi(inputs, *words, "--iter", 5, "--work", "work{}")
    assert "going on from round 3\n" in said and said.replace("going on from round 3\n", "") == undisturbed
    assert re.match(r"train-mp --mpi .*\n  finished: ", target("status", WORK="work0").stdout)
    assert model("ours") == expected
    assert {call.args[1].round for call in done.call_args_list if call.args[1].stage is TRAIN} <= {4, 5}
    assert "start" not in {call.args[1].stage.name for call in done.call_args_list}
    assert {path.name.split(".")[1] for path in Path().glob("work?/train-*/state.*")} == {"5"}
    for host in range(3):
        target("clean", WORK=f"work{host}")
    assert not list(Path().glob("work?"))


def test_other_data_on_one_host_starts_anew():
    inputs = [write(f"{host}.svm", libsvm_text(100, seed=host)) for host in range(2)]
    with_mpi(inputs, "--iter", 2, "--work", "work{}")
    write("1.svm", libsvm_text(100, seed=7))
    with_mpi(inputs, "--iter", 2)
    expected = model("ours")
    with_mpi(inputs, "--iter", 2, "--work", "work{}")
    assert model("ours") == expected


def test_a_model_is_as_private_as_the_data_of_any_host():
    inputs = [write(f"{host}.svm", libsvm_text(20, seed=host)) for host in range(2)]
    os.chmod(inputs[1], 0o600)
    with_mpi(inputs, "--iter", 1)
    assert os.stat("ours").st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("inputs", "words", "message"),
    [
        (["-", "-"], [], "--mpi needs files, and not a pipe"),
        (["absent", "absent*"], [], "no rank finds any data there"),
        (["train.txt"] * 2, ["--dev", "absent"], "--dev absent: no such file"),
        (["train.txt"] * 2, ["--type", "forest"], "--mpi does not apply to TYPE=forest"),
        (["train.txt"] * 2, ["--lexicon", "absent"], "absent: no such file"),
    ],
)
def test_refusals(inputs, words, message):
    with pytest.raises(UserError, match=message):
        with_mpi(inputs, *words)
