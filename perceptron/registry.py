"""The ways to train, found by name. Each is imported only when it is wanted, since every job is a process."""

from __future__ import annotations

from perceptron.core.options import Option, one_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from perceptron.core.store import Meta
    from perceptron.learning.learner import Learner

_LEARNERS = {
    "mp": ("sequence.perceptron", "AveragedPerceptron"),
    "logistic": ("linear.logistic", "Logistic"),
    "tron": ("linear.tron", "Tron"),
    "forest": ("forest.learner", "Forest"),
    "kmeans": ("dense.learner", "Dense"),
    "fuzzy": ("dense.learner", "Dense"),
    "pca": ("dense.learner", "Dense"),
}
_COMBINING = ("kmeans", "fuzzy", "pca")


def _type(text: str) -> str:
    """A combination has one spelling."""
    names = set(map(one_of(*_LEARNERS, perceptron="mp"), text.split("+")))
    if len(names) > 1 and not names.issubset(_COMBINING):
        raise ValueError(f"only {', '.join(_COMBINING)} can be combined")
    return "+".join(name for name in _LEARNERS if name in names)


TYPE = Option("type", "mp", _type, f"the learner: {', '.join(_LEARNERS)}; or several, as in {'+'.join(_COMBINING)}")


def learner_class(name: str) -> type[Learner]:
    module, attribute = _LEARNERS[name.partition("+")[0]]
    return getattr(__import__(f"perceptron.{module}", fromlist=[attribute]), attribute)


def learner_for(settings: Meta) -> Learner:
    """From the `settings` of a learner made earlier."""
    return learner_class(settings["type"])(**settings)
