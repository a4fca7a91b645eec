"""Compiled loops over the rows of a dense matrix."""
