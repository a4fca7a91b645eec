"""The model of the averaged perceptron, for sequences or rows."""

from perceptron.linear.model import LinearModel
from perceptron.sequence.model import Averaging, PerceptronWeights


class PerceptronModel(LinearModel):
    weights: PerceptronWeights
    training: Averaging
