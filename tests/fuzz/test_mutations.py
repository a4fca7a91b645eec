"""Every fuzz target on its seeds, on seeded mutations of them, and on the inputs that once broke it.

For a longer search, set MUTATIONS to the number for each target: `MUTATIONS=5000 .venv/bin/pytest tests/fuzz`.
"""

import faulthandler
import os
import random
import sys
from pathlib import Path

import pytest

from tests.fuzz.contract import put
from tests.fuzz.model_file import header_and_data, header_text, sealed, take_apart
from tests.fuzz.mutations import mutated
from tests.fuzz.targets import MODELS, TARGETS, use_model

# To keep a finding of `make fuzz`, copy its file to found/TARGET/, under a name that says what it is.
FOUND = sorted(Path(__file__).parent.glob("found/*/*"))
HANG_SECONDS = 120


def mutation_count(name):
    return int(os.environ.get("MUTATIONS") or {"model": 250, "raw-model": 20, "netcdf": 50}.get(name, 100))


def accepts(name, data):
    put("last-input", data)  # after a crash, it is in the test's temporary folder
    # Only ending the process can stop a loop in a kernel.
    faulthandler.dump_traceback_later(HANG_SECONDS, exit=True, file=sys.__stderr__)
    try:
        return TARGETS[name].run(data)
    except Exception as error:
        error.add_note(f"the input of the target {name}: {data!r}")
        raise
    finally:
        faulthandler.cancel_dump_traceback_later()


@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.long
def test_mutations_are_read_or_refused(name):
    target, rng = TARGETS[name], random.Random(name)
    seeds = target.seeds()
    inputs = rng.sample(seeds, min(len(seeds), 10))
    for _ in range(mutation_count(name)):
        inputs.append(rng.randbytes(40) if target.all_choices else mutated(rng.choice(seeds), rng))
    # A target that refused everything, perhaps for a misspelt flag, would test nothing.
    assert {accepts(name, data) for data in inputs} == {True, False}


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
@pytest.mark.long
def test_a_model_put_together_with_no_edits_is_accepted(path):
    """Otherwise the checksums are wrong, and no edited model gets past them."""
    header, data = header_and_data(take_apart(path.read_bytes()))
    assert use_model(path, sealed(header_text(header), data))


@pytest.mark.parametrize("path", FOUND, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_earlier_findings_stay_mended(path):
    accepts(path.parent.name, path.read_bytes())  # the target makes the assertions
