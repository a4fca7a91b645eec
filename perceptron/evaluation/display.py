"""Scores as people read them, and the one that decides between rounds."""

from __future__ import annotations

from perceptron.core.errors import listing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from perceptron.core.store import Meta

# How each figure is shown, the most telling first. Rates are percentages.
_SHOWN = {"f1": "F1", "log_loss": "log-loss", "auc": "AUC", "accuracy": "accuracy"}
_SHOWN |= {name: name.replace("_", " ") for name in ("inertia", "fuzzy_objective", "explained_variance")}
_SPELLED = {"cg_steps": "CG steps", "out_of_bag_error": "out-of-bag error"}
_RATES = ("f1", "accuracy", "updated", "explained_variance", "out_of_bag_error")


def deciding(scores: Meta) -> str:
    return next(name for name in _SHOWN if name in scores)


def merit(scores: Meta) -> float:
    """Higher is better."""
    name = deciding(scores)
    return scores[name] if name in _RATES else -scores[name]


def shown_name(name: str) -> str:
    return (_SHOWN | _SPELLED).get(name, name.replace("_", " "))


def figure(name: str, value: float) -> str:
    shown = shown_name(name)
    if name in _RATES:
        return f"{shown} {100 * value:.2f}{'' if name == 'f1' else '%'}"
    return f"{shown} {value:.4f}" if name in ("log_loss", "auc") else f"{shown} {value:.7g}"


def figures(values: Meta) -> str:
    return "  ".join(figure(name, value) for name, value in values.items())


def headline(scores: Meta) -> str:
    return figures({name: scores[name] for name in _SHOWN if name in scores})


def caveats(scores: Meta, name: str) -> list[str]:
    notes = []
    if scores.get("unseen"):
        notes.append(f"{name} has labels that training never saw, which count as wrong: {listing(scores['unseen'])}")
    if scores.get("unlabelled"):
        notes.append(f"{name}: {scores['unlabelled']:,} rows with no label were left out")
    return notes


def table(scores: Meta) -> str:
    """The report of conlleval for chunks, and one like it for other labels."""

    if "accuracy" not in scores:
        return f"processed {scores['examples']} examples.\n{headline(scores)}"

    def rates(of: Meta) -> str:
        return (
            f"precision: {100 * of['precision']:6.2f}%; recall: {100 * of['recall']:6.2f}%; FB1: {100 * of['f1']:6.2f}"
        )

    accuracy = f"accuracy: {100 * scores['accuracy']:6.2f}%"
    if "f1" in scores:
        counts = f"{scores['support']} phrases; found: {scores['found']} phrases; correct: {scores['correct']}"
        lines = [f"processed {scores['examples']} tokens with {counts}.", f"{accuracy}; {rates(scores)}"]
    else:
        others = [f"; {_SHOWN[name]}: {scores[name]:.5f}" for name in ("log_loss", "auc") if name in scores]
        lines = [f"processed {scores['examples']} examples.", accuracy + "".join(others)]
    return "\n".join(lines + [f"{label:>17}: {rates(of)}  {of['found']}" for label, of in scores["labels"].items()])
