"""Data and settings that would teach a model nothing, or the wrong thing, are read rightly or refused."""

import json
from pathlib import Path

import pytest

from tests.cli.tools import call, predict, refusal, scores, train
from tests.make.runs import make
from tests.support import write


def line(**lists):
    return json.dumps(lists) + "\n"


def refused(text, *flags):
    return refusal("train-mp", "--input", write("input", text), "--output", "new", *flags)


def test_the_usual_keys_of_json_stand_for_each_other():
    first = train(line(tokens=["a"], labels=["A"]), model="first")
    new = line(words=["b", "a"], tags=["B", "A"])
    assert scores(new, "--model", train(new * 5, "--init", first))["accuracy"] == 1
    assert json.loads(predict(first, line(tokens=["a"], tags=["news", "sport"])))["predicted"] == ["A"]


def test_labels_under_another_key_must_be_named():
    first, new = train(line(tokens=["a"], labels=["A"]), model="first"), line(tokens=["b"], ner=["B"]) * 5
    assert "input:1: has no list named labels, but has ner" in refused(new, "--init", first)
    assert scores(new, "--model", train(new, "--init", first, "--label", "ner"))["accuracy"] == 1


def test_a_list_that_training_had_beside_the_labels_never_stands_for_them():
    text = line(tokens=["a"], tags=["NOUN"], ner_tags=["O"]) + line(tokens=["b"], tags=["VERB"])
    assert json.loads(predict(train(text, "--label", "ner_tags"), line(tokens=["b"])))["predicted"] == ["O"]


@pytest.mark.parametrize("label", ["head", "DEPS"])
def test_a_tagger_is_no_parser(label):
    assert "dependency parser" in refused("1\ta\t_\tX\t_\t_\t0\troot\t0:root\t_\n", "--label", label)


ADS = "1 |user a |ad b\n-1 |user c |page d\n"


@pytest.mark.parametrize(("crosses", "unmatched"), [("xy", "xy"), ("ua,ux", "ux"), ("ap", "ap"), ("x:", ":x")])
def test_a_cross_that_makes_no_feature_is_refused(crosses, unmatched):
    assert f"--cross {unmatched} crosses nothing" in refused(ADS, "--cross", crosses)


def test_crosses_may_overlap_and_new_rows_may_lack_them():
    first = train(ADS, "--cross", "ua,u:,pp", model="first")
    call("train-mp", "--init", first, "--input", write("input", "1 |other a\n"), "--output", "new")


def test_a_shard_of_a_split_may_lack_a_cross():
    write("shard.2", ADS)
    done = call("train-mp", "--input", write("shard.1", "1 |user a\n-1 |user b\n"), "--cross", "ua", "--output", "new")
    assert "warning: in the shard shard.1, --cross au" in done.stderr


@pytest.mark.parametrize(
    ("variables", "message"), [({"OPTS": "--cross xy"}, "crosses nothing"), ({"MIN_COUNT": 9}, "no feature is seen")]
)
def test_make_refuses_them_too(variables, message):
    assert message in make(INPUT=write("ads.vw", ADS), SHARD=2, OUTPUT="new", **variables, status=2).stderr
    assert not Path("new").exists()


@pytest.mark.parametrize("type", ["crf", "lbfgs"])
def test_a_crf_takes_its_bias_from_the_templates(type):
    assert "--bias" in refused("a X\nb Y\n", "--type", type, "--bias", 2)
