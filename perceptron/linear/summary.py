"""`dump-mp --summary`: a table of coefficients, with standard errors if the model has its Hessian."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from perceptron.core import extras
from perceptron.core.errors import UserError, one_field, warn
from perceptron.data.keys import BIAS_NAME
from perceptron.data.labels import in_label_order
from perceptron.data.specs import NUMBER, TableSpec
from perceptron.learning.model import Model
from perceptron.linear.contrasts import Contrast, contrasts_of
from perceptron.linear.exact import ExactModel
from perceptron.linear.flags import L1, L2, bias_of
from perceptron.linear.model import PenalisedModel
from perceptron.linear.weights import dense_width

_CONFIDENCE = 0.95
_LEAST_EIGENVALUE = 1e-11  # as a share of the largest. Below it, the data says nothing of that direction
_MOST_UNKNOWN_SHARE = 1e-5  # of a contrast, in such directions


def summary_lines(model: Model) -> Iterator[str]:
    if not isinstance(model, PenalisedModel):
        raise UserError("--summary needs a model of rows from logistic, regression, tron or lbfgs")
    if model.is_compact:
        raise UserError("--summary needs all the weights, and a compact model lacks some; use the one it was made of")
    names = model.predictor().feature_names(range(len(model.keys)))
    contrasts = _contrasts(model, names)
    row_of = {name: row for row, name in enumerate(names)}
    shares = [{row_of[name]: share for name, share in each.shares.items() if name in row_of} for each in contrasts]
    width = dense_width(len(model.labels))
    weights = np.asarray(model.weights.dense(model.weights.weight, len(names), len(model.labels)), float)
    weights = weights.reshape(-1, width)
    estimates = np.array([np.fromiter(each.values(), float) @ weights[list(each)] for each in shares])

    headings, table = ["estimate"], estimates
    if width > 1:
        headings = [f"{label} against {model.labels[0]}" for label in model.labels[1:]]
        table = estimates[:, 1:] - estimates[:, :1]
    elif isinstance(model, ExactModel) and model.hessian is not None:
        matrix = np.zeros((len(contrasts), len(names)))
        for line, each in zip(matrix, shares, strict=True):
            line[list(each)] = list(each.values())
        headings += ["std_error", "t" if model.input.quantity == NUMBER else "z", "p", "low", "high"]
        table = np.column_stack([estimates, *_inference(model, matrix, estimates[:, 0])])
    yield "\t".join(map(one_field, ["term", *headings, "reference"])) + "\n"
    for contrast, numbers in zip(contrasts, table.tolist(), strict=True):
        cells = ["NA" if np.isnan(number) else f"{number:.6g}" for number in numbers]
        yield "\t".join([one_field(contrast.name), *cells, one_field(contrast.reference)]) + "\n"


def _contrasts(model: PenalisedModel, names: list[str]) -> list[Contrast]:
    names = [name for name in names if name != BIAS_NAME]
    if isinstance(model.input, TableSpec):
        contrasts = contrasts_of(model.input, names, has_every_level=not L1.value_in(model.options))
    else:
        contrasts = [Contrast("(Intercept)", "", {})]
        contrasts += (Contrast(name, "", {name: 1.0}) for name in in_label_order(names))
    contrasts[0].shares[BIAS_NAME] = bias_of(model.options)
    return contrasts


def _inference(
    model: ExactModel, contrasts: NDArray[np.float64], estimates: NDArray[np.float64]
) -> list[NDArray[np.float64]]:
    """The standard errors, the statistics, the p-values, and the ends of the intervals."""
    extras.require("estimators")
    from scipy import stats

    if L2.value_in(model.options):
        warn("the penalty shrinks these estimates and their errors; --l2 0 gives those of maximum likelihood")
    hessian = np.asarray(model.hessian).reshape(len(model.keys), -1)
    scales = np.sqrt(np.where(hessian.diagonal() > 0, hessian.diagonal(), 1))
    eigenvalues, eigenvectors = np.linalg.eigh(hessian / np.outer(scales, scales))
    is_known = eigenvalues > _LEAST_EIGENVALUE * eigenvalues.max(initial=0)
    squares = np.square((contrasts / scales) @ eigenvectors)
    variances = squares[:, is_known] @ (1 / eigenvalues[is_known])
    is_undecided = squares[:, ~is_known].sum(axis=1) >= _MOST_UNKNOWN_SHARE**2 * squares.sum(axis=1)
    variances[is_undecided] = np.nan
    if is_undecided.any():
        warn("the data cannot tell some terms apart, so their estimates are arbitrary and their errors are NA")

    distribution = stats.norm()
    if model.input.quantity == NUMBER:
        freedom = model.examples - int(is_known.sum())
        variances *= 2 * (model.training.loss or 0) / freedom if freedom > 0 else np.nan
        distribution = stats.t(max(freedom, 1))
    with np.errstate(divide="ignore", invalid="ignore"):  # a perfect fit has no errors
        errors = np.sqrt(variances)
        statistics = estimates / errors
    reach = distribution.ppf((1 + _CONFIDENCE) / 2) * errors
    return [errors, statistics, 2 * distribution.sf(np.abs(statistics)), estimates - reach, estimates + reach]
