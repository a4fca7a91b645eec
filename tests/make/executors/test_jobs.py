"""A job's name, and running jobs without make."""

import os
import pickle
from pathlib import Path

import pytest

from perceptron.core import store
from perceptron.executors.make.recipe import execute
from perceptron.graph import jobs
from perceptron.graph.jobs import Job, Stage
from perceptron.workspace.logs import FAILED, logs_folder
from tests.make.runs import divided, expected_model, jobs_of, model, planned, small, target, train, train_by_make
from tests.support import ENVIRONMENT, libsvm_text, run, tool, write

# A job of each stage, by the name of its file without any hash.
JOBS = {
    "count.1": Job(jobs.COUNT, number=1),
    "partitions": Job(jobs.SPLIT),
    "survey.2": Job(jobs.SURVEY, number=2),
    "types": Job(jobs.TYPES),
    "shard.12": Job(jobs.PREPARE, number=12),
    "totals": Job(jobs.TOTALS),
    "schema": Job(jobs.SCHEMA),
    "state.0.4": Job(jobs.START, number=4),
    "weights.2.4": Job(jobs.SELECT, round=2, number=4),
    "change.3.7": Job(jobs.TRAIN, round=3, number=7),
    "sum.3.33": Job(jobs.ADD, round=3, number=33),
    "sums.3.2": Job(jobs.ADD_SUMS, round=3, number=2),
    "state.10": Job(jobs.MERGE, round=10),
    "solve.0": Job(jobs.SOLVE),
    "dev.3": Job(jobs.SCORE_DEV, round=3),
    "model.3": Job(jobs.FINISH, round=3),
    "test.3": Job(jobs.SCORE_TEST, round=3),
    "ranks.0": Job(jobs.IN_MEMORY),
}


def test_the_name_of_a_job_of_any_stage_leads_back_to_it():
    stages = [value for value in vars(jobs).values() if isinstance(value, Stage)]
    assert [job.stage for job in JOBS.values()] == stages
    variables = {"TYPE": "tron", "INPUT": write("rows.svm", libsvm_text(20)), "DEV": "rows.svm", "TEST": "rows.svm"}
    train(**variables)
    run = planned(**variables)
    for name, job in JOBS.items():
        assert job.file_name(job.stage.file) == name
        assert Job.from_file_name(name) == job
        assert pickle.loads(pickle.dumps(job)).stage is job.stage
        assert Job.from_file_name(os.path.basename(run.plan.target(job))) == job


@pytest.mark.parametrize(
    "name",
    ["lock", ".unfinished-01ab", "state", "state.x", "state.1.log", "shard.1-2", "shard", "totals.1", "round.1", ""],
)
def test_other_files_are_no_jobs(name):
    assert Job.from_file_name(name) is None


def with_folders(run):
    """As the driver leaves it before the first job."""
    store.save(run.plan_path, run.plan)
    for folder in run.plan.folders.all():
        os.makedirs(logs_folder(run.folder_path(folder)))
    return run


def test_a_recipe_that_names_the_wrong_stage_is_refused():
    run, split = with_folders(planned()), Job(jobs.SPLIT)
    flags = f"--plan={run.plan_path}", f"--output={run.plan.target(split)}"
    assert "partitions is not the output of a merge job" in tool("run-job", "merge", *flags, status=2).stderr
    assert run.missing([split])
    tool("run-job", "split", *flags)
    assert not run.missing([split])


@pytest.mark.parametrize("env", [ENVIRONMENT, divided(0.001)], ids=["whole", "in ranges"])
def test_the_commands_that_make_n_prints_do_the_whole_run_by_hand(env):
    variables = {"ITER": 1, "WORK": "it's $mine", "env": env}
    printed = train_by_make("-n", **variables).stdout
    assert not os.path.exists("it's $mine")
    run("sh", "-e", stdin=printed, env=env)
    assert jobs_of(**variables) == []
    assert model() == expected_model(ITER=1)


def test_make_plan_writes_a_makefile_that_does_the_whole_run():
    makefile = target("plan", **small({"ITER": 1})).stdout.split()[-1]
    run("make", "-j2", "-C", "work", "-f", os.path.abspath(makefile))
    assert jobs_of(ITER=1) == []
    assert model() == expected_model(ITER=1)


def outputs_in(work):
    """Every file that jobs have left but the changes, which only the driver removes, by its path in WORK."""
    paths = [path for stage in ("split", "data", "schema", "train") for path in Path(work).glob(f"{stage}-*/**/*")]
    files = [path for path in paths if path.is_file() and path.suffix != ".log" and Job.from_file_name(path.name)]
    return {path.relative_to(work): path.read_bytes() for path in files if not path.name.startswith("change")}


def test_one_process_runs_the_jobs_of_one_run_after_another_to_the_same_bytes_as_make():
    table = write("rows.csv", "y,x,colour\n" + "".join(f"{row % 2},{row % 6},c{row % 5}\n" for row in range(60)))
    for variables in [
        {"DEV": "dev.txt", "TEST": "test.txt"},
        {"TYPE": "tron", "INPUT": table, "FORMULA": "y ~ x + colour", "DEV": table},
    ]:
        names = jobs_of("-j1", **variables, KEEP="all")
        run = with_folders(planned(**variables, WORK="in-process"))
        for name in names:
            assert execute(run, Job.from_file_name(name)) is None
        assert outputs_in("in-process") == outputs_in("work") != {}


def test_a_job_that_fails_returns_its_failure_and_can_be_run_again():
    run, split = with_folders(planned()), Job(jobs.SPLIT)
    prepare = Job(jobs.PREPARE, number=1)
    write(run.path(split), "damaged")
    failure = execute(run, prepare)
    assert (failure.event, failure.job, failure.rebuildable) == (FAILED, "shard.1", True)
    assert execute(run, split) is None
    assert execute(run, prepare) is None
    assert run.shard(1).example_count


@pytest.mark.parametrize("type_name", ["mp", "logistic"])
def test_a_launched_job_loads_nothing_heavy(type_name):
    listing_imports = write("imports.sh", 'python=$1; shift; exec "$python" -X importtime "$@" 2>>imports')
    train(
        INPUT=write("rows.svm", libsvm_text(90)), TYPE=type_name, ITER=1, env=divided(1e-5), RUN=f"sh {listing_imports}"
    )
    modules = {line.rpartition("|")[2].strip() for line in Path("imports").read_text().splitlines()}
    assert "perceptron.jobs.train_in_ranges" in modules
    assert not modules & {"numpy", "scipy", "argparse", "subprocess", "concurrent", "dataclasses", "inspect", "pathlib"}
