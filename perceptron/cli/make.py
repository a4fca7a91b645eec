"""`perceptron make ...`: the checkout's rules, in any folder. The rules call back here with private flags."""

import gc
import os
import shlex
import signal
import sys

from perceptron.core import extras
from perceptron.core.errors import UserError, warn
from perceptron.core.files import check_output
from perceptron.core.own_files import check_replaces_report
from perceptron.core.privacy import restrict_new_files
from perceptron.evaluation.baselines import warn_if_no_better_than_constant
from perceptron.evaluation.display import figure_line
from perceptron.executors.make.executor import find_make
from perceptron.executors.make.lifetimes import end_with_parent
from perceptron.executors.make.make_flags import has_flag
from perceptron.run import driver
from perceptron.run.planning import plan_run
from perceptron.run.settings import Settings, checked_settings
from perceptron.run.variables import TEST, Given, given_variables, without_incidental, work_folder
from perceptron.workspace import workfolder
from perceptron.workspace.fingerprints import FileDigests

_REPORT = "report.html"
_USAGE = """usage: perceptron make [TARGET] [VARIABLE=value ...]
       perceptron --version

Trains by iterative parameter mixing. `perceptron make help` lists the targets and variables.

example:
  perceptron make SHARD=10 ITER=10 INPUT=train.txt OUTPUT=tagger.mp"""


def main(words: list[str]) -> None:
    match words:
        case ["make", *make_words]:
            _become_make(make_words)
        case ["--parent", parent, "--target", "all" | "plan" | "status" | "report" | "clean" as target]:
            end_with_parent(int(parent))
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            _make_target(target, given_variables())
            gc.freeze()  # so that Python does not look through all its objects on the way out
        case ["--help" | "-h"]:
            print(_USAGE)
        case _:
            print(_USAGE, file=sys.stderr)
            sys.exit(2)


def _become_make(words: list[str]) -> None:
    make = find_make()
    os.environ["PERCEPTRON_PYTHON"] = sys.executable
    os.execv(make, [make, *(f"--file={extras.RULES}/{name}.mk" for name in ("variables", "targets")), *words])


def _make_target(target: str, given: Given) -> None:
    if target in ("all", "plan"):
        if has_flag("t") or has_flag("q"):
            raise UserError("make -t and -q do not apply, since no file's time is ever used; try make -n")
        settings = checked_settings(given)
        if target == "plan" or has_flag("n"):
            _preview(settings, writes=target == "plan")
        else:
            _train(settings)
    elif target == "status":
        from perceptron.report.status import status

        print(status(work_folder(given), given))
    elif target == "report":
        _report(given)
    else:
        _clean(given)


def _clean(given: Given) -> None:
    removed = workfolder.clean(work_folder(given), without_incidental(given))
    if without_incidental(given):
        lines = [f"removed: {workfolder.command_line(run)}" for run in removed]
        print("\n".join(dict.fromkeys(lines)) or "no run had these variables, so none was removed; see `make status`")


def _preview(settings: Settings, writes: bool) -> None:
    from perceptron.run import preview
    from perceptron.tuning.study import planned_trials

    digests = FileDigests(settings.work)
    runs = planned_trials(settings, digests) if settings.is_study else [plan_run(settings, digests)]
    (preview.write_plans if writes else preview.print_jobs)(settings, runs)


def _train(settings: Settings) -> None:
    train = driver.train
    if settings.is_study:
        from perceptron.tuning.study import train
    try:
        result = train(settings)
    except KeyboardInterrupt:
        print("\ninterrupted; the same command resumes the run, and redoes no finished job", file=sys.stderr)
        raise
    _conclude(settings, result)


def _conclude(settings: Settings, result: driver.Result) -> None:
    for name, scores in ("DEV", result.dev), ("TEST", result.test):
        if scores:
            for warning in scores.warnings:
                warn(warning)
            warn_if_no_better_than_constant([scores], name)
    if result.warning:
        warn(result.warning)
    print(
        f"wrote {settings.output}" + (f", from round {result.round}, the best on DEV" if result.is_best_on_dev else "")
    )
    if result.test:
        print(f"test {figure_line(result.test.figures)}")
    is_installed = extras.HOME == extras.PACKAGE
    tool = "predict-mp" if is_installed else os.path.relpath(os.path.join(extras.HOME, "bin", "predict-mp"))
    print(f"to predict: {shlex.join([tool, '--model', settings.output, '--input', settings[TEST] or 'FILE'])}")


def _report(given: Given) -> None:
    run = workfolder.latest_run(work_folder(given), without_incidental(given))
    check_output(_REPORT, [])
    check_replaces_report(_REPORT)
    restrict_new_files(run.plan.privacy_mask)
    extras.require("report")
    from perceptron.report.page import write_report

    write_report(run, _REPORT)
    print(f"wrote {_REPORT}, about: {workfolder.command_line(run)}")
