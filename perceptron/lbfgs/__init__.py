"""The exact minimum by L-BFGS, for a CRF on sequences or a linear model on rows."""
