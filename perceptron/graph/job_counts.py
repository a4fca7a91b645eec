"""Into how many jobs the split divides; `data/key_ranges.py` has the same for the merges. Neither changes the model.

No stage has more jobs than there are shards, since that is how many cores the user expects to fill.
"""

import os

# A section of the input should be worth the start of a process.
_BYTES_A_SECTION = 4_000_000
# A job opens a file of each section.
_MOST_JOBS = 256


def job_scale() -> float:
    """The tests make the sizes of jobs smaller, so that small runs are divided too."""
    return float(os.environ.get("PERCEPTRON_JOB_SCALE", 1))


def section_count(input_bytes: int, shard_count: int, scale: float) -> int:
    return max(1, min(int(input_bytes / (_BYTES_A_SECTION * scale)), shard_count, _MOST_JOBS))
