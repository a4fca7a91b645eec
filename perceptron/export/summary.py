"""`dump-mp --summary`: a table of coefficients, with standard errors if the model has its Hessian."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from perceptron.core import extras
from perceptron.core.errors import UserError, one_field, warn
from perceptron.data.specs import COUNT
from perceptron.learners.exact.model import ExactModel
from perceptron.linear.coefficients import MOST_UNKNOWN_SHARE, Coefficients
from perceptron.linear.flags import L2
from perceptron.linear.model import PenalisedModel
from perceptron.models.model import Model

_CONFIDENCE = 0.95
_DIGITS = 6
_LEAST_EIGENVALUE = 1e-13  # as a share of the largest. Below it, the data says nothing of that direction


def summary_lines(model: Model) -> Iterator[str]:
    if not (isinstance(model, PenalisedModel) and model.is_linear):
        raise UserError("--summary needs a model of rows from logistic, regression, tron or lbfgs")
    if model.is_compact:
        raise UserError("--summary needs all the weights, and a compact model lacks some; use the one it was made of")
    coefficients = Coefficients(model)
    contrasts, estimates = coefficients.contrasts, coefficients.of(model.weights.weight)
    offset = model.input.label_offset or 0  # only a model with an intercept has one
    estimates[:1] += offset
    if isinstance(model, ExactModel) and model.unbounded is not None:
        estimates[coefficients.are_unbounded(model.unbounded)] = np.nan

    headings, table = ["estimate"], estimates
    if model.input.several_labels:
        headings = model.labels
    elif len(model.labels) > 2:
        headings = [f"{label} against {model.labels[0]}" for label in model.labels[1:]]
    elif isinstance(model, ExactModel) and model.hessian is not None:
        headings += ["std_error", "t" if _has_dispersion(model) else "z", "p", "low", "high"]
        table = np.column_stack([estimates, *_inference(model, coefficients, estimates[:, 0])])
    yield "\t".join(map(one_field, ["term", *headings, "reference"])) + "\n"
    for contrast, numbers in zip(contrasts, table.tolist(), strict=True):
        digits = model.input.label_digits if offset and contrast is contrasts[0] else _DIGITS
        cells = ["NA" if np.isnan(number) else f"{number:.{digits}g}" for number in numbers]
        yield "\t".join([one_field(contrast.name), *cells, one_field(contrast.reference)]) + "\n"


def _has_dispersion(model: Model) -> bool:
    """Whether the size of the errors is estimated. For classes and counts, it follows from the mean."""
    return model.input.quantity not in (None, COUNT)


def _inference(
    model: ExactModel, coefficients: Coefficients, estimates: NDArray[np.float64]
) -> list[NDArray[np.float64]]:
    """The standard errors, the statistics, the p-values, and the ends of the intervals."""
    extras.require("estimators")
    from scipy import stats

    if L2.value_in(model.options):
        warn("the penalty shrinks these estimates and their errors; --l2 0 gives those of maximum likelihood")
    contrasts = np.zeros((len(estimates), len(model.keys)))
    for line, shares in zip(contrasts, coefficients.shares, strict=True):
        line[list(shares)] = list(shares.values())
    hessian = np.asarray(model.hessian).reshape(len(model.keys), -1)
    scales = np.sqrt(np.where(hessian.diagonal() > 0, hessian.diagonal(), 1))
    eigenvalues, eigenvectors = np.linalg.eigh(hessian / np.outer(scales, scales))
    is_known = eigenvalues > _LEAST_EIGENVALUE * eigenvalues.max(initial=0)
    squares = np.square((contrasts / scales) @ eigenvectors)
    variances = squares[:, is_known] @ (1 / eigenvalues[is_known])
    is_undecided = squares[:, ~is_known].sum(axis=1) >= MOST_UNKNOWN_SHARE**2 * squares.sum(axis=1)
    is_estimated = np.isfinite(estimates) & [not contrast.is_unseen for contrast in coefficients.contrasts]
    variances[is_undecided | ~is_estimated] = np.nan
    if (is_undecided & is_estimated).any():
        warn("the data cannot tell some terms apart, so their estimates are arbitrary and their errors are NA")

    distribution = stats.norm()
    if _has_dispersion(model):
        freedom = model.examples - int(is_known.sum())
        variances *= 2 * (model.training.loss or 0) / freedom if freedom > 0 else np.nan
        distribution = stats.t(max(freedom, 1))
    with np.errstate(divide="ignore", invalid="ignore"):  # a perfect fit has no errors
        errors = np.sqrt(variances)
        statistics = estimates / errors
    reach = distribution.ppf((1 + _CONFIDENCE) / 2) * errors
    return [errors, statistics, 2 * distribution.sf(np.abs(statistics)), estimates - reach, estimates + reach]
