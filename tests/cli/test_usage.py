"""What all six tools promise: flags, help, standard streams, and refusals that lose nothing."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.cli.tools import call, predict, refusal, train
from tests.support import ROOT, libsvm_text, tagged_text, tool, write

WORKING = {
    "split-train": "--input model.txt --shard 2 --prefix out",
    "train-mp": "--input model.txt --iter 2 --output out",
    "merge-mp": "--mix uniform --output out model model",
    "predict-mp": "--model model --input model.txt",
    "eval-mp": "--model model --input model.txt",
    "dump-mp": "--model model --top 3",
}


@pytest.fixture
def model():
    return train(libsvm_text(50))


def result_of(name, words):
    printed = call(name, *words).raw
    written = {path.name: path.read_bytes() for path in Path().glob("out*")}
    for path in written:
        os.remove(path)
    return printed or written


@pytest.mark.parametrize("name", WORKING)
def test_both_spellings_of_a_flag_agree(name, model):
    joined = re.sub(r"(--\w+) ", r"\1=", WORKING[name])
    assert result_of(name, WORKING[name].split()) == result_of(name, joined.split()) != {}


@pytest.mark.parametrize("name", WORKING)
def test_flags_cannot_be_abbreviated(name, model):
    words = WORKING[name].split()
    for position in (position for position, word in enumerate(words) if word.startswith("--")):
        assert "--help" in refusal(name, *words[:position], words[position][:-1], *words[position + 1 :])


@pytest.mark.parametrize("name", WORKING)
def test_help_has_an_example_made_of_real_flags(name, capsys):
    call(name, "--help")
    usage, example = capsys.readouterr().out.split("example:")
    first, *words = shlex.split(example)
    assert first == name
    assert all(word in usage for word in words if word.startswith("--"))


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("split-train", "required: --input, --prefix"),
        ("split-train --input model.txt --prefix kept --shard 0", "--shard=0: expected a whole number"),
        ("split-train --input model.txt --prefix kept --shard -1", "--shard=-1: expected a whole number"),
        ("split-train --input empty --prefix kept", "empty: is empty"),
        ("split-train --input latin --prefix kept", "latin:2: bytes that do not decode"),
        ("split-train --input kept.1 --prefix kept", "would overwrite an input"),
        ("train-mp --input missing --output kept.1", "missing: no such file"),
        ("train-mp --input empty --output kept.1", "empty: is empty"),
        ("train-mp --input bad --output kept.1", "bad:2: "),
        ("train-mp --input model.txt --input bad --output kept.1", "--input is given twice"),
        ("train-mp --input model.txt --output kept.1 --iter x", "--iter=x"),
        ("train-mp --input model.txt --output kept.1 --type logistik", "did you mean logistic"),
        ("train-mp --input model.txt --output kept.1 --bio", "--bio needs sequences"),
        ("train-mp --input model.txt --output kept.1 --class-weight 7=2", "names 7, but the labels are 0, 1"),
        ("train-mp --input model.txt --output kept.1 --init model --type logistic", "cannot continue"),
        ("train-mp --input model.txt --output model.txt", "would overwrite an input"),
        ("train-mp --input model.txt --output .", "not a folder"),
        ("train-mp --input tagged --output template --template template", "would overwrite an input"),
        ("train-mp --input tagged --output kept.1 --type logistic", "takes rows"),
        ("merge-mp --output kept.1", "name the models"),
        ("merge-mp --output kept.1 model missing", "missing: No such file"),
        ("merge-mp --output kept.1 model cut", "cut: damaged"),
        ("merge-mp --output kept.1 --dir . --prefix none", "starts with none"),
        ("merge-mp --output kept.1 model model --weights 1", "needs 2 numbers"),
        ("merge-mp --output kept.1 model model --weights 0,0", "not all 0"),
        ("merge-mp --output kept.1 model model --weights -1,2", "expected a number from 0"),
        ("merge-mp --output kept.1 - -", "only one file can be -"),
        ("predict-mp --model model --input bad --output latin", "bad:2: "),
        ("predict-mp --model model --input bad --scores", "bad:2: "),
        ("predict-mp --model model --input model.txt --output model", "would overwrite an input"),
        ("predict-mp --model model --input model.txt --format vw", "reads libsvm, not vw"),
        ("predict-mp --model model --input model.txt --bio", "--bio needs a model of sequences"),
        ("predict-mp --model model.txt --input model.txt", "not a file that perceptron wrote"),
        ("predict-mp --model - --input -", "only one file can be -"),
        ("eval-mp --model model --input empty", "no labelled examples"),
        ("eval-mp --input tagged --bio", "needs --model"),
        ("dump-mp --model cut", "cut: damaged"),
        ("dump-mp --model model --top 0", "--top=0"),
    ],
)
def test_bad_usage_gets_one_message_and_changes_nothing(command, cause, model):
    files = {"empty": "", "bad": "1 1:1\n0 1:nan\n", "latin": b"a X\n\xe9 Y\n"}
    files |= {"cut": Path(model).read_bytes()[:-9], "tagged": tagged_text(3), "template": "U:%x[0,0]\n"}
    files["kept.1"] = "1 1:1\n" if "--input kept.1" in command else Path(model).read_bytes()
    for name, content in files.items():
        write(name, content)
    assert cause in refusal(*command.split())


def test_a_model_and_the_input_cannot_share_standard_input(model):
    words = "--init", "-", "--input", "-", "--output", "new"
    assert "only one file can be -" in refusal("train-mp", *words, stdin=Path(model).read_bytes())


def test_the_tools_form_pipelines_with_nothing_activated():
    text = tagged_text(40)
    expected = call("eval-mp", "--model", train(text), "--input", "model.txt").stdout.partition("log-loss")[0]
    script = """set -e -o pipefail
        cat model.txt | split-train --input - --shard 1 --prefix shard
        gzip < shard.1 | train-mp --input - --output - | merge-mp - --output - |
            predict-mp --model - --input model.txt | eval-mp --input -"""
    path = f"{ROOT / 'bin'}:{os.defpath}"
    done = subprocess.run(["bash", "-c", script], env={"PATH": path}, capture_output=True, text=True)
    assert (done.returncode, done.stderr, done.stdout) == (0, "", expected)


def test_a_closed_pipe_ends_a_tool_quietly(model):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([ROOT / "bin/dump-mp", "--model", model], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_gets_one_message(model):
    with open("/dev/full", "w") as full:
        command = [ROOT / "bin/eval-mp", *WORKING["eval-mp"].split()]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)


def test_results_are_utf_8_in_any_locale():
    write("tagged", predict(train("猫 名詞\n走る 動詞\n"), "猫 名詞\n"))
    plain = {"PATH": os.defpath, "LC_ALL": "C"}
    assert "名詞: precision: 100.00%" in tool("eval-mp", "--input", "tagged", env=plain).stdout
