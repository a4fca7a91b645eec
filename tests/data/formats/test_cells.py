"""A cell means the same by every way in, in training and in prediction."""

import pandas as pd
import pytest

from perceptron.data.formats.sources import Source
from perceptron.learning.model_files import open_model
from perceptron.learning.scoring import blocks_to_predict, shard_to_predict
from tests.cli.tools import predict, train
from tests.support import write


def weights_to_score(model, path, need_labels=True):
    predictor = open_model(model).predictor()
    [block] = blocks_to_predict(predictor, Source(path), with_scores=True, need_labels=need_labels)
    weights = shard_to_predict(predictor, block).weights
    return None if weights is None else list(weights)


@pytest.mark.parametrize(("kind", "formula"), [("logistic", "y ~ x + c"), ("pca", "~ x + c")])
def test_scoring_reads_the_weights_of_a_file_that_has_them(kind, formula):
    model = train("y,x,c,w\na,1,p,1\nb,2,q,3\na,0,p,1\n", "--type", kind, "--formula", formula, "--weight", "w")
    frame = pd.DataFrame({"W": [2, 0, 0.5], "y": list("aba"), "x": [1, 2, 3], "c": list("pqp")})
    frame.to_csv("test.csv", index=False)
    frame.to_parquet("test.parquet")
    assert weights_to_score(model, "test.csv") == weights_to_score(model, "test.parquet") == [2, 0, 0.5]
    assert weights_to_score(model, "test.csv", need_labels=False) is None
    assert weights_to_score(model, write("plain.csv", "y,x,c\na,1,p\n")) is None
    assert predict(model, "x,c,w\n1,p,heavy\n2,q,-1\n") == predict(model, "x,c\n1,p\n2,q\n")
