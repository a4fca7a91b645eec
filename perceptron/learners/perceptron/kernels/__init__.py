"""The perceptron's epoch and mix, compiled."""
