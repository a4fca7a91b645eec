"""Odd paths, dry runs and old makes."""

import os
import re
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from perceptron.registry import ENTRIES
from tests.make.runs import SMALL, contents, expected_model, launcher, model, train, train_by_make
from tests.support import ROOT, make, run

ODD = """it's "a" $HOME $(shell false) `b` #1 100%; 学習 ş"""


def clone(folder):
    for name in "mk", "bin", "perceptron", "data":
        shutil.copytree(ROOT / name, Path(folder, name), ignore=shutil.ignore_patterns("corpora"))
    for name in "Makefile", "setup.py", "pyproject.toml", "constraints.txt":
        shutil.copy(ROOT / name, folder)
    return Path(folder).resolve()


def borrow_venv(checkout):
    """A .venv that is set up, with this one's packages."""
    venv = checkout / ".venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    (packages,) = venv.glob("lib/python*/site-packages")
    (packages / "perceptron.pth").write_text(f"../../../..\n{sysconfig.get_path('purelib')}\n")
    for stamp in ROOT.glob(".venv/*.stamp"):
        shutil.copy(stamp, venv)


def small_words():
    return [f"{name}={value}" for name, value in SMALL.items()]


def test_paths_stay_text():
    os.mkdir(ODD)
    for name in "train.txt", "dev.txt":
        shutil.copy(name, ODD)
    paths = {"INPUT": "train.txt", "DEV": "dev.txt", "OUTPUT": "model", "WORK": "work"}
    train_by_make(ITER=1, **{variable: f"{ODD}/{name}" for variable, name in paths.items()})
    assert model(f"{ODD}/model") == expected_model(ITER=1)
    make("clean", WORK=f"{ODD}/work")
    assert sorted(os.listdir(ODD)) == ["dev.txt", "model", "train.txt"]


@pytest.mark.parametrize("from_inside", [True, False])
def test_the_checkout_may_have_an_odd_name(from_inside):
    # Make 4.2 expands the name of a makefile as it adds it to MAKEFILE_LIST.
    expands_names = not from_inside and " 4.2" in run("make", "--version").stdout
    checkout = clone(ODD.replace("$", "") if expands_names else ODD)
    borrow_venv(checkout)
    expected = expected_model()
    if from_inside:
        shutil.copy("train.txt", checkout)
        os.chdir(checkout)
    command = ["make"] if from_inside else ["make", "-f", checkout / "Makefile"]
    run(*command, *small_words())
    assert model() == expected
    assert "PATIENCE" in run(*command, "help").stdout


def test_the_rules_work_without_the_checkouts_makefile():
    """As `perceptron make` runs them after pip install."""
    run(sys.executable, "-m", "perceptron", "make", *small_words())
    assert model() == expected_model()
    assert "finished: 2 of 2" in run(sys.executable, "-m", "perceptron", "make", "status").stdout


def test_a_dry_run_prints_the_jobs_that_are_left_and_writes_nothing():
    before = contents()
    assert train_by_make("-n").stdout.count("run-job train --plan") == 4
    assert contents() == before
    train("-j1", RUN=launcher(**{"change.2.2": "exit 1"}), status=2)
    before = contents()
    assert train_by_make("-n").stdout.count("run-job train --plan") == 1
    assert "do not apply" in train_by_make("-t", status=2).stderr
    assert contents() == before


def test_a_dry_run_in_a_fresh_clone_writes_nothing():
    checkout = clone("fresh clone")
    before = contents()
    assert run("make", "-n", "SHARD=3", "ITER=2", cwd=checkout).stdout.count("run-job train --plan") == 6
    assert contents() == before


def assert_lists_every_type(help_text):
    listed = re.findall(r"(?m)^  (\S+) +(.*)", help_text.partition("TYPE is one of:")[2])
    assert {(entry.name, entry.summary) for entry in ENTRIES} <= set(listed)


def test_help_lists_every_type():
    assert_lists_every_type(make("help", PYTHON="false").stdout)  # once it is set up, a checkout uses its own Python
    assert_lists_every_type(run(sys.executable, "-m", "perceptron", "make", "help").stdout)


def test_help_lists_every_type_before_set_up_and_writes_nothing():
    checkout = clone("fresh clone")
    for kernel in checkout.rglob("*.so"):
        kernel.unlink()
    before = contents()
    without_packages = f"{shlex.quote(sys.executable)} -S"
    assert_lists_every_type(run("make", "-f", checkout / "Makefile", "help", f"PYTHON={without_packages}").stdout)
    assert contents() == before


@pytest.mark.parametrize("version", ["3.81", "4.1", "4.2"])
def test_an_old_make_is_told_what_to_install(version):
    assert "4.2.1 or later is needed" in make(MAKE_VERSION=version, status=2).stderr
