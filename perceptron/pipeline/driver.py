"""`make all`: plans the run, takes its locks, has make build the graph, and hands over the model."""

import filecmp
import os
import shlex
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from perceptron.core import store
from perceptron.core.errors import DamagedFile, UserError, warn
from perceptron.core.extras import HOME, PACKAGE
from perceptron.core.files import UNFINISHED, NewFile, remove
from perceptron.core.store import Bundle, Meta
from perceptron.evaluation.display import caveats, headline
from perceptron.pipeline import locks
from perceptron.pipeline.engines import launch_variables, rank_launcher
from perceptron.pipeline.graph import Graph, JobFailed, make_letters
from perceptron.pipeline.planning import plan_run
from perceptron.pipeline.progress import Progress
from perceptron.pipeline.run import Run
from perceptron.pipeline.settings import checked_settings
from perceptron.pipeline.workfolder import work_lock


def train(given: dict[str, str]) -> None:
    if set(make_letters()) & set("tq"):
        raise UserError("make -t and -q do not apply, since no file's time is ever used; try make -n")
    settings = checked_settings(given)
    variables = launch_variables(settings["run"], settings["merge_on"])
    run, fingerprints = plan_run(settings, given)
    variables["PERCEPTRON_RANK_LAUNCHER"] = rank_launcher(run.plan["ranks"], settings["mpiexec"])
    graph = Graph(run, variables, verbose=settings["v"] not in (None, "0"))
    if "n" in make_letters():
        graph.show(_goals_for_dry_run(run))
        return
    with ExitStack() as stack:
        stack.enter_context(locks.claimed(work_lock(run.work), f"{run.work} is being cleaned", shared=True))
        stack.enter_context(locks.claimed(run.lock_path, "this same run is already going; `make status` shows how far"))
        fingerprints.remember()
        store.save(run.plan_path, Bundle(run.plan))
        with Progress(run) as progress:
            driver = Driver(run, graph, progress)
            number = driver.build()
        _hand_over(run.path(run.of_round("model", number)), settings["output"])
        _conclude(run, number, settings)


def _final_goals(run: Run, number: int) -> list[str]:
    return [run.of_round(kind, number) for kind in ("model", "test") if kind == "model" or kind in run.names]


def _goals_for_dry_run(run: Run) -> list[str]:
    rounds = run.finished_rounds()
    if run.ends_after(rounds):
        return _final_goals(run, rounds[-1].best.number)
    return ["trained", *_final_goals(run, run.plan["rounds"])]


class Driver:
    def __init__(self, run: Run, graph: Graph, progress: Progress) -> None:
        self.run = run
        self.graph = graph
        self.progress = progress
        self.introduced = False

    def build(self) -> int:
        """Builds until the model is there, mending what is damaged. Returns the model's round."""
        mended: list[str] = []
        while True:
            try:
                return self._attempt()
            except (JobFailed, DamagedFile) as error:
                cause = str(error).splitlines()[0]
                rebuildable = error.rebuildable if isinstance(error, JobFailed) else self.run.discard(error.path)
                if not rebuildable or mended.count(cause) == 2:
                    raise
                mended.append(cause)
                self.progress.say(f"warning: {cause}; building it again", aside=True)

    def _attempt(self) -> int:
        run = self.run
        remove(run.path(run.stop))
        self._make(["prepared"], ["split", "data", "schema"], lambda: os.path.exists(run.path(run.schema)))
        self._introduce(run.load(f"{run.schema}/all").meta)
        self._make(["trained"], ["train"], lambda: run.ends_after(run.finished_rounds()))
        self.progress.look()
        rounds = run.finished_rounds()
        if not run.ends_after(rounds):
            for kind in "state", "dev":
                run.load(run.of_round(kind, len(rounds) + 1))  # says which is damaged
        number = rounds[-1].best.number
        goals = _final_goals(run, number)
        self._make(goals, ["train"], lambda: all(os.path.exists(run.path(goal)) for goal in goals))
        for goal in goals:
            run.load(goal).arrays()
        return number

    def _make(self, goals: list[str], folders: list[str], is_done: Callable[[], bool]) -> None:
        """Runs that need the same files take turns, by the first folder's lock, so that no job is done twice."""
        if is_done():
            return
        tick = self.progress.look if self.introduced else self.progress.move_bar

        def while_waiting() -> bool:
            tick()
            return not is_done()

        with locks.awaited(self.run.path(f"{self.run.names[folders[0]]}/lock"), while_waiting) as held:
            if held and not is_done():
                self._sweep(folders)
                self.graph.make(goals, tick, partial(self.progress.say, aside=True))
                self._sweep(folders)

    def _sweep(self, folders: list[str]) -> None:
        """Removes what killed jobs left: half-written files, and changes that were merged."""
        for folder in (self.run.path(self.run.names[name]) for name in folders):
            names = set(os.listdir(folder)) if os.path.isdir(folder) else set()
            for name in names:
                if name.startswith(UNFINISHED) or (
                    name.startswith("change.") and f"state.{name.split('.')[1]}" in names
                ):
                    remove(os.path.join(folder, name))

    def _introduce(self, schema: Meta) -> None:
        if self.introduced:
            return
        self.introduced = True
        for note in caveats(schema, self.run.plan["files"]["input"][0]["name"]):
            self.progress.say(f"warning: {note}", aside=True)
        sizes = schema["shard_sizes"]
        counts = {"tokens" if schema["sequences"] else "rows": sum(sizes), "features": schema["features"]}
        counts |= {"labels": len(schema["labels"]), "shards": len(sizes)}
        self.progress.say(
            ", ".join(f"{count:,} {name[: -(count == 1) or None]}" for name, count in counts.items() if count)
        )


def _hand_over(model: str, output: str) -> None:
    if not (os.path.isfile(output) and filecmp.cmp(model, output, shallow=False)):
        with open(model, "rb") as source, NewFile(output, durable=True) as file:
            shutil.copyfileobj(source, file, 1 << 20)


def _conclude(run: Run, number: int, settings: Meta) -> None:
    scores = {role: run.load(run.of_round(role, number)).meta for role in ("dev", "test") if role in run.names}
    for role, each in scores.items():
        for note in caveats(each, settings[role]):
            warn(note)
    if shortfall := run.learner.shortfall(run.finished_rounds()[-1].state):
        warn(shortfall)
    print(f"wrote {settings['output']}" + (f", from round {number}, the best on DEV" if "dev" in scores else ""))
    if "test" in scores:
        print(f"test {headline(scores['test'])}")
    tool = "predict-mp" if HOME == PACKAGE else os.path.relpath(os.path.join(HOME, "bin", "predict-mp"))
    command = [tool, "--model", settings["output"], "--input", settings["test"] or "FILE"]
    print(f"to predict: {shlex.join(command)}")
