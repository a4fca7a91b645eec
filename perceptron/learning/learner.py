"""What every learner provides. The make graph, the tools and the estimators all run these same operations."""

from __future__ import annotations

from perceptron.core.errors import UserError
from perceptron.core.kernels.hashing import derive_seed
from perceptron.core.store import Bundle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from perceptron.core.options import Option
    from perceptron.core.ranks import Ranks
    from perceptron.core.store import Meta
    from perceptron.data.formats.reader import Reader

# How many changes one merge takes; mk/round.mk builds the same tree.
FAN_IN = 32


class Plan:
    """How a learner's work divides: `rounds` of `jobs` steps each.

    If it `reads_all`, a step has every shard, and not just its own.
    If it `solves`, there are no steps and merges: one job, of as many ranks as the user wants, runs all the rounds.
    """

    def __init__(self, rounds: int, jobs: int, solves: bool = False, reads_all: bool = False) -> None:
        self.rounds = rounds
        self.jobs = jobs
        self.solves = solves
        self.reads_all = reads_all


class Learner:
    """Every operation is a pure function of its arguments and `settings`, so a job may run anywhere, or twice.

    A state's meta has `round`, which counts on from the model that training started from, and, for a learner
    that `converges`, `converged` once no further round is wanted.
    """

    declared: tuple[Option, ...] = ()
    supervised = True
    numbers = "standardised"  # how it wants a table's: or "centred" on their mean, or as "precise" as can be
    takes_sequences = False
    converges = False
    continues: tuple[str, ...] = ()  # the types of model that it can start from

    def __init__(self, type: str, options: Meta, seed: int, mix: str) -> None:
        self.type = type
        self.options = {option.name: options.get(option.name, option.default) for option in self.declared}
        self.seed = seed
        self.mix = mix

    @property
    def settings(self) -> Meta:
        return {"type": self.type, "options": self.options, "seed": self.seed, "mix": self.mix}

    @property
    def needs(self) -> Meta:
        """What it asks of a reader."""
        return {"supervised": self.supervised, "numbers": self.numbers}

    def check(self, reader: Reader, init: Bundle | None) -> None:
        """Refuses, before any work, input or a starting model that does not suit."""
        if reader.sequences and not self.takes_sequences:
            raise UserError(f"the {self.type} learner takes rows, and {reader.spec['format']} has sequences; use mp")
        if init and init.meta["type"] not in self.continues:
            remedy = f"set TYPE (--type) to {init.meta['type']}" if self.continues else "leave INIT (--init) unset"
            raise UserError(f"the {self.type} learner cannot continue from this {init.meta['type']} model; {remedy}")

    def plan(self, shards: int, rounds: int) -> Plan:
        return Plan(rounds, shards)

    def start(self, schema: Bundle, init: Bundle | None) -> Bundle:
        """The state before the first round."""
        raise NotImplementedError

    def step(self, state: Bundle, shard: Bundle, number: int) -> Bundle:
        """One job's change. `shard` is joined with its index, and jobs are numbered from 1."""
        raise NotImplementedError

    def step_on_all(self, state: Bundle, shards: list[Bundle], number: int) -> Bundle:
        """Instead of `step`, for a plan that `reads_all`."""
        raise NotImplementedError

    def combine(self, changes: list[Bundle]) -> Bundle:
        """Several changes as one. It is associative, so that merges can form a tree."""
        raise NotImplementedError

    def advance(self, state: Bundle, total: Bundle) -> Bundle:
        """The next round's state, from the combination of all changes."""
        raise NotImplementedError

    def solve(self, state: Bundle, shards: list[Bundle], ranks: Ranks) -> Iterator[Bundle]:
        """Instead of steps and merges: each later round's state, on a rank that holds these shards."""
        raise NotImplementedError

    def summary(self, state: Meta) -> dict[str, float]:
        """How the round went, by name, from the meta of the state that it made."""
        return {}

    def share_done(self, state: Meta) -> float:
        """For a plan that `solves`, whose rounds are only a limit: how far it has come, from 0 to 1."""
        raise NotImplementedError

    def shortfall(self, state: Meta) -> str | None:
        """A warning, if this last state is not all that was asked for."""
        return None

    def export(self, state: Bundle, schema: Bundle) -> Bundle:
        """The model's arrays, which include the `keys` of the features that it uses, and any meta of its own."""
        raise NotImplementedError

    def finish(self, state: Bundle, schema: Bundle, named: Iterable[Bundle]) -> Bundle:
        """The model. Features take their names from `named`: the shards, and the model that training started from."""
        from perceptron.core.kernels.names import collect_names

        exported = self.export(state, schema)
        names, name_ends = collect_names(exported["keys"], named)
        meta = {"type": self.type, "options": self.options, "examples": sum(schema.meta["shard_sizes"])}
        meta |= {"input": schema.meta["input"], "labels": schema.meta["labels"]}
        return Bundle(meta, {"names": names, "name_ends": name_ends}) | exported

    def seed_for(self, state: Bundle, number: int) -> int:
        return derive_seed(self.seed, state.meta["round"], number)
