"""Into how many jobs the split, the schema and the merges divide. None of these numbers changes the model.

No stage has more jobs than there are shards, since that is how many cores the user expects to fill.
"""

import os

# A section of the input, or a range of keys, should be worth the start of a process.
_BYTES_A_SECTION = 4_000_000
_WEIGHTS_A_RANGE = 400_000
# Below this, it is quicker for each step to read the whole state than for a merge to send each its part.
_FEWEST_WEIGHTS_TO_DIVIDE = 4_000_000
# A job opens a file of each section or range.
_MOST_JOBS = 256


def job_scale() -> float:
    """The tests make all the sizes above smaller, so that small runs are divided too."""
    return float(os.environ.get("PERCEPTRON_JOB_SCALE", 1))


def section_count(input_bytes: int, shard_count: int, scale: float) -> int:
    return max(1, min(int(input_bytes / (_BYTES_A_SECTION * scale)), shard_count, _MOST_JOBS))


def range_count(weight_count: int, shard_count: int, scale: float) -> int:
    """`weight_count` is the sum over the shards. The answer is a power of two, so that ranges nest in one another."""
    count = 1
    if weight_count >= _FEWEST_WEIGHTS_TO_DIVIDE * scale:
        while 2 * count <= min(shard_count, _MOST_JOBS) and count * _WEIGHTS_A_RANGE * scale < weight_count:
            count *= 2
    return count
