"""What ranks leave in WORK, and going on from it with other ranks or on the graph."""

import os
import re
import time
from pathlib import Path
from unittest.mock import patch

import pytest

from perceptron import jobs
from perceptron.core.errors import UserError
from perceptron.graph.jobs import MERGE, PREPARE, TRAIN, Job
from perceptron.workspace.run import Run
from tests.make.ranks.pretend import on_pretend_ranks
from tests.make.runs import divided, expected_model, in_work, model, target, train
from tests.make.workspace.test_damage import overwrite_end
from tests.support import libsvm_text, write


def jobs_done(stop_at=None, status=0, **variables):
    """Trains, on ranks or on the graph, and lists the jobs. `stop_at` is a round in which all fail."""
    done, do = [], jobs.do

    def noting(space, job):
        if job.stage is TRAIN and job.round == stop_at:
            raise UserError("stopped")
        if hasattr(space, "finish_writing"):  # so that no round is passed over
            space.finish_writing()
        done.append(job)
        do(space, job)

    with on_pretend_ranks(), patch.object(jobs, "do", noting):
        train(**{"SHARD": 4} | variables, in_process=True, status=2 if stop_at else status)
    return done


def rounds_trained(**variables):
    return sorted({job.round for job in jobs_done(**variables) if job.stage is TRAIN})


def saved_rounds():
    return sorted({Job.from_file_name(path.name).round for path in in_work("train-*/state.*")})


@pytest.mark.parametrize(("first", "then"), [(3, 2), (3, None), (None, 3), (2, 1), (1, 4)])
def test_a_stopped_run_goes_on_with_other_ranks_or_on_the_graph(first, then):
    jobs_done(RANKS=first, ITER=6, stop_at=5)
    assert rounds_trained(RANKS=then, ITER=6)[0] in (4, 5)  # the last round may still have been on its way to the disk
    assert model() == expected_model(SHARD=4, ITER=6)
    assert len(in_work("train-*")) == 1 and saved_rounds() == [6]


def test_a_learned_penalty_and_a_memory_of_older_data_survive_a_change_of_ranks():
    old = {"TYPE": "logistic", "ITER": None, "SHARD": 4}
    train(**old, INPUT=write("old.svm", libsvm_text(200, seed=1)), OUTPUT="old", WORK="other")
    variables = old | {"INPUT": write("new.svm", libsvm_text(200)), "INIT": "old"}
    train(**variables, OUTPUT="expected", WORK="other")
    jobs_done(**variables, RANKS=3, stop_at=4, env=divided())
    assert rounds_trained(**variables, RANKS=2, env=divided())[0] > 1
    assert model() == model("expected")


def test_a_finished_run_does_nothing_and_more_rounds_go_on_from_it():
    first = train(RANKS=1, ITER=3, in_process=True)
    again = train(RANKS=1, ITER=3, in_process=True)
    assert (again.jobs, again.stdout) == ([], first.stdout)
    assert rounds_trained(SHARD=2, RANKS=2, ITER=5) == [4, 5]
    assert model() == expected_model(ITER=5)


def test_shards_that_the_graph_has_prepared_are_used():
    train(SHARD=4)
    assert PREPARE not in {job.stage for job in jobs_done(RANKS=3, MIX="uniform")}
    train(SHARD=4, MIX="uniform", WORK="other", OUTPUT="expected")
    assert model() == model("expected")


def test_the_best_round_is_trained_again_if_it_was_not_kept():
    variables = {"RANKS": 2, "ITER": 8, "DEV": "dev.txt"}
    jobs_done(**variables)
    expected, (best, last) = model(), saved_rounds()
    for path in [*in_work(f"train-*/state.{best}.*"), Path("model")]:
        path.unlink()
    assert rounds_trained(**variables) == list(range(1, best + 1)) and last == 8
    assert model() == expected


def test_all_rounds_can_be_kept_and_scored_later():
    jobs_done(RANKS=2, ITER=4, KEEP="all")
    assert saved_rounds() == [1, 2, 3, 4]
    assert rounds_trained(RANKS=3, ITER=4, KEEP="all", DEV="dev.txt") == []
    train(SHARD=4, ITER=4, DEV="dev.txt", WORK="other", OUTPUT="expected")
    assert model() == model("expected")


def test_a_damaged_round_is_trained_again():
    jobs_done(RANKS=2, ITER=3)
    overwrite_end(in_work("train-*/state.3.2")[0])
    assert rounds_trained(RANKS=2, ITER=4) == [1, 2, 3, 4]
    assert model() == expected_model(SHARD=4, ITER=4)


def test_a_slow_disk_holds_up_no_round_and_work_does_not_grow():
    save, do, merged, written, most_saved = Run.save, jobs.do, set(), set(), []

    def noting(space, job):
        do(space, job)
        merged.add(job.round if job.stage is MERGE else 0)

    def slowly(run, job, record):
        while job.stage is MERGE and job.round == 1 and 6 not in merged:
            time.sleep(0.001)
        written.add(job.round if job.stage is MERGE else 0)
        save(run, job, record)
        most_saved.append(len(saved_rounds()))

    with on_pretend_ranks(), patch.object(jobs, "do", noting), patch.object(Run, "save", slowly):
        train(RANKS=2, ITER=20, in_process=True)
    assert {1, 20} <= written and not written & {2, 3, 4, 5} and max(most_saved) <= 3
    assert model() == expected_model(ITER=20)


def test_a_full_disk_is_told():
    def full(run, job, record):
        if job.stage is MERGE:
            raise OSError(28, "No space left on device", run.path(job))
        save(run, job, record)

    save = Run.save
    with patch.object(Run, "save", full):
        assert "No space left on device" in train(RANKS=1, in_process=True, status=2).stderr
    assert not os.path.exists("model")


def test_a_study_trains_its_trials_on_ranks():
    variables = {"INPUT": write("rows.svm", libsvm_text(90)), "TYPE": "logistic", "FOLDS": 2, "SWEEP": "c=0.1,1"}
    graph = train(**variables, WORK="other")
    expected = model()
    assert train(**variables, RANKS=1).stdout == graph.stdout
    assert model() == expected and not in_work("train-*/logs/change*")


def test_status_and_the_report_need_no_shards():
    train(RANKS=1, TEST="test.txt", in_process=True)
    assert re.search(r"finished: 2 of 2 rounds done\n.*\n  test ", target("status").stdout)
    target("report")
    page = Path("report.html").read_text()
    assert "tokens" in page and "B-NP" in page.rpartition("weights")[2]


def test_the_model_is_as_private_as_the_file_that_it_replaces_and_follows_a_link():
    train(OUTPUT="real", ITER=1)
    os.chmod("real", 0o600)
    os.symlink("real", "model")
    train(RANKS=1, in_process=True)
    assert os.path.islink("model") and model("real") == expected_model()
    assert os.stat("real").st_mode & 0o777 == 0o600 and not in_work("train-*/model.2")


def test_the_model_is_copied_to_another_file_system():
    replace = os.replace

    def within_folders(source, destination):
        if os.path.dirname(os.path.abspath(source)) != os.path.dirname(os.path.abspath(destination)):
            raise OSError(18, "Invalid cross-device link")
        replace(source, destination)

    with patch("os.replace", within_folders):
        train(RANKS=1, in_process=True)
    assert model() == expected_model() and not in_work("train-*/model.2")
