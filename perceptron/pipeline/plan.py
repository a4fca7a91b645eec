"""The plan of a run: all that a job needs to know, so that its command can be just a plan and a target."""

from __future__ import annotations

from perceptron.core.options import OptionValues
from perceptron.core.records import Record
from perceptron.data.formats.dialects import Dialect
from perceptron.data.formats.overrides import Overrides
from perceptron.data.formats.shares import Share
from perceptron.data.specs import InputSpec
from perceptron.learning.learner import LearnerSettings


class InputFile(Record):
    """One of the user's files, as it was when the run was planned."""

    name: str  # as the user gave it, for messages
    path: str  # absolute
    size: int
    modified: int  # in nanoseconds
    changed: int = 0  # its ctime, which no program can set back
    digest: int  # of its contents
    dialect: Dialect  # None for a model
    partition: dict[str, str] = {}  # as in `Source`


class Section(Record):
    """The part of the input that one job splits: some consecutive files, or some whole records of one."""

    first_file: int  # its position among the input's files
    file_count: int = 1
    start: int = 0  # in bytes
    end: int | None = None  # None for the file's own end


class Folders(Record):
    """Names in WORK. Each ends in a hash of all that decides what it holds, so a file that exists is right."""

    split: str
    data: str
    schema: str
    train: str
    # These start the names of files in the train folder, which also depend on something that its rounds do not.
    model: str
    dev: str | None  # None if no rounds are scored
    test: str | None

    def all(self) -> list[str]:
        return [self.split, self.data, self.schema, self.train]


class Trial(Record):
    """What sets a run apart from the others of a study. It is only scored, and writes no model."""

    values: OptionValues  # of the flags that SWEEP varies
    fold: int = 0  # from 1; 0 without FOLDS


class Plan(Record):
    input_files: list[InputFile]
    dev_files: list[InputFile]
    test_files: list[InputFile]
    init_file: InputFile | None
    prior_file: InputFile | None
    encoding: str
    overrides: Overrides
    input: InputSpec  # before any survey
    needs_survey: bool
    sections: list[Section]  # none for a format that needs no split

    # The input is split into shards numbered from 1. Those that are held out take the place of DEV: they are scored
    # after each round, and never reach the survey, the schema or a step.
    shard_count: int
    held_out_shards: list[int]
    share: Share | None = None  # for DEV=10% and the like

    learner: LearnerSettings
    min_count: int
    round_limit: int
    has_chosen_limit: bool = False  # whether folds chose that number
    patience: int | None
    step_count: int  # in a round; 0 for a solver
    rank_count: int  # 0 unless the learner is a solver

    job_scale: float  # see division.py
    keeps_all: bool
    folders: Folders
    output: str  # absolute
    privacy_mask: int = 0  # the permissions that all it writes must lack
    trial: Trial | None = None
    trial_folders: list[str] = []  # in WORK: of the trials that chose this run's flags and rounds
    variables: dict[str, str]  # those that the user gave and that matter to the result, by lower-case name

    @property
    def training_shards(self) -> list[int]:
        held_out = set(self.held_out_shards)
        return [shard for shard in range(1, self.shard_count + 1) if shard not in held_out]

    @property
    def starting_files(self) -> list[InputFile]:
        return [file for file in (self.init_file, self.prior_file) if file]

    @property
    def has_solver(self) -> bool:
        return self.rank_count > 0
