"""What the parser and the joint tagger share: weights that are found by a hash, and have no names."""
