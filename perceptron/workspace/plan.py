"""The plan of a run: all that a job needs to know, so that its command can be just a plan and a target."""

from perceptron.core.options import OptionValues
from perceptron.core.records import Record
from perceptron.data.description import ENCODING
from perceptron.data.io.dialects import Dialect
from perceptron.data.io.overrides import NO_OVERRIDES, Overrides
from perceptron.data.io.shares import Share
from perceptron.data.specs import InputSpec
from perceptron.graph.rules import Graph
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
    group: int = 0  # its position among the plan's `groups`


class FileGroup(Record):
    """Consecutive files, and the shards that their records go to. Only hosts with different files make several."""

    first_file: int  # its position among the input's files
    file_count: int
    first_shard: int  # from 1
    shard_count: int

    @property
    def shards(self) -> range:
        return range(self.first_shard, self.first_shard + self.shard_count)


class Trial(Record):
    """What sets a run apart from the others of a study. It is only scored, and writes no model."""

    values: OptionValues  # of the flags that SWEEP varies
    fold: int = 0  # from 1; 0 without FOLDS


class Plan(Graph):
    """A run's graph, before any ranges are known, and the settings that its jobs follow."""

    input: InputSpec  # before any survey
    learner: LearnerSettings
    min_count: int
    round_limit: int
    has_chosen_limit: bool = False  # whether folds chose that number
    patience: int | None = None
    is_in_memory: bool = False  # whether ranks do all its jobs, and WORK gets only the rounds
    rank_count: int = 1  # for that, or for a solver
    range_multiple: int = 1  # the number of ranges is a multiple of this, so that ranks and threads get equal shares
    is_step_of_mixing: bool = False  # whether a script seems to train it on one shard, to mix it with others
    job_scale: float  # see graph/job_counts.py

    # The rest is for a run on files.
    input_files: list[InputFile] = []
    dev_files: list[InputFile] = []
    test_files: list[InputFile] = []
    init_file: InputFile | None = None
    prior_file: InputFile | None = None
    encoding: str = ENCODING.default
    overrides: Overrides = NO_OVERRIDES
    groups: list[FileGroup] = []
    sections: list[Section] = []
    share: Share | None = None  # for DEV=10% and the like
    keeps_all: bool = False
    output: str = ""  # absolute
    privacy_mask: int = 0  # the permissions that all it writes must lack
    trial: Trial | None = None
    trial_folders: list[str] = []  # in WORK: of the trials that chose this run's flags and rounds
    tool_command: str | None = None  # if it is not make that runs it
    variables: dict[str, str] = {}  # those that the user gave and that matter to the result, by lower-case name

    def files_of(self, part: Section | FileGroup) -> list[InputFile]:
        return self.input_files[part.first_file :][: part.file_count]

    @property
    def starting_files(self) -> list[InputFile]:
        return [file for file in (self.init_file, self.prior_file) if file]
