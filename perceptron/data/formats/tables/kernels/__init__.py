"""Compiled loops over a table's cells."""
