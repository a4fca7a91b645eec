"""What the schema needs to know of a regression's labels."""

from libc.math cimport INFINITY

from perceptron.core.kernels.portable_math cimport portable_exp
from perceptron.data.kernels.examples cimport Examples

from perceptron.data.shard import TargetSums


def sum_targets(shard):
    """Returns the shard's `TargetSums`."""
    cdef Examples examples = Examples(shard)
    if not (examples.targets and examples.count):
        return TargetSums()
    cdef double weight, base, targets = 0, bases = 0, exposures = 0, least = INFINITY, most = -INFINITY
    cdef size_t example
    with nogil:
        for example in range(examples.count):
            weight, base = examples.weight(example), examples.base_score(example)
            targets += weight * examples.targets[example]
            bases += weight * base
            exposures += weight * portable_exp(min(base, 100.0))
            least = min(least, examples.targets[example] - base)
            most = max(most, examples.targets[example] - base)
    return TargetSums(targets=targets, bases=bases, exposures=exposures, extremes=[least, most])
