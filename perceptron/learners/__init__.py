"""The ways to train, found by name. Each is imported only when it is wanted, since every job is a process."""

from __future__ import annotations

from perceptron.options import Option, one_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from perceptron.learners.base import Learner
    from perceptron.store import Meta

_LEARNERS = {
    "mp": ("perceptron", "AveragedPerceptron"),
    "logistic": ("logistic", "Logistic"),
    "tron": ("tron", "Tron"),
    "forest": ("forest", "Forest"),
}

TYPE = Option("type", "mp", one_of(*_LEARNERS, perceptron="mp"), f"the learner: {', '.join(_LEARNERS)}")


def learner_class(name: str) -> type[Learner]:
    module, attribute = _LEARNERS[name]
    return getattr(__import__(f"{__name__}.{module}", fromlist=[attribute]), attribute)


def learner_for(settings: Meta) -> Learner:
    """From the `settings` of a learner made earlier."""
    return learner_class(settings["type"])(**settings)
