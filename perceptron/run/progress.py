"""What the user sees of a run: a line for each round and, on a terminal, a bar below them."""

import sys
from typing import NamedTuple, Self, TextIO

from perceptron.core.errors import one_line
from perceptron.data.label_checks import unlabelled_warnings
from perceptron.data.schema import check_has_features
from perceptron.evaluation.display import figure_line
from perceptron.graph.jobs import PREPARE, SPLIT, SURVEY, TRAIN, TYPES
from perceptron.learning.introduction import introduction
from perceptron.learning.learner import Solver
from perceptron.learning.stopping import Round
from perceptron.workspace.base import Workspace
from perceptron.workspace.run import Run


def round_line(run: Workspace, finished: Round) -> str:
    limit = run.plan.round_limit
    # A solver's limit is seldom reached, so it is not shown.
    count = f"{finished.number:2}" if run.plan.has_solver else f"{finished.number:{len(str(limit))}}/{limit}"
    parts = [f"round {count}", *map(str, run.learner.summary(finished.state))]
    if finished.dev:
        parts.append(f"dev {figure_line(finished.dev.figures)}")
    return "  ".join(parts)


def data_warnings(run: Workspace) -> list[str]:
    """Also refuses data that does not suit the learner."""
    totals = run.totals
    warnings = unlabelled_warnings(totals.unlabelled, totals.input, run.plan.input_files[0].name)
    return warnings + run.learner.check_data(totals)


class _Position(NamedTuple):
    phase: str  # the bar starts again when this changes
    text: str
    done: int
    total: int


class Progress:
    """It finds how far the run has come by looking at WORK, since under GXP a job's output never reaches the driver."""

    def __init__(self, run: Run, shows_data: bool = True, shows_rounds: bool = True) -> None:
        self._run = run
        self._shows_data = shows_data
        self._shows_rounds = shows_rounds
        self.rounds_shown = 0
        self.is_introduced = False
        self._has_said_retraining = False
        self._phase = ""
        self._bar = None
        if sys.stderr.isatty() and (shows_data or shows_rounds):
            from tqdm import tqdm

            tqdm.monitor_interval = 0  # its thread would not be safe to fork with
            shape = "{desc} |{bar}| {percentage:3.0f}% {remaining} left"
            self._bar = tqdm(desc="starting", total=1, bar_format=shape, leave=False, dynamic_ncols=True, smoothing=0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def say_aside(self, line: str) -> None:
        self._print(line, sys.stderr)

    def warn(self, message: str) -> None:
        self.say_aside(f"warning: {one_line(message)}")

    def _print(self, line: str, stream: TextIO) -> None:
        if self._bar is not None:
            self._bar.clear()
        print(line, file=stream, flush=True)

    def introduce(self, key_count: int) -> None:
        """Says what the data is. No round is shown before this."""
        totals, is_repeated = self._run.totals, self.is_introduced
        self.is_introduced = True
        if is_repeated or not self._shows_data:
            return
        check_has_features(totals, key_count)
        self._print(introduction(totals, key_count), sys.stdout)
        for warning in data_warnings(self._run):
            self.warn(warning)

    def say_retraining(self, round: int) -> None:
        if not self._has_said_retraining:
            self._has_said_retraining = True
            self.say_aside(f"the state of round {round} is no longer in WORK, so it is trained again; see KEEP=all")

    def update(self) -> None:
        if self.is_introduced:
            finished = self._run.rounds().finished
            for round in finished[self.rounds_shown :] if self._shows_rounds else []:
                self._print(round_line(self._run, round), sys.stdout)
            self.rounds_shown = len(finished)
        if self._bar is not None:
            position = self._position()
            self._bar.set_description_str(position.text, refresh=False)
            if position.phase != self._phase:
                self._phase = position.phase
                self._bar.reset(position.total)
                self._bar.initial = position.done  # work that an earlier run did says nothing of the speed
            self._bar.n = min(position.done, position.total)
            self._bar.refresh()

    def _position(self) -> _Position:
        run, plan = self._run, self._run.plan
        if not self.is_introduced:
            return self._position_in_preparing()
        rounds = run.rounds()
        if rounds.have_ended:
            return _Position("finish", "finishing", 0, 1)
        number, figure = len(rounds) + 1, self._figure_of(rounds.finished[-1]) if rounds else ""
        if isinstance(run.learner, Solver):
            share = run.learner.share_done(rounds.finished[-1].state) if rounds else 0
            return _Position("solve", f"round {number}{figure}", max(0, round(100 * share)), 100)
        if plan.is_in_memory:
            return _Position("train", f"round {number}/{plan.round_limit}{figure}", number - 1, plan.round_limit)
        steps = plan.step_count
        done = steps if run.summary(number) else steps - len(run.missing(plan.jobs(TRAIN, number)))
        text = f"round {number}/{plan.round_limit}  {done}/{steps} shards{figure}"
        return _Position("train", text, (number - 1) * steps + done, plan.round_limit * steps)

    def _position_in_preparing(self) -> _Position:
        run, plan = self._run, self._run.plan
        if plan.is_in_memory:  # and so there is nothing to see
            return _Position("prepare", "preparing", 0, 1)
        if not run.outputs_in(plan.folders.data) and run.missing(plan.jobs(SPLIT)):
            return _Position("split", "splitting", run.bytes_split(), sum(file.size for file in plan.input_files))
        stage = SURVEY if run.missing(plan.jobs(TYPES)) else PREPARE
        total = len(plan.jobs(stage))
        done = total - len(run.missing(plan.jobs(stage)))
        return _Position(stage.name, f"{stage.action}  {done}/{total} shards", done, total)

    def _figure_of(self, latest: Round) -> str:
        if latest.dev:
            return f"  dev {latest.dev.deciding}"
        return "  " + figure_line(self._run.learner.summary(latest.state)[:1])
