"""The report's charts, as inline SVG."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from perceptron.evaluation.scores import Bin
from perceptron.graph.jobs import TRAIN
from perceptron.report.timing import TimedJob

STYLE: Any = {
    "svg.fonttype": "none",
    "text.parse_math": False,  # a $ in a label is text
    "font.size": 9,
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
}
WIDTH = 9
_MOST_HOSTS_NAMED = 10


@contextmanager
def _panels(count: int) -> Iterator[list[Any]]:
    with matplotlib.rc_context(STYLE):
        across = min(count, 4 if count == 4 else 3)
        down = ceil(count / across)
        figure = Figure(figsize=(WIDTH, 2.6 * down), layout="constrained")
        panels = [figure.add_subplot(down, across, number + 1) for number in range(count)]
        for panel in panels:
            panel.set_xlabel("round")
            panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        yield panels


def svg_of(panel: Any) -> Markup:
    file = io.StringIO()
    panel.figure.savefig(file, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    text = file.getvalue()
    return Markup(text[text.index("<svg") :])


def curves(figures: dict[str, dict[int, float]], best: int | None) -> Markup | None:
    if not figures:
        return None
    with _panels(len(figures)) as panels:
        for panel, (name, points) in zip(panels, figures.items(), strict=True):
            panel.plot(*zip(*points.items(), strict=True), "-o", markersize=3)
            panel.set_title(name)
            if 0 < 1000 * min(points.values()) < max(points.values()):
                panel.set_yscale("log")
                panel.yaxis.set_major_formatter("{x:g}")
            if best:
                panel.axvline(best, color="C1", linestyle="--", linewidth=1)
        return svg_of(panels[0])


def reliability(bins: list[Bin]) -> Markup:
    predicted, observed = [each.predicted for each in bins], [each.observed for each in bins]
    ends = min(predicted + observed), max(predicted + observed)
    with _panels(1) as (panel,):
        panel.plot(ends, ends, color="C1", linestyle="--", linewidth=1)
        panel.plot(predicted, observed, "-o", markersize=4)
        panel.set(xlabel="predicted", ylabel="observed")
        panel.xaxis.set_major_locator(MaxNLocator())
        return svg_of(panel)


def job_times(jobs: list[TimedJob]) -> Markup | None:
    """A dot for each shard's training job."""
    steps = [timed for timed in jobs if timed.job.stage is TRAIN]
    if not steps:
        return None
    hosts = sorted({timed.host for timed in steps})
    with _panels(1) as (panel,):
        for place, host in enumerate(hosts):
            shift = 0.6 * ((place + 0.5) / len(hosts) - 0.5)  # each host has its own strip of a round
            dots = [(timed.job.round + shift, timed.seconds) for timed in steps if timed.host == host]
            panel.plot(*zip(*dots, strict=True), "o", markersize=3, alpha=0.6, rasterized=len(steps) > 5000)
        panel.set(ylabel="seconds of a training job", ylim=(0, None))
        if len(hosts) <= _MOST_HOSTS_NAMED:
            panel.figure.legend(panel.lines, hosts, loc="outside right upper", frameon=False)
        return svg_of(panel)
