"""The one rule for when training stops, and for the round that gives the model."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from perceptron.learning.learner import AnyLearner, State

if TYPE_CHECKING:
    from perceptron.evaluation.scores import Scores


class Round(NamedTuple):
    number: int
    state: State  # without its arrays
    dev: Scores | None


class Rounds:
    """The rounds that a run has finished."""

    def __init__(self, learner: AnyLearner, limit: int, patience: int | None, is_scored: bool) -> None:
        self._learner = learner
        self._limit = limit
        self._patience = patience
        # A learner that converges gives its minimum, whatever DEV says, unless PATIENCE is to stop it.
        self.dev_chooses = is_scored and (not learner.may_finish_early or patience is not None)
        self.finished: list[Round] = []
        self.best = Round(0, State(round=0), None)  # the first with the best DEV score if that chooses, or the last

    def __len__(self) -> int:
        return len(self.finished)

    def add(self, state: State, dev: Scores | None) -> None:
        self.finished.append(Round(len(self) + 1, state, dev))
        if not (self.dev_chooses and dev and self.best.dev) or dev.deciding.is_better_than(self.best.dev.deciding):
            self.best = self.finished[-1]

    @property
    def have_ended(self) -> bool:
        has_converged = len(self) > 0 and self.finished[-1].state.finished
        return len(self) >= self._limit or has_converged or self._is_out_of_patience()

    @property
    def wanted(self) -> int:
        """The round whose state is needed next: to go on, or else to make the model of."""
        return self.best.number if self.have_ended else len(self) + 1

    def _is_out_of_patience(self) -> bool:
        return self._patience is not None and len(self) - self.best.number >= self._patience

    def warning(self, is_limit_chosen: bool = False) -> str | None:
        """Returns the learner's warning of its last state, unless training stopped early because the user asked."""
        if not self.finished:
            return None
        last = self.finished[-1]
        is_cut_short = not last.state.finished and (is_limit_chosen or self._is_out_of_patience())
        return None if is_cut_short else self._learner.last_warning(last.state, last.number)
