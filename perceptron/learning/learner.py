"""What a learner provides. The make graph, the tools and the estimators all run these same operations.

A learner subclasses one of `ShardLearner`, `WholeDataLearner` and `Solver`, by how its work divides into jobs.
Every operation is a pure function of its arguments and the learner's settings, so a job may run anywhere, or twice.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar

from perceptron.core.errors import UserError
from perceptron.core.kernels.hashing import derive_seed
from perceptron.core.options import ITER, Option, OptionValues
from perceptron.core.records import Record
from perceptron.data.description import LearnerNeeds
from perceptron.data.label_checks import NEEDLESS_BASE_SCORES, gap_warnings, label_warnings
from perceptron.data.schema import Schema, Totals
from perceptron.data.shard import Shard
from perceptron.data.specs import STANDARDISED, InputSpec
from perceptron.evaluation.metrics import Figure
from perceptron.models.model import Model, ModelFields
from perceptron.registry import learner_class

if TYPE_CHECKING:
    from perceptron.core.ranks import Ranks
    from perceptron.prediction.predictor import ModelPredictor

StateT = TypeVar("StateT", bound="State")
ChangeT = TypeVar("ChangeT", bound="Record")
ModelT = TypeVar("ModelT", bound="Model")
Value = TypeVar("Value")

NOTHING_TO_LEARN = (
    "the model to continue from has learned from all of this data already, among other data, so it stays as it is; "
    "to change it, train on all the data"
)


class LearnerSettings(Record):
    type: str  # the value of TYPE
    options: OptionValues  # a value for each of the learner's flags
    seed: int
    mix: str


class FeatureMemory(NamedTuple):
    """The fewest bytes that one feature takes."""

    training: int  # in a process that trains it
    model: int  # in one that makes its model
    remedy: str | None = None  # the learner's own way to need less


class State(Record):
    """All that training knows between two rounds. Each learner adds its own fields, such as weights."""

    round: int  # how many rounds it has had, including those of the model that training started from
    finished: bool = False  # whether more rounds would be of no use


class Learner(ABC, Generic[StateT, ModelT]):
    state_type: type[StateT]
    model_type: type[ModelT]

    flags: tuple[Option[Any], ...] = ()
    # Those flags that change no state, such as a limit on the rounds. Runs that differ only in them share their rounds.
    incidental_flags: tuple[Option[Any], ...] = ()
    own_flags: tuple[Option[Any], ...] = ()  # those whose value in another type of model means something else
    needs = LearnerNeeds(supervised=True, numbers=STANDARDISED)
    takes_sequences = False
    takes_several_labels = False  # for one row
    takes_base_scores = False  # see `Shard.base_scores`
    # Whether it converges, so that a state can be `finished`. Its last round is then the answer, whatever DEV says.
    may_finish_early = False
    mixes = False  # whether MIX applies
    needs_alike_shards = False  # whether it learns badly unless each shard has about the labels of all the data
    continues: tuple[str, ...] = ()  # the types of model that it can start from
    chosen_flags: frozenset[str] = frozenset()  # the names of those that the user or the starting model gave

    def __init__(self, settings: LearnerSettings) -> None:
        self.settings = settings

    def option(self, flag: Option[Value]) -> Value:
        return flag.value_in(self.settings.options)

    @staticmethod
    def implied(options: OptionValues, given: OptionValues) -> OptionValues:
        """All its options, with any that follow from those that the user gave."""
        return options

    def for_input(self, spec: InputSpec) -> Self:
        """This learner, with any defaults that depend on the input."""
        return self

    def for_rounds(self, given: int | None) -> Self:
        """The same for ITER."""
        return self

    def check(self, spec: InputSpec, init: Model | None) -> None:
        """Refuses, before any work, input or a starting model that does not suit."""
        name = self.settings.type
        if spec.has_sequences and not self.takes_sequences:
            raise UserError(f"the {name} learner takes rows, and {spec.format} has sequences; use mp, crf or lbfgs")
        if init and not self.can_continue(init):
            remedy = f"set TYPE (--type) to {init.type}" if self.continues else "leave INIT (--init) unset"
            raise UserError(f"the {name} learner cannot continue from this {init.type} model; {remedy}")
        if spec.is_treebank and not self.needs.treebank:
            raise UserError(f"the {name} learner predicts one column; for several, leave TYPE (--type) unset")
        if self.needs.treebank and not spec.is_treebank:
            raise UserError(f"the {name} learner reads conllu, and the input is {spec.format}")

    def check_given(self, given: OptionValues) -> None:
        """Refuses a flag that the user gave, and that the type or the other flags leave without effect."""

    def check_variables(self, rounds: int | None, mix: str | None, patience: int | None = None) -> None:
        """Refuses an ITER, a MIX or a PATIENCE that would have no effect. None stands for one that was not given."""
        name = self.settings.type
        if mix and not self.mixes:
            raise UserError(f"MIX (--mix) does not apply to the {name} learner, which mixes no weights; leave it out")
        if rounds and rounds > 1 and self.has_one_round:
            raise UserError(f"ITER (--iter) is {rounds}, but the {name} learner has just one round; leave it out")
        if patience and self.has_one_round:
            raise UserError(f"PATIENCE does not apply to TYPE={name}, which has just one round; leave it out")

    @property
    def has_one_round(self) -> bool:
        return self.round_limit(ITER.default) == 1

    def check_data(self, totals: Totals) -> list[str]:
        """Refuses what only all the data can show not to suit. Returns any warnings."""
        if totals.has_base_scores and (not self.takes_base_scores or totals.score_count > 1):
            raise UserError(NEEDLESS_BASE_SCORES)
        if totals.input.several_labels and not self.takes_several_labels:
            name = self.settings.type
            raise UserError(f"some rows have several labels, and {name} learns one a row; use TYPE=logistic (--type)")
        of_annotation = totals.span_counts.warnings() + gap_warnings(totals.gap_count)
        return of_annotation + label_warnings(totals.input, totals.labels, totals.example_count)

    def has_nothing_to_learn(self, totals: Totals) -> bool:
        """Whether the model to continue from has learned from all this data, and so is the result as it stands."""
        return False

    def can_continue(self, init: Model) -> bool:
        return init.type in self.continues

    def round_limit(self, requested: int) -> int:
        """How many rounds it runs at most, given ITER or its default. A solver has its own limit in place of that."""
        return requested

    def most_rounds(self, given: int | None) -> int:
        """Returns the limit for a run. An ITER that is `given` binds even a solver."""
        limit = self.round_limit(given or ITER.default)
        return min(limit, given or limit)

    def job_count(self, shard_count: int) -> int:
        """How many steps a round has. A solver has none."""
        return 0

    def weights_per_feature(self, totals: Totals) -> int:
        """About how many a state holds. Large states are divided among jobs."""
        return 1

    def memory_per_feature(self, totals: Totals, key_count: int) -> FeatureMemory:
        """A learner that may need far more memory than its data does says so here."""
        return FeatureMemory(training=0, model=0)

    @abstractmethod
    def start(self, schema: Schema, init: ModelT | None) -> StateT:
        """The state before the first round."""

    def summary(self, state: StateT) -> list[Figure]:
        """How the round that made this state went. It must not use the state's arrays."""
        return []

    def warning(self, state: StateT) -> str | None:
        """For the last state, if that is not all that was asked for. It must not use the state's arrays."""
        return None

    def last_warning(self, state: StateT, round_count: int) -> str | None:
        """The warning for training that has ended in this state, after so many rounds."""
        return self.warning(state)

    @abstractmethod
    def export(self, state: StateT, schema: Schema, common: ModelFields) -> ModelT:
        """The model, from the fields that all models have and its own.

        `common` has all the schema's keys, of which the model may keep fewer. Their names are filled in afterwards.
        """

    @staticmethod
    @abstractmethod
    def predictor(model: ModelT) -> ModelPredictor:
        """Import the predictor in here, since training jobs do without NumPy."""

    def finished(self, model: ModelT, schema: Schema, init: ModelT | None) -> ModelT:
        """The exported model, with what only further training needs. Scoring a round does without that."""
        return model


