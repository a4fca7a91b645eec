"""The manual's commands, typed as it shows them, print what it shows. `...` stands for anything."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ENVIRONMENT, ROOT, make_command, run, write

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture
def shell():
    """As if in the checkout, but with a WORK and outputs of its own."""
    for corpus in "turkish", "flights":
        if subprocess.run(make_command(f"data-{corpus}"), env=ENVIRONMENT, capture_output=True).returncode:
            pytest.skip(f"the {corpus} corpus could not be had from PyPI")
    for name in "bin", "data":
        Path(name).symlink_to(ROOT / name)
    programs = {"path/make": [shutil.which("make"), *make_command()[1:]], ".venv/bin/python": [sys.executable]}
    for path, command in programs.items():
        os.makedirs(os.path.dirname(path))
        os.chmod(write(path, f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'), 0o755)
    environment = ENVIRONMENT | {"PATH": f"{os.path.abspath('path')}:{ENVIRONMENT['PATH']}"}
    return lambda command: run("bash", "-o", "pipefail", "-c", command, env=environment).stdout


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_commands(shell, page):
    steps = [
        step.partition("\n") for block in blocks(page, "console") for step in re.split(r"^\$ ", block, flags=re.M)[1:]
    ]
    assert steps
    for command, _, shown in steps:
        pattern = re.escape(shown).replace(re.escape("...\n"), ".*").replace(re.escape("..."), ".*")
        printed = shell(command)
        assert re.fullmatch(pattern, printed, re.DOTALL), f"$ {command}\n{printed}"


def test_the_python_example():
    (example,) = blocks("docs/python.md", "python")
    run(sys.executable, "-c", example)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!https:)([^)]+)\)", page.read_text())):
        linked = page.parent / target if target else page
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
        assert anchor in ["", *(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)]
