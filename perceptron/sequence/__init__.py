"""What the learners of sequences share: the lattice of labels, averaging, and tagging."""
