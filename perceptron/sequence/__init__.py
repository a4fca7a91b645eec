"""Labelling sequences: the lattice of labels, and the averaged perceptron."""