class RoundLearner(Learner[StateT, ModelT], Generic[StateT, ChangeT, ModelT]):
    """In each round, jobs take a step from the same state, and their changes are merged into the next state."""

    change_type: type[ChangeT]

    @abstractmethod
    def job_count(self, shard_count: int) -> int: ...

    @abstractmethod
    def take_step(self, state: StateT, job: int, shards: Sequence[Callable[[], Shard]]) -> ChangeT:
        """The step of one job, numbered from 1. Each of `shards` loads an indexed shard."""

    @abstractmethod
    def combine(self, changes: list[ChangeT]) -> ChangeT:
        """Several changes as one. It must be associative, because merges form a tree."""

    @abstractmethod
    def advance(self, state: StateT, total: ChangeT) -> StateT:
        """The next state, from the combination of all the round's changes."""

    def seed_for(self, state: StateT, job: int) -> int:
        return derive_seed(self.settings.seed, state.round, job)


class ShardLearner(RoundLearner[StateT, ChangeT, ModelT]):
    """There is a job for each shard, which sees that shard alone."""

    mixes = True

    @abstractmethod
    def step(self, state: StateT, shard: Shard, job: int) -> ChangeT:
        """The shard has its `index`, and may be empty."""

    def job_count(self, shard_count: int) -> int:
        return shard_count

    def take_step(self, state: StateT, job: int, shards: Sequence[Callable[[], Shard]]) -> ChangeT:
        return self.step(state, shards[job - 1](), job)


