"""`SWEEP` and `FOLDS`: trials that choose the flags of a last run."""
