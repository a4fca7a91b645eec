"""What a job is. Make knows a job by its target, a file in WORK; this module alone spells and reads those names."""

from __future__ import annotations

from typing import Literal

from perceptron.core.records import Record


class Stage(Record):
    """A kind of job."""

    name: str  # as the report lists it
    folder: Literal["split", "data", "schema", "train"]  # where its output goes
    file: str  # its output is this, followed by the job's round and shard where it has them, as in `change.3.7`
    tool: str  # the program of bin/ that its recipe runs
    description: str  # for messages
    has_round: bool = False
    has_shard: bool = False


# In the order in which they run.
SPLIT = Stage(name="split", folder="split", file="pieces", tool="split-train", description="splitting the input")
SURVEY = Stage(
    name="survey",
    folder="data",
    file="survey",
    tool="split-train",
    description="surveying shard {shard}",
    has_shard=True,
)
TYPES = Stage(name="survey", folder="data", file="types", tool="merge-mp", description="deciding the columns' types")
PREPARE = Stage(
    name="prepare",
    folder="data",
    file="shard",
    tool="split-train",
    description="preparing shard {shard}",
    has_shard=True,
)
SCHEMA = Stage(name="schema", folder="schema", file="schema", tool="merge-mp", description="gathering the schema")
START = Stage(
    name="merge", folder="train", file="state", tool="merge-mp", description="the start of training", has_round=True
)
STEP = Stage(
    name="train",
    folder="train",
    file="change",
    tool="train-mp",
    description="round {round}, shard {shard}",
    has_round=True,
    has_shard=True,
)
# A round of many steps merges them in groups first.
GROUP_MERGE = Stage(
    name="merge",
    folder="train",
    file="change",
    tool="merge-mp",
    description="round {round}, the merge of shards {shard}-{last_shard}",
    has_round=True,
    has_shard=True,
)
MERGE = Stage(
    name="merge", folder="train", file="state", tool="merge-mp", description="round {round}, the merge", has_round=True
)
# A solver's one job takes the place of all steps and merges. Its own target is never written.
SOLVE = Stage(name="train", folder="train", file="solve", tool="train-mp", description="the solver")
SCORE_DEV = Stage(
    name="score", folder="train", file="dev", tool="eval-mp", description="round {round}, scoring DEV", has_round=True
)
FINISH = Stage(
    name="finish",
    folder="train",
    file="model",
    tool="merge-mp",
    description="writing the model of round {round}",
    has_round=True,
)
SCORE_TEST = Stage(
    name="score", folder="train", file="test", tool="eval-mp", description="scoring TEST", has_round=True
)

# START and GROUP_MERGE share their files' names with MERGE and STEP, and are told from them by their numbers.
_BY_FILE = {
    stage.file: stage
    for stage in (SPLIT, SURVEY, TYPES, PREPARE, SCHEMA, STEP, MERGE, SOLVE, SCORE_DEV, FINISH, SCORE_TEST)
}


class Job(Record):
    stage: Stage
    round: int = 0  # from 1, counted in this run; the start is round 0
    shard: int = 0  # from 1. For a step, it is the step's number in its round
    last_shard: int = 0  # for a GROUP_MERGE, which merges the steps from `shard` to this

    @classmethod
    def from_file_name(cls, file_name: str) -> Job | None:
        """None for a file that is no job's output, such as a lock."""
        stem, *numbers = file_name.split(".")
        stage = _BY_FILE.get(stem.partition("-")[0])  # a hash may follow, as in dev-0123abcd.5
        if stage is None or len(numbers) != stage.has_round + stage.has_shard:
            return None
        shard, _, last_shard = numbers[-1].partition("-") if stage.has_shard else ("0", "", "")
        round = numbers[0] if stage.has_round else "0"
        if not (round.isdecimal() and shard.isdecimal() and (last_shard or "0").isdecimal()):
            return None
        if stage is MERGE:
            return state_job(int(round))
        if last_shard:
            if stage is not STEP:
                return None
            return cls(stage=GROUP_MERGE, round=int(round), shard=int(shard), last_shard=int(last_shard))
        return cls(stage=stage, round=int(round), shard=int(shard))

    def file_name(self, stem: str) -> str:
        """`stem` is the stage's `file`, perhaps with a hash."""
        parts = [stem]
        if self.stage.has_round:
            parts.append(str(self.round))
        if self.stage.has_shard:
            parts.append(f"{self.shard}-{self.last_shard}" if self.last_shard else str(self.shard))
        return ".".join(parts)

    @property
    def makes_change(self) -> bool:
        """If so, its output is removed once a merge has taken it in."""
        return self.stage is STEP or self.stage is GROUP_MERGE

    @property
    def steps(self) -> range:
        """For a job that `makes_change`: the steps whose changes that is the sum of."""
        return range(self.shard, (self.last_shard or self.shard) + 1)

    def __str__(self) -> str:
        return self.stage.description.format(round=self.round, shard=self.shard, last_shard=self.last_shard)


def state_job(round: int) -> Job:
    """The job whose output is the state after this round."""
    return Job(stage=MERGE if round else START, round=round)
