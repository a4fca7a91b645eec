"""What the parts of a dense model have learned, for comparing two models."""


def matrices_of(model):
    """Each part's centres or components, by its type."""
    predictors = {name: part.predictor() for name, part in model.parts().items()}
    return {name: each.components if name == "pca" else each.centres for name, each in predictors.items()}
