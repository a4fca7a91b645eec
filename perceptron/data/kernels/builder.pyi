from collections.abc import Callable

from perceptron.data.shard import Shard

class Builder:
    training: bool
    def __init__(
        self,
        training: bool,
        sequences: bool,
        supervised: bool,
        renames_bias: bool,
        quantity: str | None = None,
        field_names: list[str] | None = None,
        label_names: list[str] | None = None,
    ) -> None: ...
    def locate(self, place_at: Callable[[int], tuple[str, int]]) -> None: ...
    def finish(self) -> Shard: ...
