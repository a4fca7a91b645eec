import os
import shutil

import pytest

from perceptron.core import bundle, store
from perceptron.core.files import NewFile, remove
from tests.make.runs import expected_model, in_work, launcher, model, target, train

SCORED = {"DEV": "dev.txt", "TEST": "test.txt", "ITER": 1}


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


def empty(path):
    os.truncate(path, 0)


def overwrite_end(path):
    """The header of a file with arrays stays sound, so only their checksums can tell."""
    content = path.read_bytes()
    sound = max(len(content) // 2, min(8 + int.from_bytes(content[:8], "little"), len(content) - 1))
    path.write_bytes(content[:sound] + bytes(byte ^ 0xFF for byte in content[sound:]))


def delete(path):
    path.unlink()


@pytest.mark.parametrize("damage", [truncate, empty, overwrite_end, delete])
def test_every_file_of_a_finished_run_may_be_damaged_at_once(damage):
    first, expected = train(**SCORED), model()
    for path in in_work("**/*"):
        if path.is_file():
            damage(path)
    os.remove("model")
    assert train(**SCORED).stdout == first.stdout
    assert model() == expected


def test_each_file_of_a_stopped_run_is_mended_alone():
    train("-j1", RUN=launcher(**{"change.2.2": "exit 1"}), status=2)
    os.rename("work", "stopped")
    for pattern in "shard.2", "totals", "schema", "state.1", "change.2.1":
        remove("work")
        shutil.copytree("stopped", "work")
        (path,) = in_work(f"*/{pattern}")
        overwrite_end(path)
        warnings = train(RUN=launcher()).stderr
        assert f"{path}: damaged" in warnings and "building it again" in warnings
        assert model() == expected_model()


def test_a_garbled_log_stops_no_merge():
    train(RUN=launcher(**{"state.1": "exit 1"}), status=2)
    for log in in_work("*/logs/*"):
        log.write_bytes(b'\xff\x00{"job":')
    train()
    assert model() == expected_model()


def test_the_runs_of_another_release_are_set_aside():
    train(ITER=1)
    (plan,) = in_work("run-*/plan")
    fields = bundle.load(str(plan)).meta
    remove("work")
    other_plans = [
        {"given": fields["variables"], "files": {"input": []}, "input": {"format": "conll"}, "learner": "mp"},
        fields | {"learner": fields["learner"] | {"type": "unheard-of"}},
        fields | {"folders": {"train": "train-0000000000000000"}},
    ]
    os.makedirs("work/train-0000000000000000")
    for number, other in enumerate(other_plans):
        os.makedirs(f"work/run-{number:016}")
        with NewFile(f"work/run-{number:016}/plan") as file:
            bundle.write(file, store.to_json(other), {})

    set_aside = "not shown: 3 runs whose plan is damaged or from another release"
    assert target("status").stdout == f"no such run in work\n\n{set_aside}\n"
    assert "train first" in target("report", status=2).stderr
    assert train().stderr == ""
    assert model() == expected_model()
    status = target("status").stdout
    assert status.count("rounds done") == 1 and "finished: 2 of 2" in status and set_aside in status
    target("clean")
    assert not os.path.exists("work")
