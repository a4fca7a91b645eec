"""From settings to a plan: every check that can be made before starting, and the names of the run's folders."""

import os
from contextlib import suppress
from pathlib import Path

from perceptron.core import store
from perceptron.core.errors import DamagedFile, UserError
from perceptron.core.extras import PACKAGE
from perceptron.core.files import check_output
from perceptron.core.kernels.hashing import hash64
from perceptron.core.store import Bundle, Meta
from perceptron.data.formats.detect import training_reader
from perceptron.data.formats.reader import Reader
from perceptron.data.formats.sources import Source, find_sources
from perceptron.learning.learner import Plan
from perceptron.learning.model_files import read_start
from perceptron.learning.training import new_learner
from perceptron.pipeline.run import Run, signature

_DIGEST_CHUNK = 1 << 20
# Where and how loudly jobs run is no part of what they make.
INCIDENTAL = ("run", "merge_on", "mpiexec", "v", "work", "tmpdir")


def folder_name(kind: str, *deciding: object) -> str:
    return f"{kind}-{hash64(store.to_json(deciding).encode()):016x}"


def code_digest() -> int:
    """Other code may compute other things, so it gets other folders."""
    digest = 0
    for path in sorted(path for path in Path(PACKAGE).rglob("*") if path.suffix in (".py", ".so")):
        digest = hash64(path.read_bytes(), digest)
    return digest


class Fingerprints:
    """Digests of files' contents. One is remembered in WORK for as long as the file's size, times and inode hold."""

    def __init__(self, work: str) -> None:
        self.folder = os.path.join(work, folder_name("digests"))
        self.fresh: dict[str, int] = {}

    def describe(self, path: str) -> Meta:
        path = os.path.realpath(path)
        status = os.stat(path)
        identity = path, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
        note = os.path.join(self.folder, folder_name("file", *identity))
        try:
            digest = store.load(note).meta["digest"]
        except (FileNotFoundError, DamagedFile):
            digest = 0
            with open(path, "rb") as file:
                while chunk := file.read(_DIGEST_CHUNK):
                    digest = hash64(chunk, digest)
            self.fresh[note] = digest
        return {"path": path, "signature": signature(status), "digest": digest}

    def remember(self) -> None:
        for note, digest in self.fresh.items():
            with suppress(OSError):  # it only saves time
                store.save(note, Bundle({"digest": digest}))


def plan_run(settings: Meta, given: dict[str, str]) -> tuple[Run, Fingerprints]:
    """Reads the inputs, and writes nothing."""
    sources = {role: _sources(role, settings) for role in ("input", "dev", "test") if settings[role]}
    inputs = [source.path for group in sources.values() for source in group] + [settings["template"] or ""]
    if settings["output"] == "-":
        raise UserError("OUTPUT must name a file")
    check_output(settings["output"], inputs)
    starts = {"init": settings["init"], "prior": settings["opts"].get("prior")}
    init = read_start(**starts)
    learner = new_learner(settings["type"], settings["opts"], settings["seed"], settings["mix"], init)
    reader = training_reader(sources["input"], settings, learner.needs, init.meta["input"] if init else None)
    learner.check(reader, init)

    fingerprints = Fingerprints(settings["work"])
    files = {role: _files(group, reader, fingerprints) for role, group in sources.items()}
    files |= {role: [fingerprints.describe(path) | {"dialect": None}] if path else [] for role, path in starts.items()}
    contents = {role: [(file["digest"], file["dialect"]) for file in group] for role, group in files.items()}
    shards, encoding = settings["shard"], settings["encoding"]
    split = folder_name(
        "split", code_digest(), contents["input"], reader.spec["format"], encoding, shards, settings["seed"]
    )
    data = folder_name("data", split, reader.spec)
    schema = folder_name("schema", data, settings["min_count"], contents["init"], contents["prior"])
    shape = learner.plan(shards, settings["iter"])
    ranks = _ranks(settings, shape)
    train = folder_name("train", schema, learner.settings, ranks)  # their number decides the order of sums
    names = {"split": split, "data": data, "schema": schema, "train": train}
    names |= {role: folder_name(role, contents[role], encoding) for role in ("dev", "test") if role in files}

    plan = {name: settings[name] for name in ("shard", "seed", "encoding", "min_count", "patience")}
    plan |= {"files": files, "names": names, "input": reader.spec, "learner": learner.settings}
    plan |= {"surveyed": reader.needs_survey, "ranks": ranks}
    plan |= {"rounds": shape.rounds, "jobs": shape.jobs, "output": os.path.abspath(settings["output"])}
    # However its variables are spelled, the same work for the same OUTPUT is the same run.
    name = folder_name(
        "run", plan | {"files": {role: [(f["path"], f["signature"]) for f in files[role]] for role in files}}
    )
    plan["given"] = {name: value for name, value in given.items() if name not in INCIDENTAL}
    return Run(os.path.join(settings["work"], name), plan), fingerprints


def _ranks(settings: Meta, shape: Plan) -> int:
    """0 for a learner that works in steps and merges."""
    if settings["ranks"] > 1 and not shape.solves:
        raise UserError(f"RANKS does not apply to TYPE={settings['type']}, whose jobs are spread by RUN or gxpc make")
    if settings["ranks"] > settings["shard"]:
        raise UserError(f"RANKS={settings['ranks']}: each rank needs a shard, so raise SHARD to at least that")
    return settings["ranks"] * shape.solves


def _sources(role: str, settings: Meta) -> list[Source]:
    sources = find_sources(settings[role], settings["encoding"])
    for source in sources:
        if source.is_stream:
            raise UserError(f"{role.upper()}={source.path}: make needs a file that it can read again, not a pipe")
    if not (sources := [source for source in sources if not source.is_empty()]):
        raise UserError(f"{role.upper()}={settings[role]}: is empty")
    return sources


def _files(sources: list[Source], reader: Reader, fingerprints: Fingerprints) -> list[Meta]:
    dialects = [reader.dialect(source, True) for source in sources]
    return [
        fingerprints.describe(source.path) | {"name": source.name, "dialect": dialect}
        for source, dialect in zip(sources, dialects, strict=True)
    ]
