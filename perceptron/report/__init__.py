"""`make report`: one self-contained page about a run."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from perceptron.core.files import NewFile
from perceptron.core.store import Meta
from perceptron.evaluation.display import deciding, headline, shown_name
from perceptron.learning.model_files import model_for
from perceptron.pipeline.run import Run
from perceptron.pipeline.workfolder import command_line, state_of
from perceptron.report import charts, timing

_ENTRIES = 30
_MOST_LABELS = 100


def write_report(run: Run, path: str) -> None:
    """Every value passes through Jinja's escaping, or matplotlib's, so users' text stays text."""
    loader = FileSystemLoader(Path(__file__).parent)
    page = Environment(loader=loader, autoescape=True, undefined=StrictUndefined).get_template("page.html")
    with NewFile(path) as file:
        file.write(page.render(_facts(run)).encode(errors="replace"))


def _facts(run: Run) -> Meta:
    rounds = run.finished_rounds()
    best = rounds[-1].best.number if rounds else 0
    schema = run.meta(f"{run.schema}/all")
    scores = {role: run.meta(run.of_round(role, best)) for role in ("test", "dev") if role in run.names}
    scores = {role: each for role, each in scores.items() if each}
    curves: dict[str, dict[int, float]] = {}
    for each in rounds:
        figures = {shown_name(name): value for name, value in run.learner.summary(each.state).items()}
        if each.dev:
            figures[f"dev {shown_name(deciding(each.dev))}"] = each.dev[deciding(each.dev)]
        for name, value in figures.items():
            curves.setdefault(name, {})[each.number] = value
    jobs = timing.finished_jobs(run)
    has_model = run.meta(run.of_round("model", best)) is not None
    parts = model_for(run.load(run.of_round("model", best))).parts().values() if has_model else []
    role, detailed = next(iter(scores.items()), ("", {}))
    by_support = sorted((detailed or {}).get("labels", {}).items(), key=lambda item: -item[1]["support"])
    return {
        "output": Path(run.plan["output"]).name,
        "command": command_line(run),
        "state": state_of(run, rounds),
        "headlines": {role: headline(each or {}) for role, each in scores.items()},
        "settings": _settings(run, schema),
        "curves": charts.curves(
            {name: points for name, points in curves.items() if len(points) > 1}, best if "dev" in scores else None
        ),
        "figures": {name: [*points.values()][0] for name, points in curves.items() if len(points) == 1},
        "job_chart": charts.job_times(jobs),
        "stages": timing.summarised(jobs, "stage"),
        "hosts": timing.summarised(jobs, "host"),
        "stragglers": timing.stragglers(jobs),
        "scored": role,
        "labels": by_support[:_MOST_LABELS],
        "labels_left_out": max(len(by_support) - _MOST_LABELS, 0),
        "confusions": (detailed or {}).get("confusions", []),
        "highlights": {title: entries for part in parts for title, entries in part.highlights(_ENTRIES).items()},
    }


def _settings(run: Run, schema: Meta | None) -> Meta:
    """As they took effect, defaults included."""
    plan, learner = run.plan, run.learner
    files = [file["name"] for file in plan["files"]["input"]]
    settings = {"input": files[0] + f" and {len(files) - 1} more" * (len(files) > 1), "format": plan["input"]["format"]}
    if schema:
        settings["tokens" if schema["sequences"] else "rows"] = f"{sum(schema['shard_sizes']):,}"
        settings |= {"features": f"{schema['features']:,}", "labels": len(schema["labels"]) or None}
    settings |= {"FORMULA": plan["input"].get("formula"), "templates": len(plan["input"].get("template", [])) or None}
    settings |= {"TYPE": learner.type, "SHARD": plan["shard"], "rounds at most": plan["rounds"], "MIX": learner.mix}
    settings |= {name.upper(): plan[name] or None for name in ("min_count", "patience", "ranks")} | {
        "SEED": plan["seed"]
    }
    settings |= {option.flag: learner.options[option.name] for option in learner.declared}
    return {name: value for name, value in settings.items() if value is not None}
