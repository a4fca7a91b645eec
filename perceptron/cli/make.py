"""`perceptron make ...`: the checkout's rules, in any folder. The rules call back here with private flags."""

import os
import shlex
import signal
import sys
from collections.abc import Callable

from perceptron.core import extras
from perceptron.core.errors import UserError, warn
from perceptron.core.files import check_output
from perceptron.core.own_files import check_replaces_report
from perceptron.core.privacy import restrict_new_files
from perceptron.evaluation.baselines import warn_if_no_better_than_constant
from perceptron.evaluation.display import figure_line
from perceptron.pipeline import driver, workfolder
from perceptron.pipeline.fingerprints import FileDigests
from perceptron.pipeline.graph import find_make, make_letters, rule_flags
from perceptron.pipeline.lifetimes import end_with_parent
from perceptron.pipeline.settings import (
    Settings,
    Variables,
    checked_settings,
    given_variables,
    without_incidental,
    work_folder,
)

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
        case ["--parent", parent, "--target", "all" | "status" | "report" | "clean" as target]:
            end_with_parent(int(parent))
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            _make_target(target, given_variables())
        case ["--help" | "-h"]:
            print(_USAGE)
        case _:
            print(_USAGE, file=sys.stderr)
            sys.exit(2)


def _become_make(words: list[str]) -> None:
    make = find_make()
    os.environ.update(PERCEPTRON_PYTHON=sys.executable, PERCEPTRON_RULES=extras.RULES)
    os.execv(make, [make, *rule_flags("engines", "settings", "main"), *words])


def _make_target(target: str, given: Variables) -> None:
    if target == "all":
        _train(given)
    elif target == "status":
        from perceptron.pipeline.status import status

        print(status(work_folder(given), given))
    elif target == "report":
        _report(given)
    else:
        _clean(given)


def _clean(given: Variables) -> None:
    removed = workfolder.clean(work_folder(given), given)
    if without_incidental(given):
        lines = [f"removed: {workfolder.command_line(run)}" for run in removed]
        print("\n".join(dict.fromkeys(lines)) or "no run had these variables, so none was removed; see `make status`")


def _train(given: Variables) -> None:
    if "t" in make_letters() or "q" in make_letters():
        raise UserError("make -t and -q do not apply, since no file's time is ever used; try make -n")
    settings = checked_settings(given)
    train: Callable[[Settings], driver.Result] = driver.train
    trials = []
    if settings.is_study:
        from perceptron.pipeline import study

        train = study.train
        trials = study.planned_trials(settings, FileDigests(settings.work)) if "n" in make_letters() else []
    if "n" in make_letters():
        driver.show_jobs(settings, trials)
        return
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
    print(f"to predict: {shlex.join([tool, '--model', settings.output, '--input', settings.test or 'FILE'])}")


def _report(given: Variables) -> None:
    run = workfolder.latest_run(work_folder(given), given)
    check_output(_REPORT, [])
    check_replaces_report(_REPORT)
    restrict_new_files(run.plan.privacy_mask)
    extras.require("report")
    from perceptron.report import write_report

    write_report(run, _REPORT)
    print(f"wrote {_REPORT}, about: {workfolder.command_line(run)}")
