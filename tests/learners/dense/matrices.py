"""What the parts of a dense model have learned, for comparing two models."""

from perceptron.prediction.predictor import predictor_for


def matrices_of(model):
    """Each part's centres or components, by its type."""
    predictors = {name: predictor_for(part) for name, part in model.parts().items()}
    return {name: each.components if name == "pca" else each.centres for name, each in predictors.items()}
