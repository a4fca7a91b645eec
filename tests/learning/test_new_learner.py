"""Adding a learner takes what docs/architecture.md says: a folder, and a line in the registry."""

import shutil
from pathlib import Path

import pytest

from tests.make.run.test_checkout import borrow_venv, clone
from tests.support import ROOT, run, write

REGISTRY_LINE = 'Entry("frequency", "the share of each label", "frequency.learner.Frequency"),'


@pytest.mark.long
def test_a_folder_and_a_line_make_a_learner_that_works_everywhere():
    assert REGISTRY_LINE in (ROOT / "docs/architecture.md").read_text()
    checkout = clone("checkout")
    borrow_venv(checkout)
    shutil.copytree(Path(__file__).with_name("frequency"), checkout / "perceptron/learners/frequency")
    registry = checkout / "perceptron/registry.py"
    registry.write_text(registry.read_text().replace("ENTRIES = [\n", f"ENTRIES = [\n    {REGISTRY_LINE}\n"))

    def make(*words):
        return run("make", "-f", checkout / "Makefile", *words).stdout

    def tool(name, *words, **options):
        return run(checkout / "bin" / name, *words, **options)

    write("rows.svm", "a 1:1\n" * 5 + "b 2:1\n")
    printed = make("TYPE=frequency", "INPUT=rows.svm", "DEV=rows.svm", "SHARD=2", "OPTS=--smoothing 1")
    assert "round 1/1  commonest label 75.00%  dev log-loss 0.4708" in printed
    assert "the share of each label" in make("help")
    assert "finished: 1 of 1" in make("status")
    make("report")
    assert "--smoothing" in Path("report.html").read_text()

    tool("train-mp", "--type=frequency", "--smoothing=1", "--input=rows.svm", "--output=alone")
    assert Path("alone").read_bytes() == Path("output.frequency").read_bytes()
    assert tool("dump-mp", "--model=alone").stdout == "(any)\ta\t0.75\n(any)\tb\t0.25\n"
    assert tool("predict-mp", "--model=alone", "--input=-", stdin="2:1\n").stdout == "a\n"
    assert "accuracy:  83.33%" in tool("eval-mp", "--model=alone", "--input=rows.svm").stdout
    assert "cannot be mixed" in tool("merge-mp", "alone", "alone", "--output=mixed", status=2).stderr
