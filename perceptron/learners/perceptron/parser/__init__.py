"""`TYPE=parser`: a transition-based dependency parser with a beam."""
