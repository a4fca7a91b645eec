"""mypy checks the fields of the central types, so a misspelt one is an error before anything runs."""

import re
import subprocess
import sys

import pytest

from tests.support import ROOT, write

# Each type's module, and one of its fields.
FIELDS = {
    "Shard": ("data.shard", "offsets"),
    "Schema": ("data.schema", "label_counts"),
    "TableSpec": ("data.specs", "terms"),
    "State": ("learning.learner", "finished"),
    "PerceptronState": ("learners.perceptron.learner", "averaging"),
    "SvrgChange": ("learners.logistic.state", "sums"),
    "Model": ("models.model", "labels"),
    "Weights": ("linear.weights", "cells"),
    "Plan": ("workspace.plan", "round_limit"),
    "Scores": ("evaluation.scores", "by_label"),
}


def program(spelling):
    lines = ["from perceptron.core.records import replace"]
    for name, (module, field) in FIELDS.items():
        lines.append(f"from perceptron.{module} import {name}")
        lines.append(f"def use_{name}(value: {name}) -> None:")
        lines.append(f"    print(value.{spelling(field)})")
        lines.append(f"    replace(value, {spelling(field)}=value.{field})")
    return "\n".join(lines) + "\n"


@pytest.mark.long
def test_reading_or_replacing_a_misspelt_field_is_an_error(tmp_path):
    pytest.importorskip("mypy", reason="`make lint` installs mypy")
    right = write(tmp_path / "right.py", program(str))
    wrong = write(tmp_path / "wrong.py", program(lambda field: field + "x"))
    report = subprocess.run([sys.executable, "-m", "mypy", right, wrong], cwd=ROOT, capture_output=True, text=True)
    errors = re.findall(r"(\w+)\.py:\d+: error: .*\[([\w-]+)\]$", report.stdout, re.MULTILINE)
    assert errors == [("wrong", "attr-defined"), ("wrong", "call-arg")] * len(FIELDS), report.stdout
