"""`TYPE=mp`: the averaged perceptron."""
