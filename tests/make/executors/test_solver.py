"""TYPE=tron under make: one job of one or more MPI ranks, which writes every round."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from perceptron.core import extras
from perceptron.core.errors import UserError
from perceptron.run.driver import launchers_of
from tests.linear.optima import Problem, text_of
from tests.make.runs import in_work, model, settings_of, train
from tests.make.workspace.test_damage import overwrite_end, truncate
from tests.support import libsvm_text, tool, write

TRON = {"TYPE": "tron", "INPUT": "rows.svm", "OPTS": "--tol 1e-7", "KEEP": "all"}


@pytest.fixture(autouse=True)
def rows(in_own_folder):
    write("rows.svm", libsvm_text(200))


def state(number):
    (path,) = in_work(f"train-*/state.{number}")
    return path


def written_states():
    """What would change if a state were written again."""
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in in_work("train-*/state.*")}


def assert_same_as_fresh(variables):
    """Trains in the WORK that is there, and in an empty one."""
    again, fresh = train(**variables), train(**variables, WORK="fresh", OUTPUT="fresh.tron")
    shutil.rmtree("fresh")
    assert model() == model("fresh.tron")
    assert again.stderr == fresh.stderr
    assert again.stdout.partition("wrote")[0] == fresh.stdout.partition("wrote")[0]
    return again


def forget_rounds_after(last):
    for path in in_work("train-*/*.*"):
        if int(path.suffix[1:]) > last:
            path.unlink()
    os.remove("model")


@pytest.mark.parametrize("name", ["rows.svm", "a9a/a9a.gz", "ipinyou/train.fm.txt.gz"])
def test_any_number_of_ranks_reaches_the_objective_of_liblinear(corpus, name):
    path = corpus(name) if "/" in name else name
    problem = Problem(text_of(path), bias=1)
    least = problem.least_by_liblinear()
    for ranks in (1, 2, 4) if "/" in name else (1, 2):
        train(TYPE="tron", INPUT=path, SHARD=4, RANKS=ranks, OPTS="--c 1 --tol 1e-5 --bias 1")
        assert problem.of("model") == pytest.approx(least, rel=1e-6)


def test_two_ranks_resume_from_the_last_sound_round_to_the_same_bytes():
    first, expected = train(**TRON, RANKS=2), model()
    assert re.search(r"round  1  objective \S+  gradient norm \S+  CG steps \d+\n", first.stdout)
    forget_rounds_after(4)
    overwrite_end(state(4))
    kept = state(3).stat()
    again = train(**TRON, RANKS=2)
    assert "state.4: damaged" in again.stderr
    assert (model(), again.stdout) == (expected, first.stdout)
    assert state(3).stat().st_mtime_ns == kept.st_mtime_ns


def test_a_damaged_last_round_is_made_again_on_one_core_to_the_same_bytes():
    last_round = train(**TRON).stdout.count("objective")
    expected = model()
    truncate(state(last_round))
    for path in [*in_work("train-*/model.*"), Path("model")]:
        path.unlink()
    train(**TRON, preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]))
    assert model() == expected


def test_patience_stops_all_ranks_and_the_best_round_on_dev_is_kept():
    write("dev.svm", libsvm_text(200, seed=1, width=12))
    overfitting = TRON | {"OPTS": "--c 1000 --tol 1e-7", "DEV": "dev.svm", "RANKS": 2}
    stopped = train(**overfitting, PATIENCE=1).stdout
    losses = [float(loss) for loss in re.findall(r"dev log-loss ([\d.]+)", stopped)]
    assert losses[-1] > losses[-2] == min(losses)
    assert f"from round {len(losses) - 1}, the best on DEV" in stopped
    assert len(in_work("train-*/state.*")) == 1 + len(losses)
    assert train(**overfitting, PATIENCE=3).stdout.count("dev log-loss") == len(losses) + 2


def test_a_new_dev_only_scores_the_saved_rounds():
    overfitting = TRON | {"OPTS": "--c 1000 --tol 1e-7"}
    train(**overfitting)
    solved = written_states()
    last_round = len(solved) - 1

    write("dev.svm", libsvm_text(200, seed=1, width=12))
    impatient = assert_same_as_fresh(overfitting | {"DEV": "dev.svm", "PATIENCE": 1})
    assert len(in_work("train-*/dev-*")) == impatient.stdout.count("dev log-loss") < last_round
    assert "--max-iter" not in impatient.stderr  # it stopped where it was asked to

    whole = assert_same_as_fresh(overfitting | {"DEV": "rows.svm"})
    assert whole.stdout.count("dev log-loss") == last_round
    assert written_states() == solved


def test_raising_max_iter_goes_on_and_lowering_it_solves_nothing():
    train(**TRON | {"OPTS": "--tol 1e-7 --max-iter 2"})
    first_rounds = written_states()
    assert_same_as_fresh(TRON | {"OPTS": "--tol 1e-7 --max-iter 4"})
    all_rounds = written_states()
    assert (len(first_rounds), len(all_rounds)) == (1 + 2, 1 + 4)
    assert first_rounds.items() < all_rounds.items()

    lowered = assert_same_as_fresh(TRON | {"OPTS": "--tol 1e-7 --max-iter 3"})
    assert "stopped at --max-iter=3" in lowered.stderr
    assert written_states() == all_rounds


def test_a_renamed_prior_solves_nothing():
    tool("train-mp", "--type", "tron", "--input", write("old.svm", libsvm_text(100, seed=1)), "--output", "old")
    train(**TRON | {"OPTS": "--prior old"})
    solved = written_states()
    os.rename("old", "renamed")
    assert_same_as_fresh(TRON | {"OPTS": "--prior renamed"})
    assert written_states() == solved


def test_a_prior_is_known_by_its_contents_and_the_limit_on_rounds_is_told():
    for seed in 1, 2:
        train(**TRON | {"INPUT": write("old.svm", libsvm_text(100, seed)), "OUTPUT": "old", "SHARD": 1})
        done = train(**TRON | {"OPTS": "--prior old --max-iter 1", "OUTPUT": f"new{seed}", "SHARD": 1})
        assert "warning: stopped at --max-iter=1" in done.stderr
    assert model("new1") != model("new2")


def test_a_launcher_that_starts_another_number_of_ranks_is_refused():
    lone = write("lone.sh", 'shift 2; exec "$@"')
    done = train(**TRON, RANKS=2, MPIEXEC=f"sh {lone}", status=2)
    assert "RANKS is 2, but MPI started a job of 1" in done.stderr
    assert not os.path.exists("model")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ('set -- $(echo "$@" | sed s,$PWD/work/,/unmounted/,)', "this host cannot see WORK"),
        ("set -- /unmounted/python", "/unmounted/python"),
    ],
    ids=["work", "python"],
)
@pytest.mark.long
def test_a_rank_that_fails_before_it_joins_stops_the_other_with_the_cause(fault, cause):
    # The words before the job's command are `-n 2 /bin/sh -c SCRIPT rank`.
    write("host.sh", f'[ "$PMI_RANK" = 0 ] || {fault}; exec "$@"')
    mpiexec = Path(sys.executable).with_name("mpiexec")
    write("mpiexec.sh", f"""script=$5; shift 6; exec '{mpiexec}' -n 2 sh -c "$script" rank sh host.sh "$@" """)
    assert cause in train(**TRON, RANKS=2, MPIEXEC="sh mpiexec.sh", RETRIES=0, status=2).stderr


def test_one_rank_is_started_by_mpiexec_if_that_is_given():
    train(**TRON, MPIEXEC="sh " + write("mpiexec.sh", 'echo "$1 $2" >asked; shift 2; exec "$@"'))
    assert Path("asked").read_text() == "-n 1\n"


def test_a_rank_that_fails_stops_the_other_with_its_message():
    train(**TRON, RANKS=2)
    expected = model()
    forget_rounds_after(1)
    (shard,) = in_work("data-*/shard.2")  # the second rank's
    shutil.move(shard, "shard")
    shard.mkdir()
    done = train(**TRON, RANKS=2, status=2)
    assert re.search(r"shard.2: Is a directory\n  in the solver, on \S+; log: ", done.stderr)
    shard.rmdir()
    shutil.move("shard", shard)
    train(**TRON, RANKS=2)
    assert model() == expected


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"RANKS": 3}, "each rank needs a shard"),
        ({"RANKS": 2, "TYPE": "forest", "OPTS": ""}, "RANKS does not apply to TYPE=forest"),
        ({"RANKS": 2, "MPIEXEC": "absent -f hosts"}, "there is no program absent"),
    ],
)
def test_bad_settings_are_refused_before_starting(variables, message):
    assert message in train(**TRON | variables, status=2).stderr
    assert not os.path.exists("work")


def test_only_several_ranks_need_the_extra(monkeypatch):
    monkeypatch.setitem(extras.MODULES, "mpi", ["mpi4py", "not_installed"])
    monkeypatch.setattr(sys, "prefix", os.getcwd())
    monkeypatch.setattr("importlib.metadata.requires", lambda name: ['mpi4py; extra == "mpi"', "numpy"])
    assert launchers_of(settings_of(**TRON)).ranks == ""
    with pytest.raises(UserError, match=r"extra `mpi`; install them with: .* pip install mpi4py$"):
        launchers_of(settings_of(**TRON, RANKS=2))
