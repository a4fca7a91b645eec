"""Scores as people and programs read them."""

from collections.abc import Iterable
from typing import Any

from perceptron.core.errors import one_field
from perceptron.evaluation.metrics import ACCURACY, AUC, LOG_LOSS, Figure
from perceptron.evaluation.scores import Calibration, Counts, Mistake, Scores


def figure_line(figures: Iterable[Figure]) -> str:
    return "  ".join(map(str, figures))


def as_table(scores: Scores) -> str:
    """The report of conlleval for chunks, and one like it for other labels."""
    accuracy = scores.value_of(ACCURACY) if scores.by_label or scores.chunks else None
    overall = [figure_line(scores.figures) if accuracy is None else f"accuracy: {100 * accuracy:6.2f}%"]
    if chunks := scores.chunks:
        gold, found, correct = (round(count, 2) for count in (chunks.gold, chunks.predicted, chunks.correct))
        counts = f"{gold} phrases; found: {found} phrases; correct: {correct}"
        heading = f"processed {scores.example_count} tokens with {counts}."
        overall.append(_rates(chunks))
    else:
        heading = f"processed {scores.example_count} examples."
        for figure in [] if accuracy is None else scores.figures:
            if figure.metric in (LOG_LOSS, AUC):
                overall.append(f"{figure.metric.title}: {figure.value:.5f}")
    by_label = [
        f"{one_field(label):>17}: {_rates(counts)}  {round(counts.predicted, 2)}"
        for label, counts in scores.by_label.items()
    ]
    lines = [heading, "; ".join(overall), *by_label]
    if chunks and (log_loss := scores.value_of(LOG_LOSS)) is not None:  # after the lines that conlleval has
        lines.append(f"{LOG_LOSS.title}: {log_loss:.5f}")
    lines += _calibration_lines(scores.calibration)
    if scores.mistakes:
        lines += ["", "the most confident mistakes:", *map(_mistake_line, scores.mistakes)]
    return "\n".join(lines)


def calibration_summary(calibration: Calibration) -> str:
    overall = calibration.overall
    return (
        f"a constant has {calibration.constant}; {one_field(calibration.subject)} is predicted as "
        f"{overall.predicted:.4g}, and observed as {overall.observed:.4g}"
    )


def _calibration_lines(calibration: Calibration | None) -> list[str]:
    if calibration is None:
        return []
    rows = [f"{each.predicted:12.4g}{each.observed:12.4g}{round(each.rows, 2):12}" for each in calibration.bins]
    return ["", calibration_summary(calibration), f"{'predicted':>12}{'observed':>12}{'rows':>12}", *rows]


def _mistake_line(mistake: Mistake) -> str:
    labels = f"{mistake.predicted} ({mistake.probability:.3f}) for {mistake.gold}"
    return one_field(f"{mistake.file}:{mistake.line}: {labels}: {mistake.context}")


def _rates(counts: Counts) -> str:
    return (
        f"precision: {100 * counts.precision:6.2f}%; recall: {100 * counts.recall:6.2f}%; FB1: {100 * counts.f1:6.2f}"
    )


def as_json_object(scores: Scores, from_model: bool) -> dict[str, Any]:
    """What `eval-mp --json` prints. Its keys are public."""
    result: dict[str, Any] = {"examples": scores.example_count}
    result |= {figure.metric.name: figure.value for figure in scores.figures}
    if scores.chunks:
        result |= _counts_as_json(scores.chunks)
    if scores.by_label:
        result["labels"] = {label: _counts_as_json(counts) for label, counts in scores.by_label.items()}
        result["confusions"] = [[mistake.gold, mistake.predicted, mistake.count] for mistake in scores.confusions]
        if from_model:
            result |= {"unseen": scores.unseen_labels, "unlabelled": scores.unlabelled}
    if calibration := scores.calibration:
        result |= {
            f"constant_{calibration.constant.metric.name}": calibration.constant.value,
            "mean_predicted": calibration.overall.predicted,
            "mean_observed": calibration.overall.observed,
            "reliability": [each.field_values() for each in calibration.bins],
        }
    if scores.mistakes is not None:
        result["errors"] = [mistake.field_values() for mistake in scores.mistakes]
    return result


def _counts_as_json(counts: Counts) -> dict[str, float]:
    return {
        "precision": counts.precision,
        "recall": counts.recall,
        "f1": counts.f1,
        "support": counts.gold,
        "found": counts.predicted,
        "correct": counts.correct,
    }
