"""A job's name, and running jobs without make."""

import os
from pathlib import Path

import pytest

from perceptron.core import store
from perceptron.pipeline import jobs
from perceptron.pipeline.executor import execute
from perceptron.pipeline.jobs import Job, Stage
from perceptron.pipeline.logs import FAILED, logs_folder
from perceptron.pipeline.shard_files import load_shard
from tests.pipeline.runs import divided, jobs_of, planned, train
from tests.support import libsvm_text, tool, write

# A job of each stage, by the name of its file without any hash.
JOBS = {
    "count.1": Job(stage=jobs.COUNT, number=1),
    "pieces": Job(stage=jobs.SPLIT),
    "survey.2": Job(stage=jobs.SURVEY, number=2),
    "types": Job(stage=jobs.TYPES),
    "shard.12": Job(stage=jobs.PREPARE, number=12),
    "totals": Job(stage=jobs.TOTALS),
    "schema": Job(stage=jobs.SCHEMA),
    "state.0.4": Job(stage=jobs.START, number=4),
    "weights.2.4": Job(stage=jobs.DEAL, round=2, number=4),
    "change.3.7": Job(stage=jobs.STEP, round=3, number=7),
    "change.3.33-33": Job(stage=jobs.GROUP_MERGE, round=3, number=33, last_number=33),
    "state.10": Job(stage=jobs.MERGE, round=10),
    "solve": Job(stage=jobs.SOLVE),
    "dev.3": Job(stage=jobs.SCORE_DEV, round=3),
    "model.3": Job(stage=jobs.FINISH, round=3),
    "test.3": Job(stage=jobs.SCORE_TEST, round=3),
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
        assert Job.from_file_name(os.path.basename(run.target(job))) == job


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


def test_a_recipe_that_names_the_wrong_tool_is_refused():
    run, split = with_folders(planned()), Job(stage=jobs.SPLIT)
    flags = f"--plan={run.plan_path}", f"--output={run.target(split)}"
    assert "merge-mp does not make pieces" in tool("merge-mp", *flags, status=2).stderr
    assert not run.has_outputs([split])
    tool("split-train", *flags)
    assert run.has_outputs([split])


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
    run, split = with_folders(planned()), Job(stage=jobs.SPLIT)
    prepare = Job(stage=jobs.PREPARE, number=1)
    write(run.path(split), "damaged")
    failure = execute(run, prepare)
    assert (failure.event, failure.job, failure.rebuildable) == (FAILED, "shard.1", True)
    assert execute(run, split) is None
    assert execute(run, prepare) is None
    assert load_shard(run, 1).example_count


@pytest.mark.parametrize("type_name", ["mp", "logistic"])
def test_a_launched_job_loads_nothing_heavy(type_name):
    listing_imports = write("imports.sh", 'python=$1; shift; exec "$python" -X importtime "$@" 2>>imports')
    train(
        INPUT=write("rows.svm", libsvm_text(90)), TYPE=type_name, ITER=1, env=divided(1e-5), RUN=f"sh {listing_imports}"
    )
    modules = {line.rpartition("|")[2].strip() for line in Path("imports").read_text().splitlines()}
    assert "perceptron.pipeline.range_jobs" in modules
    assert not modules & {"numpy", "scipy", "argparse", "subprocess", "concurrent", "dataclasses", "inspect", "pathlib"}
