"""`make report`: one self-contained page about a run."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from perceptron.core.errors import DamagedFile, UserError
from perceptron.core.files import NewFile
from perceptron.data.specs import TableSpec, TemplateSpec
from perceptron.evaluation.display import calibration_summary, figure_line
from perceptron.evaluation.scores import Scores
from perceptron.graph.jobs import FINISH, SCHEMA, TOTALS, Job
from perceptron.jobs.finish import finished_part, whole_model
from perceptron.learning.stopping import Round
from perceptron.linear.model import LinearModel
from perceptron.models.files import open_model
from perceptron.prediction.predictor import ModelPredictor, predictors_for
from perceptron.report import charts, timing
from perceptron.report.maps import maps_of
from perceptron.report.status import dev_and_test, progress_line
from perceptron.run.delivery import is_delivered
from perceptron.tuning.comparison import outcomes_behind, table_of
from perceptron.workspace.run import Run
from perceptron.workspace.workfolder import command_line

_ENTRIES = 30
_MOST_LABELS = 100


def write_report(run: Run, path: str) -> None:
    """Every value passes through Jinja's escaping, or matplotlib's, so users' text stays text."""
    loader = FileSystemLoader(Path(__file__).parent)
    page = Environment(loader=loader, autoescape=True, undefined=StrictUndefined).get_template("page.html")
    with NewFile(path) as file:
        file.write(page.render(_page_variables(run)).encode(errors="replace"))


def _page_variables(run: Run) -> dict[str, Any]:
    rounds, (dev, test) = run.rounds(), dev_and_test(run)
    best = rounds.best.number
    detailed = test or dev or Scores(example_count=0, figures=[])
    by_frequency = sorted(detailed.by_label.items(), key=lambda item: -item[1].gold)
    figures = _figures_by_round(run, rounds.finished)
    curves = {title: points for title, points in figures.items() if len(points) > 1}
    jobs, predictors = timing.finished_jobs(run), _predictors(run, best)
    return {
        "output": Path(run.plan.output).name or "a trial",
        "command": command_line(run),
        "progress": progress_line(run),
        "headlines": {name: figure_line(scores.figures) for name, scores in [("test", test), ("dev", dev)] if scores},
        "comparison": table_of(outcomes) if (outcomes := outcomes_behind(run)) else None,
        "settings": _settings(run),
        "curves": charts.curves(curves, best if rounds.dev_chooses else None),
        "figures": {
            title: value for title, points in figures.items() if title not in curves for value in points.values()
        },
        "scored": "TEST" if test else "DEV",
        "labels": by_frequency[:_MOST_LABELS],
        "labels_left_out": len(by_frequency[_MOST_LABELS:]),
        "confusions": detailed.confusions,
        "calibration": detailed.calibration and calibration_summary(detailed.calibration),
        "reliability": detailed.calibration and charts.reliability(detailed.calibration.bins),
        "highlights": {title: entries for each in predictors for title, entries in each.highlights(_ENTRIES).items()},
        "strengths": _strength_table(predictors),
        "maps": maps_of(predictors),
        "job_chart": charts.job_times(jobs),
        "stages": timing.summarised(jobs, lambda timed: timed.job.stage.name),
        "hosts": timing.summarised(jobs, lambda timed: timed.host),
        "stragglers": timing.stragglers(jobs),
    }


def _strength_table(predictors: list[ModelPredictor]) -> list[list[str]]:
    model = predictors[0].model if predictors else None
    return model.strengths.as_table()[: _ENTRIES + 1] if isinstance(model, LinearModel) and model.strengths else []


def _figures_by_round(run: Run, rounds: list[Round]) -> dict[str, dict[int, float]]:
    """Returns the figures by title, and then by the round's number."""
    figures: dict[str, dict[int, float]] = {}
    for finished in rounds:
        values = {figure.metric.title: figure.value for figure in run.learner.summary(finished.state)}
        if finished.dev:
            values[f"dev {finished.dev.deciding.metric.title}"] = finished.dev.deciding.value
        for title, value in values.items():
            figures.setdefault(title, {})[finished.number] = value
    return figures


def _predictors(run: Run, round: int) -> list[ModelPredictor]:
    """Returns a predictor for each part of that round's model."""
    try:
        if not round or round not in run.saved_rounds():
            return []
        if run.missing(run.graph.jobs(SCHEMA)):  # ranks kept it in memory
            return predictors_for(open_model(run.plan.output, quietly=True)) if is_delivered(run) else []
        model = whole_model([finished_part(run, job) for job in run.graph.jobs(FINISH, round)])
    except UserError:  # a file in WORK is damaged, or INIT has changed since
        return []
    return predictors_for(model)


def _settings(run: Run) -> dict[str, object]:
    """Lists the settings as they took effect, defaults included."""
    plan, files = run.plan, run.plan.input_files
    more_files = f" and {len(files) - 1} more" if len(files) > 1 else ""
    settings: dict[str, object] = {"input": files[0].name + more_files, "format": plan.input.format}
    settings |= _sizes(run)
    settings |= {
        "FORMULA": plan.input.formula if isinstance(plan.input, TableSpec) else None,
        "templates": len(plan.input.template) if isinstance(plan.input, TemplateSpec) else None,
        "TYPE": plan.learner.type,
        "SHARD": len(plan.training_shards),
        "rounds at most": plan.round_limit,
        "MIX": plan.learner.mix if run.learner.mixes else None,
        "MIN_COUNT": plan.min_count,
        "PATIENCE": plan.patience,
        "RANKS": plan.rank_count if plan.has_solver or plan.is_in_memory else None,
        "SEED": plan.learner.seed,
    }
    settings |= {flag.flag: run.learner.option(flag) for flag in run.learner.flags}
    return {name: value for name, value in settings.items() if value is not None}


def _sizes(run: Run) -> dict[str, object]:
    try:
        if run.missing([Job(TOTALS)]) or (run.missing(run.graph.jobs(SCHEMA)) and not run.has_key_count()):
            return {}
        totals, keys = run.totals, run.key_count
    except DamagedFile:
        return {}
    return {
        "tokens" if totals.input.has_sequences else "rows": f"{totals.example_count:,}",
        "features": f"{totals.input_feature_count(keys):,}",
        "labels": None if totals.input.quantity else len(totals.labels) or None,
    }
