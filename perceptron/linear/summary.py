"""`dump-mp --summary`: a table of coefficients, with standard errors if the model has its Hessian."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from perceptron.core import extras
from perceptron.core.errors import UserError, listing, one_field, warn
from perceptron.core.records import Array
from perceptron.data.keys import BIAS_NAME
from perceptron.data.labels import in_label_order
from perceptron.data.specs import NUMBER, TableSpec
from perceptron.learning.model import Model
from perceptron.linear.contrasts import INTERCEPT_NAME, Contrast, contrasts_of
from perceptron.linear.exact import ExactModel
from perceptron.linear.flags import L1, L2, bias_of
from perceptron.linear.model import PenalisedModel
from perceptron.linear.weights import dense_width

_CONFIDENCE = 0.95
_DIGITS = 6
_LEAST_EIGENVALUE = 1e-13  # as a share of the largest. Below it, the data says nothing of that direction
_MOST_UNKNOWN_SHARE = 1e-5  # of a contrast, in such directions


def summary_lines(model: Model) -> Iterator[str]:
    if not isinstance(model, PenalisedModel):
        raise UserError("--summary needs a model of rows from logistic, regression, tron or lbfgs")
    if model.is_compact:
        raise UserError("--summary needs all the weights, and a compact model lacks some; use the one it was made of")
    coefficients = _Coefficients(model)
    contrasts, estimates = coefficients.contrasts, coefficients.of(model.weights.weight)
    offset = model.input.label_offset or 0  # only a model with an intercept has one
    estimates[:1] += offset
    estimates[coefficients.are_unbounded()] = np.nan

    headings, table = ["estimate"], estimates
    if len(model.labels) > 2:
        headings = [f"{label} against {model.labels[0]}" for label in model.labels[1:]]
    elif isinstance(model, ExactModel) and model.hessian is not None:
        headings += ["std_error", "t" if model.input.quantity == NUMBER else "z", "p", "low", "high"]
        table = np.column_stack([estimates, *_inference(model, coefficients, estimates[:, 0])])
    yield "\t".join(map(one_field, ["term", *headings, "reference"])) + "\n"
    for contrast, numbers in zip(contrasts, table.tolist(), strict=True):
        digits = model.input.label_digits if offset and contrast is contrasts[0] else _DIGITS
        cells = ["NA" if np.isnan(number) else f"{number:.{digits}g}" for number in numbers]
        yield "\t".join([one_field(contrast.name), *cells, one_field(contrast.reference)]) + "\n"


def separation_warning(model: ExactModel) -> str | None:
    coefficients = _Coefficients(model)
    lines = zip(coefficients.contrasts, map(any, coefficients.are_unbounded()), strict=True)
    terms = [contrast.name for contrast, is_unbounded in lines if is_unbounded and not contrast.is_unseen]
    if not terms:
        return None
    return (
        f"no finite estimate exists for {listing(terms)}: the data has separation, so some rows' labels are fitted "
        "ever better as those grow; drop such terms, or give --l2 above 0"
    )


class _Coefficients:
    """The lines of a model's summary, as linear combinations of its weights."""

    def __init__(self, model: PenalisedModel) -> None:
        self._model = model
        names = model.predictor().feature_names(range(len(model.keys)))
        self.contrasts = _contrasts(model, [name for name in names if name != BIAS_NAME])
        row_of = {name: row for row, name in enumerate(names)}
        self.shares = [
            {row_of[name]: share for name, share in each.shares.items() if name in row_of} for each in self.contrasts
        ]

    def of(self, column: Array) -> NDArray[np.float64]:
        """[contrasts, labels but the first]: for these values of the cells. A regression has one column."""
        return self._combined(self._by_feature(column))

    def are_unbounded(self) -> NDArray[np.bool_]:
        """In the same shape."""
        model = self._model
        if not isinstance(model, ExactModel) or model.unbounded is None:
            return np.zeros((len(self.contrasts), max(len(model.labels) - 1, 1)), bool)
        moves = self._by_feature(model.unbounded)
        sizes = self._combined(np.abs(moves), ignores_signs=True)
        return np.abs(self.of(model.unbounded)) > _MOST_UNKNOWN_SHARE * sizes

    def _by_feature(self, column: Array) -> NDArray[np.float64]:
        model = self._model
        dense = model.weights.dense(np.asarray(column, np.float32).data, len(model.keys), len(model.labels))
        table = np.asarray(dense, float).reshape(-1, dense_width(len(model.labels)))
        return table[:, 1:] - table[:, :1] if len(model.labels) > 2 else table

    def _combined(self, table: NDArray[np.float64], ignores_signs: bool = False) -> NDArray[np.float64]:
        lines = [
            np.fromiter(map(abs, each.values()) if ignores_signs else each.values(), float) @ table[list(each)]
            for each in self.shares
        ]
        return np.reshape(lines, (-1, table.shape[1]))


def _contrasts(model: PenalisedModel, names: list[str]) -> list[Contrast]:
    bias = bias_of(model.options)
    if isinstance(model.input, TableSpec):
        contrasts = contrasts_of(model.input, names, bool(bias), has_every_level=not L1.value_in(model.options))
    else:
        contrasts = [Contrast(INTERCEPT_NAME, "", {})] if bias else []
        contrasts += (Contrast(name, "", {name: 1.0}) for name in in_label_order(names))
    if bias:
        contrasts[0].shares[BIAS_NAME] = bias
    return contrasts


def _inference(
    model: ExactModel, coefficients: _Coefficients, estimates: NDArray[np.float64]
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
    is_undecided = squares[:, ~is_known].sum(axis=1) >= _MOST_UNKNOWN_SHARE**2 * squares.sum(axis=1)
    is_estimated = np.isfinite(estimates) & [not contrast.is_unseen for contrast in coefficients.contrasts]
    variances[is_undecided | ~is_estimated] = np.nan
    if (is_undecided & is_estimated).any():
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
