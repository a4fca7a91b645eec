"""The kinds of job. Make knows a job by its output, a file in WORK; this module spells and reads those names."""

from __future__ import annotations

from typing import Literal, NamedTuple


class Stage(NamedTuple):
    """A kind of job. `jobs/__init__.py` names the function that does it."""

    name: str  # as recipes and the report call it
    folder: Literal["split", "data", "schema", "train"]  # where its output goes
    file: str  # how the name of its output starts, as in `change.3.7` for round 3 and shard 7
    unit: Literal["shard", "section", "range", "group", None]  # what the number of one of its jobs counts
    action: str  # for messages

    def __reduce__(self) -> str:
        """Stages are compared by identity, so another rank must get its own."""
        return self.name.upper().replace("-", "_")


COUNT = Stage("count", "split", "count", "section", "counting the input's records")
SPLIT = Stage("split", "split", "partitions", "section", "splitting the input")
SURVEY = Stage("survey", "data", "survey", "shard", "surveying")
TYPES = Stage("types", "data", "types", None, "deciding the columns' types")
PREPARE = Stage("prepare", "data", "shard", "shard", "preparing")
TOTALS = Stage("totals", "schema", "totals", None, "adding up the shards")
SCHEMA = Stage("schema", "schema", "schema", "range", "gathering the schema")
START = Stage("start", "train", "state", "range", "the start of training")
SELECT = Stage("select", "train", "weights", "range", "selecting each shard's weights")
TRAIN = Stage("train", "train", "change", "shard", "training")
ADD = Stage("add", "train", "sum", "group", "adding up changes")
ADD_SUMS = Stage("add-sums", "train", "sums", "group", "adding up sums of changes")
MERGE = Stage("merge", "train", "state", "range", "the merge")
SOLVE = Stage("solve", "train", "solve", None, "the solver")
SCORE_DEV = Stage("score-dev", "train", "dev", None, "scoring DEV")
FINISH = Stage("finish", "train", "model", "range", "writing the model")
SCORE_TEST = Stage("score-test", "train", "test", None, "scoring TEST")
# Under RANKS, this one job does all the others in memory.
IN_MEMORY = Stage("in-memory", "train", "ranks", None, "training in memory")

PREPARING_STAGES = COUNT, SPLIT, SURVEY, TYPES, PREPARE, TOTALS, SCHEMA
TRAINING_STAGES = START, SELECT, TRAIN, ADD, ADD_SUMS, MERGE, SOLVE, SCORE_DEV, FINISH, SCORE_TEST
_BY_FILE = {stage.file: stage for stage in (*PREPARING_STAGES, *TRAINING_STAGES, IN_MEMORY)}
STAGES_ON_RANKS = SOLVE, IN_MEMORY  # whose job MPI may start as several processes


class Job(NamedTuple):
    stage: Stage
    round: int = 0  # from 1; the start is round 0
    number: int = 0  # from 1; or 0, if it is its stage's only job

    @classmethod
    def from_file_name(cls, file_name: str) -> Job | None:
        """Returns None for a file that is no job's output, such as a lock."""
        stem, *numbers = file_name.split(".")
        stage = _BY_FILE.get(stem.partition("-")[0])  # more may follow, as in dev-0123abcd.5
        if stage is None or not all(map(str.isdecimal, numbers)):
            return None
        if stage.folder != "train":
            numbers.insert(0, "0")
        needs_number = stage.unit in ("shard", "group")  # the only range or section has none
        if not 1 + needs_number <= len(numbers) <= 1 + bool(stage.unit):
            return None
        job = cls(stage, *map(int, numbers))
        return state_job(job.round, job.number) if stage is MERGE else job

    def file_name(self, stem: str, with_round: bool = True) -> str:
        """`stem` starts with the stage's `file`."""
        round = f".{self.round}" if with_round and self.stage.folder == "train" else ""
        return stem + round + (f".{self.number}" if self.number else "")

    def __str__(self) -> str:
        round = f"round {self.round}, " if self.round and self.stage is not SOLVE else ""
        if self.stage.unit == "shard" and self.number:
            return f"{round}{self.stage.action} shard {self.number}"
        return round + self.stage.action + (f" ({self.stage.unit} {self.number})" if self.number else "")


def state_job(round: int, range_number: int = 0) -> Job:
    """Returns the job whose output is the state after this round, or one range of that."""
    return Job(MERGE if round else START, round, range_number)
