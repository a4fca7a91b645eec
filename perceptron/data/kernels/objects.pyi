from collections.abc import Iterable
from typing import TypeVar

from perceptron.core.records import Array
from perceptron.data.kernels.builder import Builder
from perceptron.data.specs import TemplateSpec

_Sentence = TypeVar("_Sentence", bound=Iterable[object])
_Labels = TypeVar("_Labels", bound=Iterable[str])

def add_rows(builder: Builder, offsets: Array, columns: Array, values: Array) -> None: ...
def add_tokens(
    builder: Builder,
    spec: TemplateSpec,
    sentences: list[_Sentence],
    labels: list[_Labels],
    positions: list[int],
) -> None: ...
def add_items(builder: Builder, sentences: list[_Sentence], labels: list[_Labels], positions: list[int]) -> None: ...
