"""The flags that several learners of linear models share."""

from perceptron.core.options import Option, real

BIAS = Option("bias", 1.0, real(0), "the value of a constant feature added to every row; 0 for none")
C = Option("c", 1.0, real(0, above=True), "the weight of the loss against the penalty, as in LIBLINEAR")
