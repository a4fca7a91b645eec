from collections.abc import Iterable
from typing import TypeVar

from perceptron.core.records import Array
from perceptron.data.features.templates import Template
from perceptron.data.kernels.builder import Builder

_Sentence = TypeVar("_Sentence", bound=Iterable[object])
_Labels = TypeVar("_Labels", bound=Iterable[str])

def add_rows(builder: Builder, offsets: Array, columns: Array, values: Array) -> None: ...
def add_tokens(
    builder: Builder,
    templates: list[Template],
    columns: int,
    sentences: list[_Sentence],
    labels: list[_Labels],
    positions: list[int],
) -> None: ...
def add_items(builder: Builder, sentences: list[_Sentence], labels: list[_Labels], positions: list[int]) -> None: ...
