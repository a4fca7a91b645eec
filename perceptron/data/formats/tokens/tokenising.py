"""A model's way of dividing raw text into tokens."""

from collections.abc import Callable
from typing import cast

from perceptron.data.documents import Tokens
from perceptron.data.kernels.segmenting import token_bounds
from perceptron.data.schema import Vocabulary
from perceptron.data.shard import NamedFeatures
from perceptron.data.specs import TemplateSpec


def tokeniser_for(spec: TemplateSpec, model: Vocabulary | None) -> Callable[[str], Tokens]:
    """A model that learned from raw text names its tokeniser. For any other, its own words must show the way."""
    if spec.tokeniser or model is None:
        return lambda text: Tokens(*token_bounds(text))
    from perceptron.data.formats.tokens.known_words import KnownWords

    return KnownWords(spec, cast(NamedFeatures, model)).tokens
