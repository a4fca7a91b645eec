"""`make status` and `make clean`: the runs in WORK as a whole."""

import glob
import os
import re
import shlex
from contextlib import suppress

from perceptron.core.errors import UserError
from perceptron.core.files import UNFINISHED, remove
from perceptron.evaluation.display import headline
from perceptron.pipeline import locks
from perceptron.pipeline.logs import describe, read_log
from perceptron.pipeline.planning import INCIDENTAL
from perceptron.pipeline.progress import round_line
from perceptron.pipeline.run import Round, Run

_OURS = re.compile(rf"((digests|split|data|schema|train|run)-|{re.escape(UNFINISHED)})[0-9a-f]{{16}}")


def work_lock(work: str) -> str:
    """Every run shares it, and `make clean` needs it alone."""
    return os.path.join(work, ".perceptron.lock")


def clean(work: str) -> None:
    if not os.path.isdir(work) or not (os.path.exists(work_lock(work)) or any(map(_OURS.fullmatch, os.listdir(work)))):
        return
    with locks.claimed(work_lock(work), f"a run is going on in {work}; stop it first"):
        for name in filter(_OURS.fullmatch, os.listdir(work)):
            remove(os.path.join(work, name))
        remove(work_lock(work))
    if not os.path.samefile(work, "."):
        with suppress(OSError):  # it stays if the user keeps anything else there
            os.rmdir(work)


def find_runs(work: str, given: dict[str, str]) -> list[Run]:
    """Those whose command line had all these variables, the latest last."""
    wanted = {name: value for name, value in given.items() if name not in INCIDENTAL}
    runs = []
    for path in sorted(glob.glob(os.path.join(glob.escape(work), "run-*", "plan")), key=os.path.getmtime):
        with suppress(UserError, KeyError, TypeError):  # damaged, or another release's
            if wanted.items() <= (run := Run.open(path)).plan["given"].items():
                runs.append(run)
    return runs


def command_line(run: Run) -> str:
    return " ".join(["make", *(f"{name.upper()}={shlex.quote(value)}" for name, value in run.plan["given"].items())])


def status(work: str, given: dict[str, str]) -> None:
    runs = find_runs(work, given)
    print("\n\n".join("\n  ".join(_status_lines(run)) for run in runs) or f"no such run in {os.path.relpath(work)}")


def latest_run(work: str, given: dict[str, str]) -> Run:
    if not (runs := find_runs(work, given)):
        raise UserError(f"no such run in {os.path.relpath(work)}; train first, or see `make status`")
    return runs[-1]


def _is_finished(run: Run, rounds: list[Round]) -> bool:
    return run.ends_after(rounds) and os.path.exists(run.path(run.of_round("model", rounds[-1].best.number)))


def state_of(run: Run, rounds: list[Round]) -> str:
    ended = "finished" if _is_finished(run, rounds) else "stopped (the same command resumes it)"
    planned = "" if run.plan["ranks"] else f" of {run.plan['rounds']}"  # a solver's number is only a limit
    return f"{'running' if locks.is_held(run.lock_path) else ended}: {len(rounds)}{planned} rounds done"


def _status_lines(run: Run) -> list[str]:
    rounds = run.finished_rounds()
    best = rounds[-1].best if rounds else None
    lines = [command_line(run), state_of(run, rounds)]
    if best:
        lines.append(round_line(run, rounds[-1]))
        if best.dev:
            lines.append(f"best: round {best.number}, dev {headline(best.dev)}")
        if "test" in run.names and (test := run.meta(run.of_round("test", best.number))):
            lines.append(f"test {headline(test)}")
    for log in [] if _is_finished(run, rounds) else run.unfinished_logs():
        for last in read_log(log)[-1:]:
            if "message" in last:
                lines.append(f"failed in {describe(last['job'])}, on {last['host']}: {last['message']}")
    return lines
