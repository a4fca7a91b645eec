"""The flags that several learners of linear models share."""

from perceptron.core.options import Option, one_of, optional, real

BIAS = Option("bias", 1.0, real(0), "the value of a constant feature added to every row; 0 for none")
C = Option("c", 1.0, real(0, above=True), "the weight of the loss against the penalty, as in LIBLINEAR")
L1 = Option("l1", 0.0, real(0), "the weight of the penalty |w|_1, which sets many weights to exactly 0")
L2 = Option("l2", 1.0, real(0), "the weight of the penalty |w|^2 / 2; twice CRFsuite's c2")
PAIRS = optional(
    "pairs",
    one_of("all", "seen"),
    "which pairs of a feature and a label have weights: all, or those seen together, as by default in a CRF",
)
