from typing import Any

from perceptron.data.features.templates import Template
from perceptron.data.kernels.builder import Builder

def add_rows(builder: Builder, offsets: Any, columns: Any, values: Any) -> None: ...
def add_tokens(
    builder: Builder, templates: list[Template], columns: int, sentences: list[Any], labels: list[Any]
) -> None: ...
def add_items(builder: Builder, sentences: list[Any], labels: list[Any]) -> None: ...
