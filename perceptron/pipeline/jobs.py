"""What a job is. Make knows a job by its target, a file in WORK; this module alone spells and reads those names."""

from __future__ import annotations

from typing import Literal

from perceptron.core.records import Record


class Stage(Record):
    """A kind of job."""

    name: str  # as the report lists it
    folder: Literal["split", "data", "schema", "train"]  # where its output goes
    file: str  # its output is this, followed by the job's round and number where it has them, as in `change.3.7`
    tool: str  # the program of bin/ that its recipe runs
    description: str  # for messages
    has_round: bool = False
    # What the number of one of its jobs counts. A stage that is too small to divide has one job, with no number.
    divided_by: Literal["shard", "section", "range", None] = None


# In the order in which they run.
COUNT = Stage(
    name="split",
    folder="split",
    file="count",
    tool="split-train",
    description="counting the input's records",
    divided_by="section",
)
SPLIT = Stage(
    name="split",
    folder="split",
    file="pieces",
    tool="split-train",
    description="splitting the input",
    divided_by="section",
)
SURVEY = Stage(
    name="survey",
    folder="data",
    file="survey",
    tool="split-train",
    description="surveying shard {number}",
    divided_by="shard",
)
TYPES = Stage(name="survey", folder="data", file="types", tool="merge-mp", description="deciding the columns' types")
PREPARE = Stage(
    name="prepare",
    folder="data",
    file="shard",
    tool="split-train",
    description="preparing shard {number}",
    divided_by="shard",
)
TOTALS = Stage(name="schema", folder="schema", file="totals", tool="merge-mp", description="adding up the shards")
SCHEMA = Stage(
    name="schema",
    folder="schema",
    file="schema",
    tool="merge-mp",
    description="gathering the schema",
    divided_by="range",
)
START = Stage(
    name="merge",
    folder="train",
    file="state",
    tool="merge-mp",
    description="the start of training",
    has_round=True,
    divided_by="range",
)
# The job that makes a range's state also deals its weights to the shards. This job is for a run that goes on later.
DEAL = Stage(
    name="merge",
    folder="train",
    file="weights",
    tool="merge-mp",
    description="dealing the weights of round {round}",
    has_round=True,
    divided_by="range",
)
STEP = Stage(
    name="train",
    folder="train",
    file="change",
    tool="train-mp",
    description="round {round}, shard {number}",
    has_round=True,
    divided_by="shard",
)
# A round of many steps and one range merges them in groups first.
GROUP_MERGE = Stage(
    name="merge",
    folder="train",
    file="change",
    tool="merge-mp",
    description="round {round}, the merge of shards {number}-{last_number}",
    has_round=True,
    divided_by="shard",
)
MERGE = Stage(
    name="merge",
    folder="train",
    file="state",
    tool="merge-mp",
    description="round {round}, the merge",
    has_round=True,
    divided_by="range",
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
    divided_by="range",
)
SCORE_TEST = Stage(
    name="score", folder="train", file="test", tool="eval-mp", description="scoring TEST", has_round=True
)

# START and GROUP_MERGE share their files' names with MERGE and STEP, and are told from them by their numbers.
_BY_FILE = {
    stage.file: stage
    for stage in (
        *(COUNT, SPLIT, SURVEY, TYPES, PREPARE, TOTALS, SCHEMA),
        *(DEAL, STEP, MERGE, SOLVE, SCORE_DEV, FINISH, SCORE_TEST),
    )
}


class Job(Record):
    stage: Stage
    round: int = 0  # from 1, counted in this run; the start is round 0
    number: int = 0  # from 1; or 0, if its stage is not divided
    last_number: int = 0  # for a GROUP_MERGE, which merges the steps from `number` to this

    @classmethod
    def from_file_name(cls, file_name: str) -> Job | None:
        """None for a file that is no job's output, such as a lock."""
        stem, *words = file_name.split(".")
        stage = _BY_FILE.get(stem.partition("-")[0])  # more may follow, as in dev-0123abcd.5
        if stage is None or len(words) - stage.has_round not in _numbers_allowed(stage):
            return None
        round = words.pop(0) if stage.has_round else "0"
        number, _, last_number = words[0].partition("-") if words else ("0", "", "")
        if not (round.isdecimal() and number.isdecimal() and (last_number or "0").isdecimal()):
            return None
        if last_number:
            if stage is not STEP:
                return None
            return cls(stage=GROUP_MERGE, round=int(round), number=int(number), last_number=int(last_number))
        if stage is MERGE:
            return state_job(int(round), int(number))
        return cls(stage=stage, round=int(round), number=int(number))

    def file_name(self, stem: str, with_round: bool = True) -> str:
        """`stem` starts with the stage's `file`."""
        parts = [stem]
        if self.stage.has_round and with_round:
            parts.append(str(self.round))
        if self.number:
            parts.append(f"{self.number}-{self.last_number}" if self.last_number else str(self.number))
        return ".".join(parts)

    @property
    def makes_change(self) -> bool:
        return self.stage is STEP or self.stage is GROUP_MERGE

    @property
    def steps(self) -> range:
        """For a job that `makes_change`: the steps whose changes that is the sum of."""
        return range(self.number, (self.last_number or self.number) + 1)

    def __str__(self) -> str:
        text = self.stage.description.format(round=self.round, number=self.number, last_number=self.last_number)
        if self.number and self.stage.divided_by != "shard":
            return f"{text} ({self.stage.divided_by} {self.number})"
        return text


def _numbers_allowed(stage: Stage) -> list[int]:
    """How many numbers may follow the round in the name of one of its files."""
    if stage.divided_by is None:
        return [0]
    return [1] if stage.divided_by == "shard" else [0, 1]


def job_numbers(count: int) -> range:
    """Those of a stage that is divided into so many sections or ranges."""
    return range(1, count + 1) if count != 1 else range(1)


def state_job(round: int, number: int = 0) -> Job:
    """The job whose output is the state after this round, or one range of it."""
    return Job(stage=MERGE if round else START, round=round, number=number)
