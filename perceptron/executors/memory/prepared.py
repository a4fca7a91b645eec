"""Training on shards that are already in memory, as the estimators have them, and `train-mp` its only one."""

from collections.abc import Callable
from math import inf

from perceptron.core.errors import warn
from perceptron.core.ranks import Ranks
from perceptron.core.records import replace
from perceptron.core.threads import Map
from perceptron.data.schema import Totals
from perceptron.data.shard import Shard
from perceptron.data.specs import InputSpec
from perceptron.evaluation.scores import Scores
from perceptron.executors.memory.training import Training
from perceptron.graph.jobs import SCORE_DEV
from perceptron.graph.rules import PLAIN_FOLDERS
from perceptron.jobs.finish import whole_model
from perceptron.learning.learner import NOTHING_TO_LEARN, AnyLearner, State
from perceptron.models.model import Model
from perceptron.workspace.memory import MemoryWorkspace
from perceptron.workspace.placement import Placement
from perceptron.workspace.plan import Plan

# A script that mixes by hand gives each shard the mixed model, for a pass or a few.
_MOST_ROUNDS_BETWEEN_MIXES = 5


class InMemory(MemoryWorkspace):
    """`rounds` is ITER, if that is given. `on_round` is called with the state after each."""

    def __init__(
        self,
        learner: AnyLearner,
        spec: InputSpec,
        shards: list[Shard],
        rounds: int | None = None,
        min_count: int = 1,
        init: Model | None = None,
        parallel_map: Map = map,
        judge: Callable[[Model, Totals], Scores] | None = None,
        on_round: Callable[[State], None] = lambda state: None,
    ) -> None:
        plan = Plan(
            folders=replace(PLAIN_FOLDERS, dev=SCORE_DEV.file if judge else None),
            shard_count=len(shards),
            step_count=learner.job_count(len(shards)),
            input=spec,
            learner=learner.settings,
            min_count=min_count,
            round_limit=learner.most_rounds(rounds) if any(shard.example_count for shard in shards) else 0,
            is_step_of_mixing=len(shards) == 1 and (rounds or inf) <= _MOST_ROUNDS_BETWEEN_MIXES,
            job_scale=inf,  # threads share one state, so it needs no ranges
        )
        super().__init__(plan, Ranks(), Placement.of(plan), init)
        self.judge, self.on_state = judge, on_round
        self._training = Training(self, parallel_map)
        for number, shard in enumerate(shards, 1):
            self.save_shard(number, shard)

    def prepare(self) -> None:
        if not self.key_count:
            self._training.prepare()

    def train(self) -> Model:
        """Returns the model of the best round. Any warning of how training ended is in `rounds()`."""
        self.prepare()
        if self.init and self.learner.has_nothing_to_learn(self.totals):
            warn(NOTHING_TO_LEARN)
            return self.init
        for warning in self.learner.check_data(self.totals):
            warn(warning)
        return whole_model(self._training.train())
