"""What the CRF by mixing holds between rounds, what its steps report, and its model."""

from perceptron.core.errors import require
from perceptron.core.records import F32, F64, U32
from perceptron.linear.model import LinearModel
from perceptron.linear.strengths import StrengthSearch
from perceptron.sequence.averaging import AveragedState, Moves
from perceptron.sequence.model import Averaging, PerceptronWeights
from perceptron.sequence.sentence_loss import SentenceLoss


class CrfWeights(PerceptronWeights):
    squares: F32  # [cells]: about the sum of the squared gradients that one shard has seen


class CrfModel(LinearModel):
    weights: CrfWeights
    training: Averaging

    def check(self) -> None:
        super().check()
        require(self.input.has_sequences, "its input does not suit its learner")


class CrfState(AveragedState):
    weights: CrfWeights
    counts: F32  # [features]: how often the data has each
    token_count: int
    strengths: F32  # [features]: of the penalty
    sentence_loss: SentenceLoss
    has_all_cells: bool = False  # each shard adds its own in the first round
    mean_loss: float = 0.0  # of a token, just before the step on its sentence
    # These are for learning the penalty.
    fields: U32 | None = None  # [features]
    uses: F32 | None = None  # [features]: `counts` of this data alone, with the transitions
    search: StrengthSearch | None = None
    discount: float = 1.0  # see linear/strengths.py

    def fixed_arrays(self) -> list[str]:
        return ["counts", "fields", "uses"] + ([] if self.search else ["strengths"])

    def of_features(self) -> dict[str, memoryview]:
        names = "counts", "strengths", "fields", "uses"
        return {name: each for name in names if (each := getattr(self, name)) is not None}


class CrfMoves(Moves):
    penalty_sums: F64 | None = None  # in a round that learns the penalty