class WholeDataLearner(RoundLearner[StateT, ChangeT, ModelT]):
    """Every job sees all the shards, and the jobs divide something else among them, such as trees."""

    @abstractmethod
    def step(self, state: StateT, shards: list[Shard], job: int) -> ChangeT: ...

    def take_step(self, state: StateT, job: int, shards: Sequence[Callable[[], Shard]]) -> ChangeT:
        return self.step(state, [load() for load in shards], job)


class Solver(Learner[StateT, ModelT]):
    """One job runs all the rounds. It may be several MPI ranks, which divide the shards among them."""

    may_finish_early = True

    @property
    def has_one_round(self) -> bool:
        return False

    def last_warning(self, state: StateT, round_count: int) -> str | None:
        if not state.finished and round_count < self.round_limit(ITER.default):
            return f"stopped at ITER (--iter) {round_count}, short of the optimum; raise it, or leave it out"
        return self.warning(state)

    @abstractmethod
    def solve(self, state: StateT, shards: list[Shard], ranks: Ranks) -> Iterator[StateT]:
        """The state after each later round, up to one that is `finished`. `shards` are those of this rank."""

    @abstractmethod
    def share_done(self, state: StateT) -> float:
        """How far it has come, from 0 to 1, for the progress bar. It must not use the state's arrays."""


AnyLearner = Learner[State, Model]
AnyRoundLearner = RoundLearner[State, Record, Model]


def flags_implied_by(formula: str | None) -> OptionValues:
    """`y ~ x - 1` stands for `--bias 0`."""
    from perceptron.data.formats.tables.formula_tokens import has_intercept

    return {} if formula is None or has_intercept(formula) else {"bias": 0.0}


def learner_for(settings: LearnerSettings) -> AnyLearner:
    return learner_class(settings.type)(settings)


def new_learner(
    type_name: str, given: OptionValues, seed: int, mix: str, init: Model | None = None, rounds: int | None = None
) -> AnyLearner:
    """A flag that is not `given` has its value in the model to continue from, or else its default."""
    learner_type, inherited = learner_class(type_name), dict(init.options) if init else {}
    for flag in learner_type.own_flags if init and init.type != type_name else ():
        inherited.pop(flag.name, None)
    options = learner_type.implied({flag.name: flag.value_in(inherited | given) for flag in learner_type.flags}, given)
    learner = learner_for(LearnerSettings(type=type_name, options=options, seed=seed, mix=mix))
    learner.chosen_flags = frozenset(inherited | given)
    learner.check_given(given)
    return learner.for_rounds(rounds)
