"""What the user sees of a run: a line for each round and, on a terminal, a bar below them."""

import os
import sys
from contextlib import suppress
from typing import NamedTuple, Self, TextIO

from perceptron.core.errors import counted
from perceptron.core.files import UNFINISHED
from perceptron.data.schema import Schema
from perceptron.evaluation.display import figure_line, unlabelled_warnings
from perceptron.learning.learner import Solver
from perceptron.pipeline.jobs import PREPARE, SCHEMA, SPLIT, SURVEY, TYPES, Job, state_job
from perceptron.pipeline.pieces import PROGRESS_FILE
from perceptron.pipeline.run import Round, Run


def round_line(run: Run, finished: Round) -> str:
    limit = run.plan.round_limit
    # A solver's limit is seldom reached, so it is not shown.
    count = f"{finished.number:2}" if run.plan.has_solver else f"{finished.number:{len(str(limit))}}/{limit}"
    parts = [f"round {count}", *map(str, run.learner.summary(finished.state))]
    if finished.dev:
        parts.append(f"dev {figure_line(finished.dev.figures)}")
    return "  ".join(parts)


class _Position(NamedTuple):
    phase: str  # the bar starts again when this changes
    text: str
    done: int
    total: int


class Progress:
    """It finds how far the run has come by looking at WORK, since under GXP a job's output never reaches the driver."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._rounds: list[Round] = []
        self._is_introduced = False
        self._phase = ""
        self._bar = None
        if sys.stderr.isatty():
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

    def _print(self, line: str, stream: TextIO) -> None:
        if self._bar is not None:
            self._bar.clear()
        print(line, file=stream, flush=True)

    def introduce(self, schema: Schema) -> None:
        """Says what the data is, once. No round is shown before this."""
        if self._is_introduced:
            return
        counts = [
            (schema.example_count, "token" if schema.input.has_sequences else "row"),
            (schema.feature_count, "feature"),
            (len(schema.labels), "label"),
            (len(schema.shard_sizes), "shard"),
        ]
        # Counting comes first, because it may find the schema damaged, and then this is called again.
        self._is_introduced = True
        for warning in unlabelled_warnings(schema.unlabelled, self._run.plan.input_files[0].name):
            self.say_aside(f"warning: {warning}")
        self._print(", ".join(counted(count, noun) for count, noun in counts if count), sys.stdout)

    def update(self) -> None:
        if self._is_introduced:
            shown = len(self._rounds)
            self._rounds = self._run.finished_rounds(self._rounds)
            for finished in self._rounds[shown:]:
                self._print(round_line(self._run, finished), sys.stdout)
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
        if not run.has_output(Job(stage=SPLIT)):
            return _Position("split", "splitting", self._bytes_split(), sum(file.size for file in plan.input_files))
        if not run.has_output(Job(stage=SCHEMA)):
            is_surveying = plan.needs_survey and not run.has_output(Job(stage=TYPES))
            stage, phase = (SURVEY, "surveying") if is_surveying else (PREPARE, "preparing")
            shards_done = {job.shard for job in self._jobs_done_in(plan.folders.data) if job.stage is stage}
            # Runs that hold out other shards may share the folder.
            done, total = len(shards_done.intersection(plan.training_shards)), len(plan.training_shards)
            return _Position(phase, f"{phase}  {done}/{total} shards", done, total)
        if run.ends_after(self._rounds):
            return _Position("finish", "finishing", 0, 1)
        number = len(self._rounds) + 1
        if isinstance(run.learner, Solver):
            share = run.learner.share_done(self._rounds[-1].state) if self._rounds else 0
            return _Position("solve", f"round {number}{self._latest_figure()}", max(0, round(100 * share)), 100)
        steps, done = plan.step_count, self._steps_done(number)
        text = f"round {number}/{plan.round_limit}  {done}/{steps} shards{self._latest_figure()}"
        return _Position("train", text, (number - 1) * steps + done, plan.round_limit * steps)

    def _steps_done(self, round: int) -> int:
        if self._run.has_output(state_job(round)):
            return self._run.plan.step_count
        jobs = self._jobs_done_in(self._run.plan.folders.train)
        return len({step for job in jobs if job.makes_change and job.round == round for step in job.steps})

    def _latest_figure(self) -> str:
        if not self._rounds:
            return ""
        latest = self._rounds[-1]
        if latest.dev:
            return f"  dev {latest.dev.deciding}"
        return "  " + figure_line(self._run.learner.summary(latest.state)[:1])

    def _names_in(self, folder: str) -> list[str]:
        try:
            return os.listdir(self._run.folder_path(folder))
        except FileNotFoundError:
            return []

    def _jobs_done_in(self, folder: str) -> list[Job]:
        return [job for job in map(Job.from_file_name, self._names_in(folder)) if job]

    def _bytes_split(self) -> int:
        folder = self._run.plan.folders.split
        for name in self._names_in(folder):
            if name.startswith(UNFINISHED):
                path = os.path.join(self._run.folder_path(folder), name, PROGRESS_FILE)
                with suppress(OSError, ValueError), open(path) as file:
                    return int(file.read())
        return 0
