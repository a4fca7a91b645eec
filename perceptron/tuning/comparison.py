"""What the trials of a study found: a table of their settings, the best first."""

from itertools import groupby
from statistics import fmean, median_high, stdev
from typing import NamedTuple

from perceptron.core.errors import UserError, one_field
from perceptron.core.options import OptionValues
from perceptron.evaluation.metrics import Figure
from perceptron.evaluation.scores import Scores
from perceptron.learning.class_weights import CLASS_WEIGHT
from perceptron.learning.stopping import Round
from perceptron.workspace.run import Run
from perceptron.workspace.workfolder import open_if_readable


class Outcome(NamedTuple):
    """The scores of one combination of flags."""

    values: OptionValues
    rounds: list[Round]  # one of each fold

    @property
    def scores(self) -> list[Scores]:
        return [each.dev for each in self.rounds if each.dev]

    @property
    def figures(self) -> list[Figure]:
        """Means over the folds, of those that every fold has. The first decides."""
        is_swept = CLASS_WEIGHT.name in self.values  # figures under different class weights cannot be compared
        values = {
            each.metric.name: [fold.value_of(each.metric) for fold in self.scores] for each in self.scores[0].figures
        }
        return [
            figure.metric.of(fmean(value or 0 for value in values[figure.metric.name]))
            for figure in self.scores[0].figures
            if None not in values[figure.metric.name] and not (is_swept and figure.metric.counts_class_weights)
        ]

    @property
    def spread(self) -> float:
        """The standard deviation of the deciding figure over the folds."""
        metric = self.figures[0].metric
        return stdev(fold.value_of(metric) or 0 for fold in self.scores) if len(self.rounds) > 1 else 0.0

    @property
    def loss(self) -> float:
        """Lower is better."""
        figure = self.figures[0]
        return -figure.value if figure.metric.higher_is_better else figure.value

    @property
    def usual_round(self) -> int:
        return median_high(each.number for each in self.rounds)


def outcomes_of(trials: list[Run]) -> list[Outcome]:
    """Keeps the order of the trials, which are finished, and of which those of one combination are neighbours."""
    outcomes = [
        Outcome(values, [fold.rounds().best for fold in folds]) for values, folds in groupby(trials, _swept_values)
    ]
    if len({outcome.figures[0].metric.name for outcome in outcomes}) > 1:
        raise UserError("SWEEP: its runs are scored in different ways, so none of them is the best")
    return outcomes


def _swept_values(run: Run) -> OptionValues:
    return run.plan.trial.values if run.plan.trial else {}


def outcomes_behind(run: Run) -> list[Outcome]:
    """Returns the outcomes of the trials that chose this run's flags, if WORK still has them all."""
    trials = [open_if_readable(f"{run.folder_path(folder)}/plan") for folder in run.plan.trial_folders]
    finished = [trial for trial in trials if trial and trial.rounds().have_ended]
    return outcomes_of(finished) if trials and len(finished) == len(trials) else []


def best_first(outcomes: list[Outcome]) -> list[Outcome]:
    return sorted(outcomes, key=lambda outcome: outcome.loss)


def shown(value: object) -> str:
    return one_field(
        f"{value:.12g}" if isinstance(value, float) else str(value).lower() if isinstance(value, bool) else str(value)
    )


def as_flags(values: OptionValues) -> str:
    return " ".join(f"--{name.replace('_', '-')} {shown(value)}" for name, value in values.items())


def table_of(outcomes: list[Outcome]) -> list[list[str]]:
    """Its first row has the headings."""
    ranked = best_first(outcomes)
    metrics = [figure.metric for figure in ranked[0].figures]
    has_folds = len(ranked[0].rounds) > 1
    titles = [metric.title for metric in metrics]
    rows = [
        [
            *(name.replace("_", "-") for name in ranked[0].values),
            titles[0],
            *["std dev"] * has_folds,
            *titles[1:],
            "round",
        ]
    ]
    for outcome in ranked:
        numbers = {figure.metric.name: figure.number for figure in outcome.figures}
        first, *rest = (numbers.get(metric.name, "") for metric in metrics)
        spread = [metrics[0].of(outcome.spread).number] * has_folds
        rows.append([*map(shown, outcome.values.values()), first, *spread, *rest, str(outcome.usual_round)])
    return rows


def aligned_lines(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
