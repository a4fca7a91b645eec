"""How long a run's jobs took, and where, from their logs."""

import glob
import os
from collections import defaultdict
from statistics import median
from typing import NamedTuple

from perceptron.core.store import Meta
from perceptron.pipeline.logs import describe, read_log
from perceptron.pipeline.run import Run

_STAGES = {"pieces": "split", "survey": "survey", "types": "survey", "shard": "prepare", "schema": "schema"}
_STAGES |= {"change": "train", "solve": "train", "state": "merge", "dev": "score", "test": "score", "model": "finish"}
# A straggler takes this many times as long as the median of the jobs that it ran beside.
SLOW = 1.5


class Timing(NamedTuple):
    name: str
    stage: str
    round: int | None  # of a shard's training job
    host: str
    seconds: float


def finished_jobs(run: Run) -> list[Timing]:
    rounds, jobs = len(run.finished_rounds()), []
    for folder in run.names.values():
        for log in sorted(glob.glob(os.path.join(glob.escape(run.path(folder)), "logs", "*.log"))):
            for event in read_log(log):
                kind, *numbers = event["job"].split(".")
                # A longer run may share the folder.
                later = folder == run.names["train"] and numbers and int(numbers[0]) > rounds
                if event["event"] == "finished" and not later:
                    stage = "merge" if "-" in "".join(numbers) else _STAGES.get(kind.partition("-")[0], kind)
                    round = int(numbers[0]) if stage == "train" and numbers else None
                    jobs.append(Timing(describe(event["job"]), stage, round, event["host"], event["seconds"]))
    return jobs


def summarised(jobs: list[Timing], field: str) -> list[Meta]:
    groups = defaultdict(list)
    for job in jobs:
        groups[getattr(job, field)].append(job.seconds)
    return [
        {"name": name, "jobs": len(times), "median": median(times), "longest": max(times), "total": sum(times)}
        for name, times in groups.items()
    ]


def stragglers(jobs: list[Timing], most: int = 10) -> list[tuple[Timing, float]]:
    """Each with its time as a multiple of the median; those that held the run up longest come first."""
    groups = defaultdict(list)
    for job in jobs:
        if job.stage in ("survey", "prepare", "train"):
            groups[job.stage, job.round].append(job)
    medians = {key: median(job.seconds for job in group) for key, group in groups.items()}
    slow = [
        (job, medians[key]) for key, group in groups.items() for job in group if job.seconds > SLOW * medians[key] > 0
    ]
    slow.sort(key=lambda pair: pair[1] - pair[0].seconds)
    return [(job, job.seconds / usual) for job, usual in slow[:most]]
