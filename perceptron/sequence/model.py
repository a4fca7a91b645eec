"""The weights and the average that the perceptron and the CRF keep, and the flag --bio."""

from collections.abc import Sequence
from typing import Self

from perceptron.core.errors import UserError, require
from perceptron.core.options import OptionValues, optional, switch
from perceptron.core.records import F32, replace
from perceptron.data.chunk_labels import are_chunk_labels
from perceptron.data.schema import Totals
from perceptron.data.schemes import SCHEMES, LabelOrder
from perceptron.linear.model import Training
from perceptron.linear.weights import Weights

BIO = optional("bio", switch, "never predict an order of labels that their scheme forbids; on if they follow one")


def check_scheme(totals: Totals) -> list[str]:
    """Refuses labels that --bio cannot constrain, and returns any warnings."""
    if totals.labels and not (totals.input.has_sequences and are_chunk_labels(totals.labels)):
        raise UserError("--bio needs sequences with labels such as B-PER and I-PER")
    if totals.scheme_fault and not totals.input.schemes:
        raise UserError(f"{totals.scheme_fault}; --bio needs labels that follow one of {', '.join(SCHEMES)}")
    return [f"{totals.scheme_fault}; --bio never predicts that"] if totals.scheme_fault else []


def order_for_gaps(options: OptionValues, totals: Totals) -> LabelOrder | None:
    """What a token without a label must fit in training, if there is such a token and the labels have a scheme."""
    is_needed = totals.gap_count and totals.input.schemes and BIO.value_in(options) is not False
    return LabelOrder.of(totals.input.schemes, totals.labels) if is_needed else None


class PerceptronWeights(Weights):
    """Training moves `current`. The model predicts with `weight`, which is the average of `current` over the steps."""

    current: F32  # [cells]
    velocity: F32  # [cells]: how far `current` moved in the last round

    def trained_column(self) -> F32:
        return self.current  # the average drifts even where training changes nothing


class Hold(Weights):
    """How older data holds a state's weights in place. `weight` is where it would have them."""

    has_prefix = True

    share: F32  # [cells]: of a weight's distance from there, which is taken back after each round


class Averaging(Training):
    """How the average has been built so far."""

    averaged: int  # the sum of the weights that its rounds have in it
    averaged_from: int = 0  # how many rounds came before it began
    # A fingerprint of the data and settings of its rounds. A mix of models has one for each; format 1 has none.
    problems: list[int] = []
    is_extrapolated: bool | None = None  # true once a perceptron's shards have been mixed adaptively
    mix: str | None = None  # the MIX of its last round. Formats 1 and 2 lack it
    scales_values: bool | None = None  # true if a perceptron's steps allow for features of large values

    @property
    def is_uniform(self) -> bool:
        """Whether it comes from MIX=uniform. An older model shows that only if several rounds each had the weight 1."""
        if self.mix:
            return self.mix == "uniform"
        return 1 < self.averaged == self.round - self.averaged_from

    def check(self) -> None:
        super().check()
        require(self.averaged >= 0 and 0 <= self.averaged_from <= self.round, "its average is out of range")

    def mixed_with(self, others: Sequence[Self]) -> Self:
        return replace(self, problems=sorted({problem for other in others for problem in other.problems}))
