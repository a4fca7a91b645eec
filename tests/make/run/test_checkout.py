"""Odd paths, dry runs and old makes."""

import os
import re
import runpy
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from perceptron.registry import ENTRIES
from tests.make.runs import SMALL, contents, expected_model, launcher, model, train, train_by_make
from tests.support import ENVIRONMENT, ROOT, make, run, write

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


@pytest.mark.parametrize("corpora", ["", ODD])
def test_the_recipes_for_development_are_valid_shell(corpora):
    targets = re.search(r"(?m)^\.PHONY: (.*)", (ROOT / "mk" / "development.mk").read_text())[1].split()
    recipes = make("-n", *targets, CORPORA=corpora.replace("$", "")).stdout
    assert "auditwheel" in recipes
    run("sh", "-n", write("recipes.sh", recipes))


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


def compiled(checkout):
    return {str(path.relative_to(checkout)) for path in (checkout / "perceptron").rglob("*.so")}


def test_a_tagger_needs_only_the_first_kernels_and_any_other_is_compiled_on_first_use():
    """The compiler is a script that brings back the kernels that this checkout has."""
    checkout, first = clone("fresh"), set(runpy.run_path(str(ROOT / "mk" / "bootstrap.py"))["first_kernels"]())
    borrow_venv(checkout)
    later = [
        path for path in compiled(checkout) if f"{path.partition('.')[0]}.pyx" not in first and "_runtime" not in path
    ]
    for path in later:
        (checkout / path).unlink()
    (checkout / "mk" / "bootstrap.py").write_text(
        f"import shutil, sys\nfor path in {later} * ('kernels' in sys.argv):\n"
        f"    shutil.copy({str(ROOT)!r} + '/' + path, {str(checkout)!r} + '/' + path)"
    )
    command = "make", "-f", checkout / "Makefile", *small_words(), "DEV=dev.txt", "TEST=dev.txt"
    run(*command)
    assert len(compiled(checkout)) == len(first) + 1
    write("rows.csv", "y,x\na,1\nb,2\n")
    run(
        checkout / "bin" / "train-mp",
        "--type",
        "forest",
        "--input",
        "rows.csv",
        "--formula",
        "y ~ x",
        "--output",
        "forest",
    )
    assert len(compiled(checkout)) == len(first) + 1 + len(later)
    before = contents("work")
    run(*command)
    assert contents("work").keys() == before.keys()


def test_it_trains_without_what_macos_lacks():
    checkout = clone("mac")
    borrow_venv(checkout)
    (packages,) = checkout.glob(".venv/lib/python*/site-packages")
    (packages / "mac.pth").write_text(
        f"import runpy; runpy.run_path({str(ROOT / 'tests' / 'make' / 'like_macos.py')!r})"
    )
    os.symlink(shutil.which("make"), "gmake")
    without_linux = ENVIRONMENT | {"PATH": f"{os.getcwd()}:{os.environ['PATH']}"}
    run("make", "-f", checkout / "Makefile", *small_words(), env=without_linux)
    assert model() == expected_model()
