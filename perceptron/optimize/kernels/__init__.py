"""Compiled arithmetic on the vectors of an optimiser."""
