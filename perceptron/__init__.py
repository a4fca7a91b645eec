"""Sharded training of taggers, classifiers and clusterings. Only the names in `__all__` are public."""

__all__ = ["FuzzyKMeans", "KMeans", "LogisticRegression", "PCA", "Perceptron", "RandomForest", "SequenceTagger", "load"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from perceptron.estimators import (
        PCA,
        FuzzyKMeans,
        KMeans,
        LogisticRegression,
        Perceptron,
        RandomForest,
        SequenceTagger,
        load,
    )


def __getattr__(name: str) -> object:
    """They need scikit-learn, which the tools must not wait for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from perceptron.core.extras import require

    require("estimators")
    return getattr(__import__(f"{__name__}.estimators", fromlist=[name]), name)


def __dir__() -> list[str]:
    return __all__
