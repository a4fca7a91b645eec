"""The centres or components of a netCDF field, drawn on its grid."""

from math import ceil

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure

from perceptron.data.specs import ArraySpec, Axis
from perceptron.learners.dense.predictors import ClusterPredictor, DensePredictor, Patterns
from perceptron.prediction.predictor import ModelPredictor
from perceptron.report.charts import STYLE, WIDTH, svg_of

_MOST_MAPS = 12
_COLOURS = matplotlib.colormaps["RdBu_r"].with_extremes(bad="0.6")
_DOTS_AN_INCH = 150


def maps_of(predictors: list[ModelPredictor]) -> dict[str, Markup]:
    """Draws the maps, by title. Only a field with two dimensions in each row has any."""
    maps = {}
    for predictor in predictors:
        spec = predictor.model.input
        if isinstance(predictor, DensePredictor) and isinstance(spec, ArraySpec) and spec.axes:
            axes = [axis for axis, size in zip(spec.axes, spec.shape, strict=True) if size > 1]
            if len(axes) == 2:
                patterns, count = predictor.patterns(_MOST_MAPS), len(predictor.labels)
                title = patterns.title + (f" (the first {_MOST_MAPS} of {count:,})" if count > _MOST_MAPS else "")
                maps[title] = _drawn(patterns, axes, spec.units if isinstance(predictor, ClusterPredictor) else None)
    return maps


def _drawn(patterns: Patterns, axes: list[Axis], units: str | None) -> Markup:
    """All have one scale of colours, with 0 in its middle."""
    fields = np.array([field.squeeze() for field in patterns.fields])
    if axes[1].is_latitude:
        fields, axes = fields.transpose(0, 2, 1), axes[::-1]
    up, across = (np.array(axis.coordinates or range(size)) for axis, size in zip(axes, fields.shape[1:], strict=True))
    fields = fields[:, np.argsort(up)][:, :, np.argsort(across)]
    shape = np.clip(np.ptp(up) / (np.ptp(across) or 1), 0.25, 1) if axes[0].is_latitude else 0.7
    columns, largest = min(len(fields), 2 if len(fields) <= 4 else 3), np.nanmax(np.abs(fields)) or 1
    rows = ceil(len(fields) / columns)
    with matplotlib.rc_context(STYLE | {"axes.grid": False}):
        height = rows * (0.8 * shape * WIDTH / columns + 0.5) + 0.3
        figure = Figure(figsize=(WIDTH, height), dpi=_DOTS_AN_INCH, layout="constrained")
        for number, (name, field) in enumerate(zip(patterns.names, fields, strict=True), 1):
            panel = figure.add_subplot(rows, columns, number, title=name)
            colours = panel.pcolormesh(
                np.sort(across), np.sort(up), field, cmap=_COLOURS, vmin=-largest, vmax=largest, rasterized=True
            )
        figure.supxlabel(axes[1].name, fontsize="medium")
        figure.supylabel(axes[0].name, fontsize="medium")
        figure.colorbar(colours, ax=figure.axes, label=units or "", aspect=15 * rows)
        return svg_of(panel)
