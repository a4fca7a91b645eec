"""Compiled passes over the rows, for an objective and its derivatives."""
