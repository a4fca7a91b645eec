"""What the user sees of a run: a line for each round and, on a terminal, a bar below them."""

import os
import sys
from contextlib import suppress

from perceptron.core.files import UNFINISHED
from perceptron.evaluation.display import deciding, figure, figures, headline
from perceptron.pipeline.pieces import PROGRESS
from perceptron.pipeline.run import Round, Run


def round_line(run: Run, finished: Round) -> str:
    total = run.plan["rounds"]
    count = f"{finished.number:2}" if run.plan["ranks"] else f"{finished.number:{len(str(total))}}/{total}"
    parts = [f"round {count}", figures(run.learner.summary(finished.state))]
    return "  ".join(filter(None, [*parts, f"dev {headline(finished.dev)}" if finished.dev else ""]))


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except FileNotFoundError:
        return []


class Progress:
    """It looks at WORK, since under GXP a job's output never passes through the driver."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.rounds: list[Round] = []
        self.bar = None
        if sys.stderr.isatty():
            from tqdm import tqdm

            tqdm.monitor_interval = 0  # its thread would not be safe to fork with
            shape = "{desc} |{bar}| {percentage:3.0f}% {remaining} left"
            self.bar = tqdm(desc="starting", total=1, bar_format=shape, leave=False, dynamic_ncols=True, smoothing=0)
        self.stage = ""

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *error: object) -> None:
        if self.bar is not None:
            self.bar.close()

    def say(self, line: str, aside: bool = False) -> None:
        if self.bar is not None:
            self.bar.clear()
        print(line, file=sys.stderr if aside else sys.stdout, flush=True)

    def look(self) -> None:
        shown = len(self.rounds)
        self.rounds = self.run.finished_rounds(self.rounds)
        for finished in self.rounds[shown:]:
            self.say(round_line(self.run, finished))
        self.move_bar()

    def move_bar(self) -> None:
        if self.bar is not None:
            stage, text, done, total = self._position()
            if stage != self.stage:
                self.stage = stage
                self.bar.reset(total)
                self.bar.initial = done  # work that an earlier run did says nothing of the speed
            self.bar.n = min(done, total)
            self.bar.set_description_str(text)

    def _position(self) -> tuple[str, str, int, int]:
        """(stage, description, work done, all work)."""
        run, shards, jobs = self.run, self.run.plan["shard"], self.run.plan["jobs"]
        if not os.path.exists(run.path(run.pieces)):
            size = sum(file["signature"][0] for file in run.plan["files"]["input"])
            return "split", "splitting", self._bytes_split(), size
        if not os.path.exists(run.path(run.schema)):
            surveying = run.plan["surveyed"] and not os.path.exists(run.path(run.types))
            kind, stage = ("survey.", "surveying") if surveying else ("shard.", "preparing")
            done = sum(name.startswith(kind) for name in _names_in(run.path(run.names["data"])))
            return stage, f"{stage}  {done}/{shards} shards", done, shards
        if run.ends_after(self.rounds):
            return "finish", "finishing", 0, 1
        number = len(self.rounds) + 1
        if run.plan["ranks"]:
            share = run.learner.share_done(self.rounds[-1].state) if self.rounds else 0
            return "solve", f"round {number}{self._latest_score()}", max(0, round(100 * share)), 100
        spans = [
            name.split(".")[2]
            for name in _names_in(run.path(run.names["train"]))
            if name.startswith(f"change.{number}.")
        ]
        done = min(jobs, sum(int(span.split("-")[-1]) - int(span.split("-")[0]) + 1 for span in spans))
        done = jobs if os.path.exists(run.path(run.of_round("state", number))) else done
        text = f"round {number}/{run.plan['rounds']}  {done}/{jobs} shards{self._latest_score()}"
        return "train", text, (number - 1) * jobs + done, run.plan["rounds"] * jobs

    def _latest_score(self) -> str:
        if not self.rounds:
            return ""
        if dev := self.rounds[-1].dev:
            return f"  dev {figure(deciding(dev), dev[deciding(dev)])}"
        return "  " + figures(dict(list(self.run.learner.summary(self.rounds[-1].state).items())[:1]))

    def _bytes_split(self) -> int:
        folder = self.run.path(self.run.names["split"])
        for name in _names_in(folder):
            if name.startswith(UNFINISHED):
                with suppress(OSError, ValueError), open(os.path.join(folder, name, PROGRESS)) as file:
                    return int(file.read())
        return 0
