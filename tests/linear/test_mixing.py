import pytest

from perceptron.core.kernels.buffers import array_of, zeros
from perceptron.core.kernels.names import split_names
from perceptron.data.keys import named_features
from perceptron.data.specs import InputSpec
from perceptron.learners.perceptron.model import PerceptronModel
from perceptron.linear.mixing import mix_models
from perceptron.prediction.predictor import predictor_for
from perceptron.sequence.model import Averaging, PerceptronWeights


def model(**weights):
    """A model whose features each have one weight, for its only label."""
    features = named_features(list(weights))
    values = array_of("f", [weights[name] for name in split_names(features.names, features.name_ends)])
    cells = array_of("Q", [row << 32 for row in range(len(weights))])
    return PerceptronModel(
        **features.field_values(),
        type="mp",
        options={"bias": 0},
        input=InputSpec(format="vw", supervised=True),
        labels=["x"],
        examples=1,
        weights=PerceptronWeights(cells=cells, weight=values, current=values, velocity=zeros("f", len(values))),
        training=Averaging(round=1, averaged=1),
    )


@pytest.mark.parametrize(
    ("models", "shares", "start", "expected"),
    [
        ([{"a": 2}, {"b": 4}], [1, 1], None, {"a": 1, "b": 2}),
        ([{"a": 2}, {"b": 4}], [3, 1], None, {"a": 1.5, "b": 1}),
        ([{"a": 2, "b": 1}, {"a": -2}], [1, 1], None, {"b": 0.5}),
        ([{"a": 3, "b": 1}, {"a": 1, "b": 1, "c": 4}], [1, 1], {"a": 1, "b": 1}, {"a": 3, "b": 1, "c": 4}),
        ([{"a": 2}, {"a": 6}, {"a": 1}], [3, 1, 9], {"a": 1}, {"a": 3}),
    ],
)
@pytest.mark.parametrize("is_reversed", [False, True])
def test_worked_examples_in_either_order(models, shares, start, expected, is_reversed):
    if is_reversed:
        models, shares = models[::-1], shares[::-1]
    mixed = mix_models([model(**weights) for weights in models], shares, start and model(**start))
    assert {feature: weight for feature, _, weight in predictor_for(mixed).entries(None)} == expected
