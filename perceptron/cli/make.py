"""`perceptron make ...`: the checkout's rules, in any folder. The rules call back with private flags."""

import os
import shutil
import signal
import sys

from perceptron.core import extras
from perceptron.core.errors import UserError
from perceptron.pipeline import driver, workfolder
from perceptron.pipeline.graph import RULES, end_with_parent, rule_flags
from perceptron.pipeline.settings import given_variables, work_folder

_REPORT = "report.html"
_USAGE = """usage: perceptron make [TARGET] [VARIABLE=value ...]

Trains by iterative parameter mixing. `perceptron make help` lists the targets and variables.

example:
  perceptron make SHARD=10 ITER=10 INPUT=train.txt OUTPUT=tagger.mp"""


def main(words: list[str]) -> None:
    if words[:1] == ["--parent"]:
        _, parent, _, target = words
        end_with_parent(int(parent))
        _make_target(target)
    elif words[:1] == ["make"]:
        if not (make := shutil.which("gmake" if sys.platform != "linux" else "make")):
            raise UserError("GNU Make 4.2.1 or later is needed; install it with apt, conda or brew")
        os.environ.update(PERCEPTRON_PYTHON=sys.executable, PERCEPTRON_RULES=RULES)
        os.execv(make, [make, *rule_flags("engines", "settings", "main"), *words[1:]])
    elif words in (["--help"], ["-h"]):
        print(_USAGE)
    else:
        raise UserError(_USAGE)


def _make_target(target: str) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    given = given_variables()
    if target == "all":
        driver.train(given)
    elif target == "status":
        workfolder.status(work_folder(given), given)
    elif target == "report":
        run = workfolder.latest_run(work_folder(given), given)
        extras.require("report")
        from perceptron.report import write_report

        write_report(run, _REPORT)
        print(f"wrote {_REPORT}, about: {workfolder.command_line(run)}")
    else:
        workfolder.clean(work_folder(given))
